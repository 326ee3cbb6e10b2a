//! How long the experiments on a subject last, and which shocks they try.
//!
//! A fixed stall would never pass a longer timeout, and a fixed horizon would call a slow system
//! stuck. So every time is stretched to fit the subject's own calls and queues.

use super::dimensions::Dimensions;
use super::experiment::{HORIZON_S, Kind, Shock};

/// The worst stall lasts as long as a call can, within these seconds before they are stretched.
const STALL: (f64, f64) = (10.0, 60.0);

const MOST_STRETCH: u32 = 64;
const LONGEST_OUTAGE: f64 = 86_400.0;

/// Times are stretched only while a simulated stall holds no more requests than this.
const MOST_REQUESTS: f64 = 500_000.0;

/// The shocks that suit one subject.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reach<'a> {
    pub(super) dimensions: &'a Dimensions,
    /// The power of two by which every time of an experiment is multiplied.
    pub(super) stretch: u32,
    /// Seconds of stall after which every retry that a stall can cause is under way.
    pub(super) worst_stall: f64,
    /// Seconds of outage, which a gate that sees few calls needs more of.
    pub(super) outage: f64,
}

impl<'a> Reach<'a> {
    /// `cost` is the requests in one simulated second.
    pub(super) fn of(dimensions: &'a Dimensions, cost: f64) -> Self {
        let full_waits =
            (dimensions.services.iter()).filter_map(|it| Some(it.full_queue? / it.drain()));
        let slowest = full_waits.fold(dimensions.longest_call, f64::max);
        let mut stretch = 1;
        while stretch < MOST_STRETCH
            && STALL.1 * f64::from(stretch) < slowest
            && STALL.1 * f64::from(2 * stretch) * cost <= MOST_REQUESTS
        {
            stretch *= 2;
        }
        let worst_stall = (dimensions.longest_call).clamp(STALL.0, STALL.1 * f64::from(stretch));
        let longest_outage = (MOST_REQUESTS / cost).clamp(STALL.1, LONGEST_OUTAGE);
        Self {
            dimensions,
            stretch,
            worst_stall,
            outage: dimensions.to_trip.min(longest_outage).max(worst_stall),
        }
    }

    /// Whether a call can outlast the worst stall, or a gate the outage, so that healing from them
    /// proves nothing.
    pub(super) fn is_cut_short(&self) -> bool {
        self.worst_stall < self.dimensions.longest_call || self.outage < self.dimensions.to_trip
    }

    /// Seconds after a shock within which a system must heal.
    pub(super) fn horizon_s(&self) -> u32 {
        HORIZON_S * self.stretch
    }

    /// No shock: a system that fails this collapses by itself.
    pub(super) fn calm(&self) -> Shock {
        Shock {
            warm_up: 60.0 * f64::from(self.stretch),
            horizon: 20 * self.stretch,
            ..self.stall(self.dimensions.bottleneck, 0.0)
        }
    }

    pub(super) fn stall(&self, service: usize, length: f64) -> Shock {
        Shock {
            service,
            kind: Kind::Stall,
            warm_up: 10.0 * f64::from(self.stretch),
            length,
            held_full: 0.0,
            settle: 0,
            horizon: self.horizon_s(),
        }
    }

    /// A long stall, and then a full queue with every retry that it causes under way.
    ///
    /// A stall alone is milder. The queue that it fills turns attempts away at once, so when it
    /// ends few timeouts are pending, and the lull can let a system escape that would have stuck.
    pub(super) fn worst(&self, service: usize) -> Shock {
        let queue = self.dimensions.services[service].full_queue;
        Shock {
            held_full: queue.map_or(0.0, |_| self.worst_stall),
            ..self.stall(service, self.worst_stall)
        }
    }

    /// Every shock that a stable system heals from. Errors teach a budget or a gate something other
    /// than timeouts do, so those meet an outage too.
    pub(super) fn trials(&self, service: usize) -> impl Iterator<Item = Shock> + use<> {
        let outage = Shock {
            kind: Kind::Outage,
            ..self.stall(service, self.outage)
        };
        std::iter::once(self.worst(service)).chain(self.dimensions.keeps_state.then_some(outage))
    }

    /// `shock`, after which being healthy counts only once every call that met it has ended.
    pub(super) fn with_relapse_watched(&self, shock: Shock) -> Shock {
        Shock {
            settle: (STALL.1 as u32 * self.stretch).min(shock.horizon),
            ..shock
        }
    }
}
