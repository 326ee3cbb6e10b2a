//! Telemetry from a proxy that only counts, as Envoy does.
//!
//! It has no figure by client, so every client counts as one, and none for the retries that are
//! active, which are estimated. Its counts come once for each decision, and not for each slot.

use std::collections::VecDeque;
use std::time::Duration;

use stormbreak_measure::Knobs;
use stormbreak_scenario::version::TELEMETRY;

use crate::tally::{Counts, Tally};
use crate::telemetry::{BudgetState, SLOT_MILLIS, SLOTS, Telemetry};

/// Latency is known only as a share of the timeout, so the timeout can be any.
const TIMEOUT: Duration = Duration::from_secs(1);
/// A budget that refuses this share of the retries that are asked for is full.
const FULL: f64 = 0.1;

/// The latest counts of one proxy.
#[derive(Debug, Default)]
pub struct ProxyWindow {
    slots: VecDeque<Tally>,
    until_ms: u64,
}

impl ProxyWindow {
    /// Forgets what has been counted. Its clock goes on, or a controller would take it for stale.
    pub fn clear(&mut self) {
        self.slots.clear();
    }

    /// Adds the counts of the last `length` of time, in which the budget was (`percent`, `minimum`).
    pub fn add(
        &mut self,
        length: Duration,
        counts: Counts,
        (percent, minimum): (f64, u32),
    ) -> Telemetry {
        // The counters are fresh, and the percentile is not.
        let is_timing_out = u64::from(counts.timed_out) * 20 > counts.attempts.into();
        let tail = if is_timing_out {
            1.0
        } else {
            counts.tail_latency.unwrap_or(0.0).clamp(0.0, 1.0)
        };
        let whole = Tally::counted(counts, TIMEOUT.mul_f64(tail));
        let (in_flight, retry_ratio, is_full) = (
            f64::from(counts.in_flight),
            whole.retry_ratio(),
            whole.refused_share() > FULL,
        );
        let slots =
            ((length.as_millis() as f64 / SLOT_MILLIS as f64).round() as u64).clamp(1, SLOTS);
        self.slots
            .extend(std::iter::repeat_n(Tally::default(), slots as usize - 1).chain([whole]));
        self.slots
            .drain(..self.slots.len().saturating_sub(SLOTS as usize));
        self.until_ms += slots * SLOT_MILLIS;
        let limit = (percent * in_flight / 100.0).floor().max(minimum.into());
        Telemetry {
            version: TELEMETRY.newest,
            until_ms: self.until_ms,
            slot_ms: SLOT_MILLIS,
            attempt_timeout_ms: Some(TIMEOUT.as_secs_f64() * 1e3),
            budget: Some(BudgetState {
                knobs: Knobs::istio(percent, minimum),
                in_use: if is_full {
                    limit
                } else {
                    limit.min(in_flight * retry_ratio)
                },
                limit,
            }),
            slots: self.slots.iter().cloned().collect(),
        }
    }
}
