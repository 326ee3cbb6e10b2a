//! What a shield has seen of one route: how long its requests take apart from their calls, whether
//! they are queueing, and how long its callers wait.
//!
//! As in CoDel, a long tail makes some requests slow, and only a queue makes most of them so.

use std::time::Duration;

use super::average::blend;

/// A request has queued if it took over twice the usual time, and a little more: these seconds, or
/// this share of its caller's patience if that is less.
const SLACK: (f64, f64) = (0.02, 0.02);
/// Each request that has queued adds one to a score, and any other takes two off. From this score
/// there is a queue, and it goes no higher than twice that.
const QUEUE: u32 = 8;
/// The usual time is a mean over about this many requests. In a queue they count for less, so that
/// a slowdown that lasts is learned, but not in the time that it takes to act on it.
const MEMORY: f64 = 64.0;
const MEMORY_IN_A_QUEUE: f64 = 1024.0;
/// It is also over this many times the requests in service, or a busy route would get used to a queue
/// as fast as it grew. So an overload of a few in a hundred outruns it.
const MEMORY_IN_ROUNDS: f64 = 32.0;
/// A caller that leaves within this many times the usual time was in a hurry, and shows nothing.
const HURRIED: f64 = 1.25;
/// So was one that leaves within these seconds, on a route that has yet to answer.
const HURRIED_IF_UNKNOWN: f64 = 0.5;
/// There, one whose patience has run out has waited for longer than this share of those in service.
/// Others leave at random, as from a long poll whose first answer is not yet due.
const OUTWAITED: f64 = 0.75;
/// After so many in a row have left, the usual time itself is fair: a queue that grew slowly has
/// brought it close to their patience.
const ALL_LEAVE: u32 = 8;
/// So many answers in a row that outlast the callers' patience show that it has grown.
const OUTLASTED: u32 = 3;

/// Spans are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    usual: f64,
    answers: f64,
    score: u32,
    left_in_a_row: u32,
    slow_errors_in_a_row: u32,
    /// How long the callers that left a slow request had waited.
    patience: Option<f64>,
    outlasted: u32,
}

impl Pace {
    pub(crate) fn has_queue(&self) -> bool {
        self.score >= QUEUE
    }

    pub(crate) fn all_leave(&self) -> bool {
        self.left_in_a_row >= ALL_LEAVE
    }

    /// Notes whether a request ended in a slow error, and says whether all do. What is usual may then
    /// be a queue's time, which has grown slowly up to a timeout within the service.
    pub(crate) fn all_fail_slowly(&mut self, failed_slowly: bool) -> bool {
        self.slow_errors_in_a_row =
            u32::from(failed_slowly) * self.slow_errors_in_a_row.saturating_add(1);
        self.slow_errors_in_a_row >= ALL_LEAVE
    }

    pub(crate) fn patience(&self) -> Option<Duration> {
        self.patience.map(Duration::from_secs_f64)
    }

    /// Whether a request that took `own_time` has been slow by any measure.
    pub(crate) fn is_slow(&self, own_time: f64, patience: f64) -> bool {
        self.answers > 0.0 && own_time > self.longest(patience)
    }

    /// Whether a caller that waited for `own_time` gave the route a fair chance.
    pub(crate) fn is_fair(&self, own_time: f64) -> bool {
        match self.answers {
            0.0 => self.all_leave() && own_time > HURRIED_IF_UNKNOWN,
            _ if self.all_leave() => own_time > self.usual,
            _ => own_time > HURRIED * self.usual,
        }
    }

    pub(crate) fn answered(&mut self, own_time: f64, patience: f64, in_service: u32) {
        self.count(self.is_slow(own_time, patience));
        self.left_in_a_row = 0;
        // A long poll must not make everything else look quick.
        let sample = match self.answers {
            0.0 => own_time,
            _ => own_time.min(self.longest(patience)),
        };
        let memory = MEMORY.max(MEMORY_IN_ROUNDS * f64::from(in_service));
        self.answers = (self.answers + 1.0).min(memory);
        let memory = match self.score > 2 {
            true => MEMORY_IN_A_QUEUE.max(memory),
            false => self.answers,
        };
        blend(&mut self.usual, sample, 1.0 / memory);
    }

    /// Notes a request that was not answered. It had `outwaited` this share of the others in service.
    pub(crate) fn cut_short(&mut self, own_time: f64, patience: f64, outwaited: f64) {
        // It may have hung, so it can bear a queue out but not show one.
        if self.has_queue() && self.is_slow(own_time, patience) {
            self.count(true);
        }
        self.left_in_a_row = match self.answers == 0.0 && outwaited < OUTWAITED {
            true => 0,
            false => self.left_in_a_row.saturating_add(1),
        };
    }

    /// One caller can move the estimate only a little, and down only while all leave. Under a limit
    /// that works, only those in a hurry still do, and they must not set the pace for the rest.
    pub(crate) fn caller_left(&mut self, waited: f64) {
        let fall = if self.all_leave() { 15.0 / 16.0 } else { 1.0 };
        let moved = |known: f64| waited.clamp(known * fall, known * 9.0 / 8.0);
        (self.patience, self.outlasted) = (Some(self.patience.map_or(waited, moved)), 0);
    }

    /// Notes a caller that got its answer, and says whether callers have stopped leaving.
    pub(crate) fn caller_stayed(&mut self, waited: f64) -> bool {
        let outlasts = self.patience.is_some_and(|known| waited > HURRIED * known);
        self.outlasted = u32::from(outlasts) * (self.outlasted + 1);
        let is_relieved = self.outlasted >= OUTLASTED;
        if is_relieved {
            // The route is slower than it was, and what was usual is no guide.
            *self = Self::default();
        }
        is_relieved
    }

    fn longest(&self, patience: f64) -> f64 {
        2.0 * self.usual + SLACK.0.min(SLACK.1 * patience)
    }

    fn count(&mut self, has_queued: bool) {
        self.score = match has_queued {
            true => (self.score + 1).min(2 * QUEUE),
            false => self.score.saturating_sub(2),
        };
    }
}
