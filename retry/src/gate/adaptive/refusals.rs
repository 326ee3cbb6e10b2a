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
/// A refusal within the limit undoes the support of this many above it. So a limit outlasts the odd
/// chance error, but not errors that fall on every load alike.
const AGAINST: u32 = 4;
/// At most five refusals in a row within the limit end it, as many as start an outage.
const MOST_SUPPORT: u32 = 4 * AGAINST;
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

#[derive(Clone, Copy, Debug)]
struct Trial {
    limit: f64,
    /// The number of the last attempt sent before it.
    epoch: u64,
    /// Refusals that have borne it out, less those that count `AGAINST` it.
    support: u32,
}

impl Trial {
    fn is_newer_than(self, ended: &Ended<'_>) -> bool {
        ended.flight.number <= self.epoch
    }

    fn is_passed_by(self, ended: &Ended<'_>) -> bool {
        ended.load() > self.limit.ceil()
    }
}

#[derive(Debug, Default)]
pub(super) struct Refusals {
    /// The most attempts in flight at which one was answered, in this round and in the last.
    peaks: (f64, f64),
    /// Answers in this round.
    answers: f64,
    /// Refusals above the peak, since it last rose.
    count: u32,
    trial: Option<Trial>,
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

    /// Whether the limit on trial accounts for this refusal, which is then no sign of an outage.
    pub(super) fn explains(&self, ended: &Ended<'_>) -> bool {
        self.trial
            .is_some_and(|trial| trial.is_newer_than(ended) || trial.is_passed_by(ended))
    }

    /// Whether enough refusals have borne the limit on trial out.
    pub(super) fn is_borne_out(&self) -> bool {
        self.trial.is_some_and(|trial| trial.support >= AGAINST)
    }

    /// Notes that there is no limit.
    pub(super) fn end_trial(&mut self) {
        self.trial = None;
    }

    /// Refusals that were an outage's say nothing of those that follow it.
    pub(super) fn stop_ignoring(&mut self) {
        self.ignored_until = Time::ZERO;
    }

    /// `is_run` says whether it is one of a run that chance does not explain.
    pub(super) fn refused(&mut self, ended: &Ended<'_>, is_run: bool) -> Lesson {
        if ended.now < self.ignored_until {
            return Lesson::Nothing;
        }
        let limit = (f64::from(ended.in_flight) * BACK_OFF).max(1.0);
        let support = match &mut self.trial {
            None => {
                self.count += u32::from(ended.load() > self.peak());
                // In a run, the server has kept the others that are in flight and takes no more.
                if self.count < SUSPECT && !(is_run && ended.in_flight > 1) {
                    return Lesson::Nothing;
                }
                0
            }
            // Those in flight counted a burst's other refusals, and fewer are left as they come back.
            Some(trial) if trial.is_newer_than(ended) => {
                trial.support = (trial.support + 1).min(MOST_SUPPORT);
                if limit >= trial.limit {
                    return Lesson::Nothing;
                }
                trial.support
            }
            Some(trial) if trial.is_passed_by(ended) => (trial.support + 1).min(MOST_SUPPORT),
            Some(trial) if trial.support >= AGAINST => {
                trial.support -= AGAINST;
                return Lesson::Nothing;
            }
            Some(_) => {
                self.ignored_until = later(ended.now, LONGEST_PAUSE);
                self.trial = None;
                return Lesson::NotLoad;
            }
        };
        self.trial = Some(Trial {
            limit,
            epoch: ended.sent,
            support,
        });
        self.count = 0;
        Lesson::Limit(limit)
    }
}
