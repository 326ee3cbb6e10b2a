//! The one experiment behind every answer: hold a load, apply a shock, and time the recovery.

use super::dimensions::Dimensions;

/// Seconds after a shock within which a system must heal.
pub(super) const HORIZON_S: u32 = 300;

/// Seconds for which it must then stay healthy.
pub(super) const HOLD_S: u32 = 10;

/// A shock, and how long to watch what follows. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shock {
    /// The service that it strikes.
    pub(super) service: usize,
    /// Calm before it, in which budgets and gates settle.
    pub(super) warm_up: f64,
    /// How long that serves nothing while calls keep coming.
    pub(super) stall: f64,
    /// How long other traffic then keeps its queue full, while it serves again.
    pub(super) held_full: f64,
    /// Recovery later than this counts as none.
    pub(super) horizon: u32,
}

impl Shock {
    /// No shock: a system that fails this collapses by itself.
    pub(super) fn calm(dimensions: &Dimensions) -> Self {
        Self {
            warm_up: 60.0,
            horizon: 20,
            ..Self::stall(dimensions.bottleneck, 0.0)
        }
    }

    pub(super) fn stall(service: usize, stall: f64) -> Self {
        Self {
            service,
            warm_up: 10.0,
            stall,
            held_full: 0.0,
            horizon: HORIZON_S,
        }
    }

    /// A long stall, and then a full queue with every retry that it causes under way.
    ///
    /// A stall alone is milder. The queue that it fills turns attempts away at once, so when it
    /// ends few timeouts are pending, and the lull can let a system escape that would have stuck.
    pub(super) fn worst(dimensions: &Dimensions, service: usize) -> Self {
        Self {
            held_full: dimensions.services[service]
                .full_queue
                .map_or(0.0, |_| dimensions.worst_stall),
            ..Self::stall(service, dimensions.worst_stall)
        }
    }

    pub(super) fn stall_end(&self) -> f64 {
        self.warm_up + self.stall
    }

    pub(super) fn end(&self) -> f64 {
        self.stall_end() + self.held_full
    }
}

/// Something that can run the experiment.
pub(super) trait Engine: Sync {
    /// The share of a figure to which it is worth searching.
    const RESOLUTION: f64;

    /// Seconds from the end of `shock` until the system has healed, if it does.
    fn recovery(&self, load: f64, shock: Shock) -> Option<f64>;

    /// Whether it heals as a rule.
    fn heals(&self, load: f64, shock: Shock) -> bool {
        self.recovery(load, shock).is_some()
    }
}
