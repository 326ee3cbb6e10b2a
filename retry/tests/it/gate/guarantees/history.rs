//! Draws the parts of a history from a seed.

use std::fmt;
use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use stormbreak::{Gate, Settings};

use crate::gate::traffic::{Answer, DAY, Flow, Host, limits, seconds, word};

/// Displays what has been drawn.
pub(super) struct History {
    rng: SmallRng,
    notes: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Trouble {
    None,
    Outage,
    Hang,
    Errors { share: f64 },
    Hangs { share: f64 },
    Overload { service_time: f64 },
    Throttled { retry_after: Option<u64> },
    RateLimit { per_second: f64 },
}

impl Trouble {
    fn answer(self, host: &mut Host) -> Option<Answer> {
        match self {
            Self::None => None,
            Self::Outage => Some(Answer::UNAVAILABLE),
            Self::Hang => Some(Answer::NEVER),
            Self::Errors { share } => host.chance(share).then_some(Answer::UNAVAILABLE),
            Self::Hangs { share } => host.chance(share).then_some(Answer::NEVER),
            Self::Overload { service_time } => Some(host.queued(|_| service_time)),
            Self::Throttled { retry_after } => Some(Answer::throttled(retry_after)),
            Self::RateLimit { per_second } => {
                Some(host.rate_limited(per_second, Answer::throttled(None)))
            }
        }
    }
}

impl History {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: SmallRng::seed_from_u64(seed),
            notes: Vec::new(),
        }
    }

    pub(super) fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.random_range(0..N)]
    }

    /// Even on a logarithmic scale, so that small values are as common as large ones.
    pub(super) fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.rng.random())
    }

    /// Limits under which an answer within 150 ms is in time.
    pub(super) fn settings(&mut self) -> Settings {
        let timeout = self.pick([
            None,
            Some(0.25),
            Some(1.0),
            Some(1.0),
            Some(4.0),
            Some(30.0),
        ]);
        let deadline = self.pick([2.0, 5.0, 30.0, 30.0 * DAY, f64::INFINITY]);
        let deadline = self.pick([None, Some(deadline), Some(deadline)]);
        let max_wait = self.pick([1.0, 10.0, 30.0 * DAY, f64::INFINITY]);
        let attempts = self.pick([1, 2, 3, 3, 6]);
        self.notes.push(format!(
            "timeout {timeout:?}, deadline {deadline:?}, max_wait {max_wait}, {attempts} attempts"
        ));
        let gate = Gate::adaptive().max_wait(seconds(max_wait));
        limits(timeout, deadline).max_attempts(attempts).gate(gate)
    }

    /// A route that meets one trouble after another `during` that time, and is otherwise prompt.
    pub(super) fn troubled(&mut self, route: usize, during: Range<f64>) -> Flow {
        let troubles: Vec<_> = (0..self.pick([1, 2, 4])).map(|_| self.trouble()).collect();
        self.notes.push(format!("{troubles:.2?} in {during:.1?}"));
        // Beside cache hits, misses take much of the shortest timeout.
        let hits = self.pick([0.0, 0.0, 0.03, 0.2]);
        let latency = match hits {
            0.0 => self.between(0.002, 0.05),
            _ => 0.1,
        };
        self.notes.push(format!("{hits} are cache hits"));
        let status = self.pick([200, 200, 200, 404]);
        let spell = (during.end - during.start) / troubles.len() as f64;
        Flow::to_each(self.urls(route), move |host| {
            let nth = ((host.now - during.start) / spell) as usize;
            let trouble = troubles.get(nth).filter(|_| during.contains(&host.now));
            let answer = trouble.and_then(|trouble| trouble.answer(host));
            answer.unwrap_or_else(|| match host.chance(hits) {
                true => Answer::status(status, 0.002),
                false => Answer::status(status, host.around(latency, 0.15).latency),
            })
        })
    }

    /// A route that always answers, with bursts of calls and latencies that leap about.
    pub(super) fn erratic(&mut self, route: usize) -> Flow {
        let latencies = [(); 4].map(|()| self.between(0.001, 20.0));
        let (sigma, is_queued) = (self.pick([0.0, 0.3, 1.5]), self.pick([false, false, true]));
        let missing = self.pick([0.0, 0.0, 0.5]);
        self.notes.push(format!(
            "{latencies:.3?} s, sigma {sigma}, queued {is_queued}"
        ));
        let flow = Flow::to_each(self.urls(route), move |host| {
            let latency = latencies[(host.now / 10.0) as usize % 4];
            match (host.chance(missing), is_queued) {
                (true, _) => Answer::status(404, 0.002),
                (false, true) => host.queued(|_| latency / 10.0),
                (false, false) => host.around(latency, sigma),
            }
        });
        let flow = flow.rate(self.between(0.5, 20.0), 0.0..40.0);
        flow.burst(self.pick([0, 30, 300]), self.between(1.0, 40.0))
    }

    /// A route on which a call either succeeds at once or fails at every attempt.
    pub(super) fn doomed(&mut self, route: usize) -> Flow {
        let share = self.pick([0.0, 0.1, 0.3, 0.6, 0.9, 1.0, 1.0]);
        let failure = self.pick([
            Answer::UNAVAILABLE,
            Answer::status(500, 0.1),
            Answer::NEVER,
            Answer::throttled(None),
            Answer::throttled(Some(1)),
        ]);
        self.notes.push(format!("{share} get {failure:?}"));
        let salt: u64 = self.rng.random();
        Flow::to_each(self.urls(route), move |host| match SmallRng::seed_from_u64(
            salt ^ host.call as u64,
        )
        .random_bool(share)
        {
            true => failure,
            false => host.around(0.02, 0.2),
        })
    }

    fn trouble(&mut self) -> Trouble {
        let (share, service_time) = (self.between(0.2, 0.95), self.between(0.2, 2.0));
        let retry_after = self.pick([None, Some(1), Some(50), Some(1_000_000_000)]);
        let per_second = self.between(1.0, 10.0);
        self.pick([
            Trouble::None,
            Trouble::Outage,
            Trouble::Outage,
            Trouble::Hang,
            Trouble::Errors { share },
            Trouble::Hangs { share },
            Trouble::Overload { service_time },
            Trouble::Overload { service_time },
            Trouble::Throttled { retry_after },
            Trouble::RateLimit { per_second },
        ])
    }

    /// A route has one path, a few, or a new one for every call.
    fn urls(&mut self, route: usize) -> impl Fn(usize) -> String + use<> {
        let paths = self.pick([1, 1, 1, 12, 1_000_000]);
        self.notes.push(format!("on {paths} paths"));
        move |call| format!("http://api/route{}/{}", word(route), word(call % paths))
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.notes.join("; "))
    }
}
