//! An attempt that has given its slot back, but whose verdict is still to come.

use std::time::Duration;

use super::SharedGate;
use super::ticket::Flight;
use crate::time::Time;

pub(crate) struct Landed {
    flight: Flight,
    /// How long it had its slot, which is what the gate will take for its latency.
    took: Duration,
}

impl SharedGate {
    pub(crate) fn land(&self, mut flight: Flight, now: Time) -> Landed {
        let mut took = Duration::ZERO;
        match &mut flight {
            Flight::Unwatched(stripe) => self.bypass.leave(*stripe),
            Flight::Watched(flight) => {
                self.with(|keeper| keeper.land(flight, now));
                took = now.since(flight.sent);
                (flight.excused, flight.waited) = (false, false);
            }
        }
        Landed { flight, took }
    }

    /// The flight again, for the gate to hear at once how it ended.
    pub(crate) fn relaunch(&self, Landed { mut flight, took }: Landed, now: Time) -> Flight {
        match &flight {
            Flight::Unwatched(stripe) => _ = self.bypass.reenter(*stripe),
            Flight::Watched(flight) => self.with(|keeper| keeper.relaunch(flight)),
        }
        flight.set_latency(took, now);
        flight
    }
}
