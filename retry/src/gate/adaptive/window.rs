//! A concurrency limit that keeps answers well inside their timeout.
//!
//! Timeouts cut it, as losses cut TCP's congestion window. Between cuts it follows Little's law
//! towards a target delay. As in CoDel, the delay is that of the quickest answers, which a queue
//! raises and a long tail does not. A round is as many answers as there are attempts in flight.

use super::answers::Answers;
use super::gradient::Gradient;
use super::{Ended, LONGEST_PAUSE, TIMER_LAG};
use crate::gate::average::Latency;
use crate::time::{Time, earlier, later, secs};

/// The least share of the load that a run of timeouts leaves. It is less than TCP's half, since the
/// server still has the abandoned attempts to serve.
const CUT: f64 = 0.25;
/// What each timeout of the run takes off the limit, so that a short run in a wide window, which
/// may yet be chance, costs little. Half of it is for the timeout before the one that told.
const CUT_EACH: f64 = 4.0;
/// The delay allowed above the base, as a share of the timeout. The rest is room for the answers
/// that are slower than the quickest.
const TARGET: f64 = 0.2;
/// The most of it as a share of the time that the base leaves, or a slow route would aim past its timeout.
const MOST_OF_THE_REST: f64 = 0.3;
/// The least and the most that the limit is multiplied by in a round with no sign of a queue. The
/// most is TCP's slow start.
const GROWTH: (f64, f64) = (1.5, 2.0);
/// Added to that, so that a limit far below 1 does not take many slow rounds to come back.
const STEP: f64 = 0.3;
/// It grows less where the quickest answers leave less than this share of the timeout, since there
/// is little to gain, and the queue may be other callers'.
const HEADROOM: f64 = 0.67;
/// This many clear rounds make up for that, and as many again bring slow start. So a host that is
/// only slower than it was soon gets all its load.
const ROUNDS_TO_DARE: f64 = 4.0;
/// Shares of the way from the base to the target that are left. Above the first a round is clear,
/// which leaves a little for noise. Below the second it is nearer the target than the base.
const CLEAR: f64 = 0.8;
const NEAR_TARGET: f64 = 0.5;
/// The quickest answers of a round differ from the base by up to this factor with no queue at all.
const NOISE: f64 = 1.25;
/// An answer within this share of the timeout, to an attempt sent before a cut, undoes the cut. It
/// is stricter than what excuses a timeout, since one answer here outweighs a whole run of timeouts.
const UNQUEUED: f64 = 0.7;
/// One attempt at a time, for this share of the time: a caller's part of a server that has 10
/// times as many callers as it can serve at once.
const LOWEST: f64 = 0.1;
/// After this many rounds near the target the base is measured again, as BBR does. So a limit
/// that only makes up for a lasting slowdown stops being needed.
const ROUNDS_TO_DRAIN: f64 = 10.0;
/// The share of the limit that is kept for that, so that a queue shrinks.
const DRAIN: f64 = 0.6;
/// A limit that has been this low for this many timeouts, and still sees them, may be their cause,
/// as when an attempt waits for a call that is in the line. New calls then pass it for one timeout,
/// which adds little to a real queue.
const LOW: f64 = 4.0;
const TIMEOUTS_TO_WAIVE: f64 = 6.0;
/// Rounds in which nobody has waited, after which the limit lifts. One alone could be a lull.
const ROUNDS_TO_LIFT: f64 = 3.0;
/// Under a limit below 1, the longest rest between attempts, as a share of the time that a call
/// can wait. So a caller with few calls sheds none of them unsent.
const REST: f64 = 0.8;
/// Waiting calls that halve that rest: a caller that has so many is not one of a crowd of small ones.
const BUSY: f64 = 16.0;

/// Spans are in seconds.
#[derive(Debug, Default)]
pub(super) struct Window {
    /// The most attempts in flight. Below 1, it is a share of the time.
    pub(super) limit: f64,
    /// Whether timeouts have shown that there is a queue.
    pub(super) congested: bool,
    /// The number of the last attempt sent before the last cut. Those up to it are old news.
    epoch: u64,
    /// The load that was cut.
    cut_from: f64,
    /// The limit before that, and the number of the attempt whose timeout cut it.
    uncut: Option<(f64, u64)>,
    answers: Answers,
    /// Whether a shield has had answers at a load too `LOW` to queue behind each other. If they differ
    /// even then, less load will not make the slow ones quick. A caller sees only its part of the load.
    has_drained: bool,
    gradient: Gradient,
    /// The load that was served before the timeouts, less its queue.
    carried: f64,
    /// Whether the next answer brings that back, if it is prompt.
    resumes: bool,
    /// The load that was last brought back. It counts as carried again only as far as it is served.
    resumed: f64,
    /// Whether it holds the rest of a burst that was refused.
    holds_burst: bool,
    /// Rounds since a call last waited.
    calm: f64,
    /// Rounds since the last timeout or sign of a queue.
    clear: f64,
    /// Answers in a row that have shown a queue.
    queued: f64,
    /// How long an attempt keeps its slot.
    cost: f64,
    /// The time in which nearly every answer comes.
    ample: f64,
    /// The longest rest.
    rest: f64,
    last_sent: Time,
    /// Since when it has allowed hardly any attempts.
    low_since: Time,
    /// Until when new calls pass it, to see whether they do better without it.
    pub(super) waived_until: Time,
}

