//! What passes between a call and the gate.

use std::sync::Arc;
use std::task::Waker;

use super::bypass::Stripe;
use super::routes::{LaneId, RouteKey};
use crate::StopReason;
use crate::time::{Time, secs};
use crate::verdict::Outcome;

/// The gate's answer to a call that wants to send an attempt.
#[derive(Clone, Copy)]
pub(crate) enum Admission {
    Go(Watched),
    Hold { until: Time },
    Refuse(StopReason),
}

/// What the gate needs to know about a call. Spans are in seconds, and infinite if unlimited.
pub(crate) struct Request {
    pub(crate) endpoint: u64,
    pub(crate) deadline: Time,
    pub(crate) attempts: u32,
    /// At a shield, where the lowest goes first, and of those the newest.
    pub(crate) precedence: Option<u8>,
    /// Whether a shield has seen a standing queue, so that one timeout tells.
    pub(crate) is_queued: bool,
    /// How long the whole call may take.
    pub(crate) patience: f64,
    /// How long one of its attempts may take, if it is sent at once.
    pub(crate) allowance: f64,
    /// The same for a call that overrides nothing.
    pub(crate) usual_allowance: f64,
}

/// One call's dealings with the gate.
#[derive(Debug, Default)]
pub(crate) struct Ticket {
    pub(super) standing: Option<Standing>,
    /// Found once, so that a retry does not make its route look like one that recurs.
    pub(super) route: Option<RouteKey>,
    /// How its last attempt ended.
    pub(super) last: Option<Outcome>,
    /// The same, until the reserve has paid for the next.
    pub(super) unpaid: Option<Outcome>,
    /// The same from then on, until the next is sent.
    pub(super) paid: Option<Outcome>,
    /// Seconds spent in the line by earlier attempts.
    pub(super) waited: f32,
    /// While the call is held. It is never touched under the lock.
    pub(super) waker: Option<Arc<Waker>>,
}

/// A call is in a line, or was taken from it with a slot that it has yet to learn of.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    pub(super) lane: LaneId,
    pub(super) place: Place,
    pub(super) since: Time,
    /// How often the gate had changed its kind.
    pub(super) generation: u32,
}

/// A place in a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// When the call must have ended.
    pub(super) due: Time,
    /// Breaks ties: first the calls that have made more attempts, then those that came earlier. At a
    /// shield it is all that counts.
    pub(super) rank: u64,
}

/// One attempt that the gate let through. The gate must hear how it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Flight {
    Unwatched(Stripe),
    Watched(Watched),
}

/// An attempt that takes a slot in a lane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watched {
    pub(super) sent: Time,
    /// Its place in the order that its lane sent them in.
    pub(super) number: u64,
    /// Attempts in flight when it was sent, or the share of the time that it stands for.
    pub(super) load: f32,
    pub(super) lane: LaneId,
    /// Whether the gate was letting only some attempts through.
    pub(super) rationed: bool,
    /// Whether the circuit breaker counts it.
    pub(super) judged: bool,
    /// Whether an enforced gate would have had it wait.
    pub(super) excused: bool,
    /// Whether it was in the line for longer than an answer takes.
    pub(super) waited: bool,
    /// Whether it is a retry that the reserve pays for only if it fails.
    pub(super) on_credit: bool,
}

impl Flight {
    /// Has the gate take it for one that ends `now` after `latency`.
    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(crate) fn set_latency(&mut self, latency: std::time::Duration, now: Time) {
        if let Self::Watched(flight) = self {
            flight.sent =
                Time::from_nanos(now.as_nanos().saturating_sub(crate::time::nanos(latency)));
        }
    }
}

impl Watched {
    /// The seconds that it took, but for any pause of this process that kept its timer from firing.
    pub(super) fn latency(&self, request: &Request, now: Time) -> f64 {
        secs(self.sent, now).min(request.allowance)
    }
}

/// All that is left of the ticket of a call that was let through at once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Route(Option<RouteKey>);

impl Ticket {
    #[inline]
    pub(crate) fn on(Route(route): Route) -> Self {
        Self {
            route,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn route(&self) -> Route {
        Route(self.route)
    }

    /// Whether the call has a place or a slot, so that the gate must hear if it leaves.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.standing.is_some()
    }
}
