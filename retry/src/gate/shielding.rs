//! What a shield asks of its gate, beyond what a call does.

use super::SharedGate;
use super::pace::Pace;
use super::ticket::{Flight, Ticket};

/// A shield's view of one route. Spans are in seconds.
pub(crate) struct RouteView<'a> {
    pub(crate) pace: &'a mut Pace,
    /// What answers take on average, and what nearly all come within.
    pub(crate) mean: f64,
    pub(crate) ample: f64,
    pub(crate) in_service: u32,
    pub(crate) waiting: u32,
    sent: u64,
    /// Set it to lift the route's limit, whose evidence no longer holds.
    pub(crate) is_relieved: bool,
}

impl RouteView<'_> {
    /// The most of the others in service that can have come after `flight`, as a share of them.
    pub(crate) fn outwaited_by(&self, flight: &Flight) -> f64 {
        match flight {
            Flight::Watched(flight) if self.in_service > 1 => {
                self.sent.saturating_sub(flight.number) as f64 / f64::from(self.in_service - 1)
            }
            _ => 1.0,
        }
    }
}

impl SharedGate {
    /// `None` if the request went round the gate. `look` runs under the lock.
    pub(crate) fn on_route<T>(
        &self,
        ticket: &Ticket,
        look: impl FnOnce(&mut RouteView<'_>) -> T,
    ) -> Option<T> {
        let route = ticket.route?;
        self.with(|keeper| {
            let lane = keeper.lane_of(route)?;
            let mut view = RouteView {
                pace: &mut lane.pace,
                mean: lane.latency.mean,
                ample: lane.latency.ample(),
                in_service: lane.in_flight,
                waiting: lane.line.len() as u32,
                sent: lane.sent,
                is_relieved: false,
            };
            let seen = look(&mut view);
            if view.is_relieved {
                lane.adaptive.forget_timeouts(lane.sent);
            }
            Some(seen)
        })
    }
}
