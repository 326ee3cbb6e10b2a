//! The sliding record of recent attempts.

use std::time::Duration;

use stormbreak::Policy;
use stormbreak::unstable::{Time, resolved};

use crate::tally::{Outcome, Tally};
use crate::telemetry::{self, BudgetState, Telemetry};

pub(crate) const SLOT_MILLIS: u64 = 500;
const SLOT_NANOS: u64 = SLOT_MILLIS * 1_000_000;
/// Finished slots that a window keeps.
pub(crate) const SLOTS: u64 = 60;
/// Room for those, the slot being filled, and reports that run a little ahead of the reader.
const RING: u64 = 64;

/// The last 30 s of one lane's attempts, in slots of half a second.
///
/// Recording is a few additions, and memory does not grow with traffic. Reports may come out of
/// order; one that is older than the window is dropped.
#[derive(Debug, Clone)]
pub struct Window {
    ring: Vec<Slot>,
}

#[derive(Debug, Clone, Default)]
struct Slot {
    number: u64,
    tally: Tally,
}

impl Default for Window {
    fn default() -> Self {
        Self::new()
    }
}

impl Window {
    /// An empty window.
    pub fn new() -> Self {
        Self {
            ring: vec![Slot::default(); RING as usize],
        }
    }

    /// Records an attempt that ended `at`. `attempt` is 1 for a call's first.
    #[inline]
    pub fn attempt(
        &mut self,
        at: Time,
        client: usize,
        attempt: u32,
        latency: Duration,
        outcome: Outcome,
    ) {
        if let Some(tally) = self.tally_at(at) {
            tally.attempt(client, attempt > 1, latency, outcome);
        }
    }

    /// Records a retry that the budget refused.
    #[inline]
    pub fn refusal(&mut self, at: Time) {
        if let Some(tally) = self.tally_at(at) {
            tally.refusal();
        }
    }

    #[inline]
    fn tally_at(&mut self, at: Time) -> Option<&mut Tally> {
        let number = at.as_nanos() / SLOT_NANOS;
        let slot = &mut self.ring[(number % RING) as usize];
        if number > slot.number {
            slot.number = number;
            slot.tally.clear();
        }
        (number == slot.number).then_some(&mut slot.tally)
    }

    /// The slots that had finished by `now`, with the state of the budget that `policies` use.
    ///
    /// Several policies stand for a fleet under one mesh rule: they have the same settings, and
    /// their use of the budget is added up.
    pub fn telemetry<'a>(
        &self,
        now: Time,
        policies: impl IntoIterator<Item = &'a Policy>,
    ) -> Telemetry {
        let mut policies = policies.into_iter().peekable();
        let limits = policies.peek().copied().map(resolved);
        let timeout = limits.and_then(|limits| limits.attempt_timeout.or(limits.deadline));
        let current = now.as_nanos() / SLOT_NANOS;
        let slots = (current.saturating_sub(SLOTS)..current).map(|number| {
            let slot = &self.ring[(number % RING) as usize];
            if slot.number == number {
                slot.tally.clone()
            } else {
                Tally::default()
            }
        });
        Telemetry {
            version: telemetry::VERSION,
            until_ms: current * SLOT_MILLIS,
            slot_ms: SLOT_MILLIS,
            attempt_timeout_ms: timeout.map(|timeout| timeout.as_secs_f64() * 1e3),
            budget: BudgetState::of(policies),
            slots: slots.collect(),
        }
    }
}