impl Window {
    pub(super) fn new(limit: f64, ended: &Ended<'_>) -> Self {
        Self {
            cost: ended.latency(),
            last_sent: ended.flight.sent,
            ..Self::at_usual_pace(limit, &ended.usual, ended.now)
        }
    }

    /// One that has no attempt's end to go by.
    pub(super) fn at_usual_pace(limit: f64, usual: &Latency, now: Time) -> Self {
        Self {
            limit,
            cost: usual.mean,
            ample: usual.ample(),
            last_sent: now,
            low_since: now,
            ..Self::default()
        }
    }

    /// One that has yet to be cut, on a route that `carried` this load until it timed out.
    pub(super) fn after_timeouts(carried: f64, ended: &Ended<'_>) -> Self {
        Self {
            carried,
            resumes: true,
            ..Self::new(f64::INFINITY, ended)
        }
    }

    /// Has the next prompt answer bring back `load`, if that is more than it would.
    pub(super) fn may_resume(&mut self, load: f64) {
        if load > self.carried {
            (self.carried, self.resumes) = (load, true);
        }
    }

    pub(super) fn next_send(&self, in_flight: u32, waiting: usize) -> Time {
        let gap = if f64::from(in_flight) >= self.limit {
            // By then those in flight are not in a queue: they hang, or are meant to take long.
            // One more goes, and if it is answered the limit grows past them all.
            (2.0 * self.cost.max(self.ample)).max(TIMER_LAG)
        } else {
            let rest = self.rest / (1.0 + waiting as f64 / BUSY);
            (self.cost / self.limit).min(self.cost + rest)
        };
        later(self.last_sent, gap.min(LONGEST_PAUSE))
    }

    pub(super) fn sent(&mut self, now: Time, in_flight: u32, waiting: usize) {
        let on_schedule = waiting > 0 && self.limit > f64::from(in_flight.max(1));
        self.last_sent = match on_schedule {
            true => (self.next_send(in_flight, waiting)).max(earlier(now, TIMER_LAG)),
            false => now,
        };
    }

    /// `telling` says whether the timeout is one of a run that chance does not explain.
    pub(super) fn timed_out(&mut self, ended: &Ended<'_>, telling: bool) {
        self.note(ended);
        (self.calm, self.clear) = (0.0, 0.0);
        self.has_drained &= !telling;
        // A timeout hides how slow its answer would have been.
        self.gradient = Gradient::default();
        // Timeouts that go on at a fraction of the old load may have nothing to do with load.
        let is_after_cut = ended.flight.number > self.epoch;
        self.resumes |= telling && is_after_cut && ended.load() <= CUT * self.carried;
        if self.limit > LOW && is_after_cut {
            self.low_since = ended.now;
        } else if secs(self.low_since, ended.now) > TIMEOUTS_TO_WAIVE * ended.latency() {
            self.waived_until = later(ended.now, ended.latency());
            self.low_since = self.waived_until;
        }
        if telling && is_after_cut {
            self.congested = true;
            self.uncut = Some((self.limit, ended.flight.number));
            self.cut_from = ended.load().min(self.limit);
            self.cut(self.cut_from, ended.sent);
        }
        if telling && self.answers.count == 0.0 {
            let least = (self.cut_from * CUT).max(LOWEST);
            self.limit = (self.limit - CUT_EACH).max(least).min(self.limit);
        }
    }

    /// The server refuses what passes `limit`.
    pub(super) fn refused(&mut self, limit: f64, ended: &Ended<'_>, is_burst: bool) {
        self.holds_burst |= is_burst;
        (self.calm, self.uncut, self.cost) = (0.0, None, ended.usual.mean);
        self.cut(limit.min(self.limit), ended.sent);
    }

    /// Whether it may lift at once, when refusals no longer call for it. The rest of a burst
    /// would be refused again, so the limit grows to let that out.
    pub(super) fn can_lift(&self, waiting: usize) -> bool {
        !self.congested && (!self.holds_burst || waiting as f64 <= self.limit)
    }

