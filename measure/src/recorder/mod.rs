//! Turns a lane's events into the figures of a summary and the series behind its plots.

mod bins;
mod calls;
mod hops;
mod peaks;
mod recovery;
mod series;

use stormbreak_scenario::MILLISECOND;

pub use bins::{Absorb, Bins};
pub use series::{BUDGET_CHANGES, Series, ServiceSlice, Slice, WAIT_GROUPS, WaitCounts};

use crate::event::{Event, Sink, UNNUMBERED};
use crate::statistics::ratio;
use crate::summary::ModeSummary;
use crate::{Frame, Knobs, Outline};
use calls::Calls;
use hops::Hops;
use peaks::Peaks;
use recovery::Recovery;

/// Everything measured in one lane.
#[derive(Clone, Debug)]
pub struct Measured {
    /// The figures.
    pub summary: ModeSummary,
    /// What the plots draw.
    pub series: Series,
}

/// Measures one lane as its events stream by, in memory that does not grow with their number.
///
/// Events may come in any order, with one limit: an [`Event::Arrived`] that comes more than 7 s
/// after later ones may make the two peaks unknown.
#[derive(Clone, Debug)]
pub struct Recorder {
    calls: Calls,
    recovery: Recovery,
    peaks: Peaks,
    arrivals: Arrivals,
    hops: Hops,
    /// Hops from this one on are between services, and stay out of the clients' figures.
    first_inner_hop: usize,
    series: Series,
}

/// What the clients' services saw, which is all there is to go on without the caller's events.
#[derive(Clone, Debug, Default)]
struct Arrivals {
    all: u64,
    first: u64,
    unnumbered: u64,
    highest_attempt: u32,
    deepest_queue: u32,
}

impl Recorder {
    /// Starts on a lane of the run that `frame` describes.
    pub fn new(frame: &Frame) -> Self {
        let outline = match frame.outline.services.is_empty() {
            true => Outline::of_clients(&frame.clients),
            false => frame.outline.clone(),
        };
        let first_inner_hop = outline.hops.iter().position(|hop| hop.caller.is_some());
        Self {
            calls: Calls::new(&frame.clients),
            recovery: Recovery::new(frame),
            peaks: Peaks::default(),
            arrivals: Arrivals::default(),
            hops: Hops::new(&outline),
            first_inner_hop: first_inner_hop.unwrap_or(usize::MAX),
            series: Series::new(outline),
        }
    }

    /// Gives the lane's figures under `name`. Their `policy` is left for the caller to fill.
    pub fn finish(self, name: &str) -> Measured {
        let mut summary = ModeSummary {
            name: name.to_owned(),
            ..ModeSummary::default()
        };
        let arrivals = &self.arrivals;
        let has_calls = self.calls.any() || arrivals.all == 0;
        (self.hops).fill(&self.series.outline, has_calls, &mut summary);
        if has_calls {
            self.calls.fill(&mut summary);
            self.recovery.fill(&mut summary);
        } else {
            summary.attempts = Some(arrivals.all as f64);
            if arrivals.unnumbered == 0 {
                summary.calls = Some(arrivals.first as f64);
                summary.amplification = ratio(arrivals.all, arrivals.first);
                summary.most_attempts = Some(arrivals.highest_attempt.into());
            }
        }
        // Attempts that were sent and never seen to arrive mean that the backend's side is missing.
        if (arrivals.all > 0 || summary.attempts == Some(0.0))
            && let Some(peaks) = self.peaks.finish()
        {
            summary.peak_rps = Some(peaks.attempts as f64);
            summary.peak_retries_100ms = (arrivals.unnumbered == 0).then_some(peaks.retries as f64);
            summary.peak_queue_depth = Some(arrivals.deepest_queue.into());
        }
        Measured {
            summary,
            series: self.series,
        }
    }
}

impl Sink for Recorder {
    fn budget_set(&mut self, at: u64, budget: Knobs) {
        self.series.budget_set(at, budget);
    }

    // Inlined so that the match folds away where the event is built.
    #[inline(always)]
    fn record(&mut self, event: Event) {
        self.record_on_any_hop(event);
        if (event.hop() as usize) < self.first_inner_hop {
            self.record_on_clients_hop(event);
        }
    }
}

impl Recorder {
    #[inline(always)]
    fn record_on_any_hop(&mut self, event: Event) {
        match event {
            Event::Arrived {
                at,
                hop,
                attempt,
                queue_depth,
            } => {
                self.hops.arrived(hop, queue_depth);
                (self.series).arrived_at_service(hop, at, attempt, queue_depth);
            }
            Event::Served { hop, abandoned } => self.hops.served(hop, abandoned),
            Event::Drew { hop, key } => self.hops.drew(&self.series.outline, hop, key),
            Event::AttemptEnded {
                at, hop, outcome, ..
            } => self.series.ended_at_service(hop, at, outcome),
            Event::Waited { .. } => {}
            Event::CallCancelled { hop, attempts, .. } => self.hops.call_cancelled(hop, attempts),
            Event::CallEnded {
                start,
                hop,
                attempts,
                succeeded,
                ..
            } => {
                self.hops.call_ended(hop, attempts, succeeded);
                (self.recovery).add_at_service(&self.series.outline, hop, start, succeeded);
            }
        }
    }

    #[inline(always)]
    fn record_on_clients_hop(&mut self, event: Event) {
        match event {
            Event::Served { .. } | Event::Drew { .. } | Event::CallCancelled { .. } => {}
            Event::Arrived {
                at,
                attempt,
                queue_depth,
                ..
            } => {
                let seen = &mut self.arrivals;
                seen.all += 1;
                seen.first += u64::from(attempt == 1);
                seen.unnumbered += u64::from(attempt == UNNUMBERED);
                seen.highest_attempt = seen.highest_attempt.max(attempt);
                seen.deepest_queue = seen.deepest_queue.max(queue_depth);
                self.peaks.add(at / MILLISECOND, attempt > 1);
                self.series.arrived(at, attempt, queue_depth);
            }
            Event::AttemptEnded {
                at,
                attempt,
                outcome,
                ..
            } => {
                self.calls.attempt_ended(attempt, outcome);
                self.series.attempt_ended(at, outcome);
            }
            Event::Waited {
                duration, attempt, ..
            } => self.series.waited(duration, attempt),
            Event::CallEnded {
                start,
                end,
                hop,
                attempts,
                succeeded,
                stop,
            } => {
                let latency = end.saturating_sub(start);
                self.calls.add(hop, attempts, succeeded, latency, stop);
                self.recovery.add(hop, start, succeeded);
                self.series.call_ended(end, latency, succeeded);
            }
        }
    }
}

#[cfg(test)]
mod tests;
