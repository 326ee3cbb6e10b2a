//! The one experiment behind every answer: hold a load, apply a shock, and time the recovery.

/// Seconds after a shock within which a system must heal, before they are stretched.
pub(super) const HORIZON_S: u32 = 300;

/// Likewise, the seconds for which it must then stay healthy.
pub(super) const HOLD_S: u32 = 10;

/// What a service does during a shock, while calls keep coming.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It starts no work.
    Stall,
    /// It fails every request.
    Outage,
}

/// A shock, and how long to watch what follows. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shock {
    /// The service that it strikes.
    pub(super) service: usize,
    pub(super) kind: Kind,
    /// Calm before it, in which budgets and gates settle.
    pub(super) warm_up: f64,
    /// How long the stall or the outage lasts.
    pub(super) length: f64,
    /// How long other traffic then keeps its queue full, while it serves again.
    pub(super) held_full: f64,
    /// Being healthy sooner than this after it does not count, since it may not last.
    pub(super) settle: u32,
    /// Recovery later than this counts as none.
    pub(super) horizon: u32,
}

impl Shock {
    pub(super) fn fault_end(&self) -> f64 {
        self.warm_up + self.length
    }

    pub(super) fn end(&self) -> f64 {
        self.fault_end() + self.held_full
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

    /// Whether it heals every time that it is tried.
    fn always_heals(&self, load: f64, shock: Shock) -> bool {
        self.heals(load, shock)
    }
}