    /// Whether a whole round has shown a queue in which, by Little's law, the calls that wait would
    /// time out.
    pub(super) fn saves_line(&self, waiting: usize, timeout: f64) -> bool {
        self.queued >= self.limit && waiting as f64 * self.answers.latency > self.limit * timeout
    }

    fn note(&mut self, ended: &Ended<'_>) {
        (self.cost, self.ample) = (ended.latency(), ended.usual.ample());
        self.rest = REST * (ended.patience - ended.usual.least).max(0.0);
    }

    fn cut(&mut self, limit: f64, sent: u64) {
        (self.limit, self.epoch) = (limit.max(LOWEST), sent);
        self.answers = Answers::default();
    }

    /// Says whether the limit is still needed.
    pub(super) fn answered(&mut self, ended: &Ended<'_>, timeout: f64) -> bool {
        let is_prompt = ended.latency() < UNQUEUED * timeout && ended.verdict.is_success();
        if ended.flight.number <= self.epoch {
            // A prompt answer at the old load shows that the server paused, and has no queue.
            let disproves = |cut: &mut (f64, u64)| is_prompt && ended.flight.number > cut.1;
            if let Some((limit, _)) = self.uncut.take_if(disproves) {
                (self.limit, self.cut_from) = (limit, limit);
            }
            return self.limit.is_finite();
        }
        let round = 1.0 / ended.load().max(1.0);
        self.answers.add(ended.latency(), ended.load(), round);
        self.note(ended);
        self.cost = self.answers.latency;
        // A shield's routes tend to share workers, so one route's load hardly moves their queue.
        match ended.request.precedence {
            Some(_) => self.has_drained |= self.answers.load <= LOW && self.answers.has_streak(),
            None => self.gradient.follow(&self.answers),
        }

        self.clear += round;
        let room = self.aim(timeout);
        // Growing to a low load is as quick as resuming it, and safer in a crowd.
        if std::mem::take(&mut self.resumes) && self.carried > LOW && is_prompt {
            self.resumed = std::mem::take(&mut self.carried);
            self.limit = self.limit.max(self.resumed);
        } else if is_prompt {
            self.carried = self.carried.max(ended.load().min(self.resumed));
        }
        match room < CLEAR && self.answers.delay > self.base() * NOISE {
            true => (self.clear, self.queued) = (0.0, self.queued + 1.0),
            false => self.queued = 0.0,
        }
        if room < NEAR_TARGET {
            self.answers.stalled += round;
            if self.answers.stalled > ROUNDS_TO_DRAIN {
                self.uncut = None;
                self.cut(self.limit * DRAIN, ended.sent);
            }
        }
        // Calls that all fit within the limit wait only for the pace.
        let all_fit = f64::from(ended.in_flight) + (ended.waiting as f64) < self.limit - 1.0;
        self.calm = match ended.waiting == 0 || all_fit {
            true => self.calm + round,
            false => 0.0,
        };
        self.calm < ROUNDS_TO_LIFT
    }

    /// The delay with no queue.
    fn base(&self) -> f64 {
        let unqueued = self.gradient.unqueued.min(self.answers.delay);
        unqueued.max(self.answers.base(self.has_drained))
    }

    /// Moves the limit to the load that would give the target delay, and gives the share of the
    /// way from the base to the target that is left.
    fn aim(&mut self, timeout: f64) -> f64 {
        const SPANS: (f64, f64) = (1e-9, 1e9);
        let Answers { load, delay, .. } = self.answers;
        let allowed = (TARGET * timeout).min(MOST_OF_THE_REST * (timeout - self.base()));
        let allowed = allowed.clamp(SPANS.0, SPANS.1);
        let spare = self.base() + allowed - delay;
        let littles_law = 1.0 + spare / self.answers.latency.max(delay).max(SPANS.0);
        let room = spare / allowed;
        self.limit = if room > 0.0 {
            let growth = littles_law.max(1.0 + (GROWTH.0 - 1.0) * room).min(GROWTH.1);
            let headroom = ((1.0 - delay / timeout) / HEADROOM).clamp(0.0, 1.0);
            let boldness = headroom * headroom + self.clear / ROUNDS_TO_DARE;
            let boldness = boldness
                .min((GROWTH.1 - 1.0) / (growth - 1.0))
                .min(GROWTH.1);
            let added = load * (growth - 1.0) + room * STEP;
            self.limit.max(load + boldness * added)
        } else {
            self.limit.min(load * littles_law).max(LOWEST)
        };
        room
    }
}
