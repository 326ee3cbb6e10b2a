//! Recognises a full queue that refuses at once, and so causes no timeout.
//!
//! Its refusals fall on the attempts that pass the load that it has been serving. So do chance
//! errors while load is rising, and only sending less tells the two apart.

use super::{Ended, LONGEST_PAUSE};
use crate::time::{Time, later};

/// Refusals above the peak that make it worth trying a limit. As with TCP's duplicate acks, one or
/// two are often chance.
const SUSPECT: u32 = 3;
/// The share of the refused load to try. It leaves room for the callers' share to vary.
const BACK_OFF: f64 = 0.75;
/// The fewest answers in a round, so that the peak of a light load is not one attempt's luck.
const SHORTEST_ROUND: f64 = 8.0;

/// What a refusal shows.
pub(super) enum Lesson {
    Nothing,
    /// The attempts in flight should be no more than this.
    Limit(f64),
    /// The last limit did not stop the refusals.
    NotLoad,
}

#[derive(Debug, Default)]
pub(super) struct Refusals {
    /// The most attempts in flight at which one was answered, in this round and in the last.
    peaks: (f64, f64),
    /// Answers in this round.
    answers: f64,
    /// Refusals above the peak, since it last rose.
    count: u32,
    /// The limit on trial, and the number of the last attempt sent before it.
    trial: Option<(f64, u64)>,
    /// The attempts in flight when it was set.
    crowd: u32,
    /// Until when they are known to have nothing to do with load.
    ignored_until: Time,
}

impl Refusals {
    fn peak(&self) -> f64 {
        self.peaks.0.max(self.peaks.1)
    }

    pub(super) fn answered(&mut self, load: f64) {
        if load > self.peak() {
            self.count = 0;
        }
        self.peaks.0 = self.peaks.0.max(load);
        self.answers += 1.0;
        if self.answers >= self.peaks.0.max(SHORTEST_ROUND) {
            (self.peaks, self.answers) = ((0.0, self.peaks.0), 0.0);
        }
    }

    /// Whether an attempt was sent before the limit on trial, which may yet account for its refusal.
    pub(super) fn precedes_trial(&self, ended: &Ended<'_>) -> bool {
        (self.trial).is_some_and(|(_, epoch)| ended.flight.number <= epoch)
    }

    /// `is_limited` says whether there is a limit still. A burst that has the route to itself is
    /// judged afresh, or one stray refusal would leave the next ones unpaced.
    pub(super) fn refused(
        &mut self,
        ended: &Ended<'_>,
        is_limited: bool,
        is_burst: bool,
    ) -> Lesson {
        if is_burst {
            self.ignored_until = Time::ZERO;
        }
        self.trial.take_if(|_| !is_limited);
        let lower = (f64::from(ended.in_flight) * BACK_OFF).max(1.0);
        match self.trial {
            _ if ended.now < self.ignored_until => return Lesson::Nothing,
            Some((limit, _)) if self.precedes_trial(ended) => {
                // If most of the crowd are refused, as in a burst, the rest are all that the server holds.
                // A few may be one tenant's bad requests.
                if lower >= limit || ended.in_flight >= self.crowd / 2 {
                    return Lesson::Nothing;
                }
                self.trial = Some((lower, ended.sent));
                return Lesson::Limit(lower);
            }
            Some((limit, _)) if ended.load() <= limit.ceil() => {
                self.ignored_until = later(ended.now, LONGEST_PAUSE);
                (self.trial, self.count) = (None, 0);
                return Lesson::NotLoad;
            }
            Some(_) => {}
            None => {
                self.count += u32::from(ended.load() > self.peak());
                if self.count < SUSPECT {
                    return Lesson::Nothing;
                }
            }
        }
        (self.trial, self.crowd, self.count) = (Some((lower, ended.sent)), ended.in_flight, 0);
        Lesson::Limit(lower)
    }
}
