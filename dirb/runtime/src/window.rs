//! The sliding record of recent attempts.

use stormbreak::unstable::{Time, resolved};
use stormbreak::{Policy, StopReason};
use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::version::TELEMETRY;
use stormbreak_scenario::{MILLISECOND, Nanos};

use crate::tally::Tally;
use crate::telemetry::{BudgetState, SLOT_MILLIS, SLOTS, Telemetry};

const SLOT_NANOS: u64 = SLOT_MILLIS * MILLISECOND;
/// Room for the finished slots, the slot being filled, and reports that run a little ahead of the reader.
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
        Self {
            ring: vec![Slot::default(); RING as usize],
        }
    }
}

/// Both engines fill a window from their events, and so by one rule.
impl Sink for Window {
    #[inline]
    fn record(&mut self, event: Event) {
        match event {
            Event::AttemptEnded {
                at,
                hop,
                attempt,
                latency,
                outcome,
            } => {
                if let Some(tally) = self.tally_at(at) {
                    tally.attempt(hop as usize, attempt > 1, latency, outcome);
                }
            }
            Event::CallEnded {
                end,
                stop: Some(StopReason::BudgetExhausted),
                ..
            } => {
                if let Some(tally) = self.tally_at(end) {
                    tally.refusal();
                }
            }
            _ => {}
        }
    }
}

impl Window {
    #[inline]
    fn tally_at(&mut self, at: Nanos) -> Option<&mut Tally> {
        let number = at / SLOT_NANOS;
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
            version: TELEMETRY.newest,
            until_ms: current * SLOT_MILLIS,
            slot_ms: SLOT_MILLIS,
            attempt_timeout_ms: timeout.map(|timeout| timeout.as_secs_f64() * 1e3),
            budget: BudgetState::of(policies),
            slots: slots.collect(),
        }
    }
}
