//! When a policy retries, found by putting failing calls through the library's own code.

use std::task::Waker;

use stormbreak::unstable::{Call, CallOptions, Next, Step, Time};
use stormbreak::{Policy, Verdict};
use stormbreak_measure::statistics::mean;
use stormbreak_scenario::random::Stream;

/// The most attempts a call that the mean-field model follows.
pub(super) const MOST_STAGES: u32 = 32;

const CALLS: u64 = 400;

/// Jitter is stood in for by this many equally likely waits.
const WAITS: usize = 4;

/// What becomes of the calls that make one particular attempt: their first, say.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    /// Seconds until the caller gives the attempt up.
    pub(super) patience: f64,
    pub(super) after_timeout: Retry,
    pub(super) after_error: Retry,
}

/// What follows one kind of failure.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Retry {
    /// The share of calls that try again, which a deadline can put between 0 and 1.
    pub(super) share: f64,
    /// Equally likely waits before they do, in seconds.
    pub(super) waits: [f64; WAITS],
}

/// One stage for each attempt that a call through `policy` can make.
pub(super) fn stages(policy: &Policy) -> Vec<Stage> {
    let (timeouts, errors) = (observe(policy, true), observe(policy, false));
    (0..timeouts.len().max(errors.len()))
        .map(|attempt| {
            let (timeout, error) = (timeouts.get(attempt), errors.get(attempt));
            Stage {
                patience: timeout.or(error).map_or(f64::INFINITY, Seen::patience),
                after_timeout: timeout.map(Seen::retry).unwrap_or_default(),
                after_error: error.map(Seen::retry).unwrap_or_default(),
            }
        })
        .collect()
}

#[derive(Clone, Debug, Default)]
struct Seen {
    patiences: Vec<f64>,
    waits: Vec<f64>,
}

impl Seen {
    fn patience(&self) -> f64 {
        mean(self.patiences.iter().copied()).unwrap_or(f64::INFINITY)
    }

    fn retry(&self) -> Retry {
        let mut sorted = self.waits.clone();
        sorted.sort_by(f64::total_cmp);
        let quantile = |part: usize| sorted.get((2 * part + 1) * sorted.len() / (2 * WAITS));
        Retry {
            share: sorted.len() as f64 / self.patiences.len() as f64,
            waits: std::array::from_fn(|part| quantile(part).copied().unwrap_or(0.0)),
        }
    }
}

/// Follows calls whose every attempt times out, or else fails at once.
fn observe(policy: &Policy, time_out: bool) -> Vec<Seen> {
    let mut seen: Vec<Seen> = Vec::new();
    for index in 0..CALLS {
        let options = CallOptions {
            seed: Some(Stream::Jitter.seed(0, index)),
            ..CallOptions::default()
        };
        let mut call = Call::new(policy, options);
        let mut now = Time::ZERO;
        for attempt in 0..MOST_STAGES as usize {
            let Step::Send(sent) = call.next(&mut || now, Waker::noop) else {
                break;
            };
            seen.resize_with(seen.len().max(attempt + 1), Seen::default);
            let cutoff = sent.cutoff();
            let patience = cutoff.map_or(f64::INFINITY, |at| at.since(now).as_secs_f64());
            seen[attempt].patiences.push(patience);
            let next = match cutoff {
                Some(cutoff) if time_out => {
                    now = cutoff;
                    call.finish(sent, Verdict::timed_out(), &mut || now)
                }
                _ => call.finish(sent, Verdict::transient(), &mut || now),
            };
            let Next::Retry { at } = next else { break };
            seen[attempt].waits.push(at.since(now).as_secs_f64());
            now = at;
        }
    }
    seen
}
