//! The gate: whether an attempt is sent now, later or never.
//!
//! There are three kinds: a circuit `breaker`, a fixed concurrency limit, and the `adaptive` gate,
//! which guarantees four things.
//!
//! 1. **It lets go.** Once a route can serve its load, no call to it is held after 10 s plus ten times
//!    what its slowest attempt took, and one more such for each doubling of a line past 100 calls.
//!    Whatever the settings, it sends something at least every [`adaptive::LONGEST_PAUSE`], and
//!    forgets what it learned of a route after that long with no calls.
//! 2. **It holds calls only on evidence that holding helps.** The only evidence is failures that
//!    chance does not explain, so until something fails nothing is held, however slow. A timeout is no
//!    evidence if a later attempt was answered promptly, since a queue delays every answer. A
//!    concurrency limit grows for as long as latency does not, lifts when nobody waits for it, and
//!    is waived for a while if even its lowest level brings timeouts.
//! 3. **It never leaves a route unprotected.** Retries are paid for from the host's `reserve`, a
//!    token bucket. One that joins a long line takes another attempt's turn, so it pays only if it
//!    fails, and not even then if it was a probe. One that cannot be paid for may sit its round out,
//!    while retries have been succeeding.
//! 4. **Trouble stays where it is.** A route that recurs has a `lane`, which learns only from its own
//!    attempts, and calls that were throttled wait apart from those that were not. `routes` bounds
//!    the lanes. Routes that share a queue each meet it for themselves.
//!
//! The `keeper` holds all of this behind one mutex, and no waker is touched under it: see `wakes`.
//! A busy, healthy destination goes round the mutex: see `bypass`. Every slot belongs to one
//! [`Ticket`] or [`Flight`], whose owner gives it back when dropped.

mod adaptive;
mod average;
mod breaker;
mod builder;
mod bypass;
mod keeper;
#[cfg(feature = "tonic-014")]
mod landed;
mod lane;
mod line;
mod nesting;
#[cfg(any(feature = "tower-05", feature = "unstable"))]
mod pace;
mod reserve;
mod routes;
mod rule;
#[cfg(any(feature = "tower-05", feature = "unstable"))]
mod shielding;
mod snapshot;
mod ticket;
mod wakes;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

pub(crate) use adaptive::PlannedRetry;
pub use builder::Gate;
use bypass::Bypass;
use keeper::Keeper;
#[cfg(feature = "tonic-014")]
pub(crate) use landed::Landed;
pub(crate) use nesting::Inside;
pub(crate) use reserve::Grant;
pub(crate) use routes::{GROUP_BITS, GROUPS};
pub use rule::GateRule;
pub(crate) use rule::MAX_IN_FLIGHT;
#[cfg(any(feature = "tower-05", feature = "unstable"))]
pub(crate) use shielding::RouteView;
pub use snapshot::{GateSnapshot, GateState};
pub(crate) use ticket::{Admission, Flight, Request, Route, Ticket};
use ticket::{Standing, Watched};
pub(crate) use wakes::Wakes;

use crate::sync::lock;
use crate::time::Time;
use crate::verdict::{Outcome, Verdict};

/// One destination's gate, which its calls share.
#[derive(Debug, Default)]
pub(crate) struct SharedGate {
    on: AtomicBool,
    bypass: Bypass,
    keeper: Mutex<Keeper>,
}

impl SharedGate {
    /// Gives the calls that this releases, since the caller holds a lock of its own.
    pub(crate) fn configure(&self, rule: GateRule) -> Wakes {
        let mut keeper = lock(&self.keeper);
        keeper.configure(rule);
        self.bypass.close();
        self.on.store(rule != GateRule::None {}, Relaxed);
        Wakes(std::mem::take(&mut keeper.to_wake))
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    /// A flight for a call's first attempt, if the gate need not be asked.
    #[inline]
    pub(crate) fn bypass(&self, now: Time) -> Option<Flight> {
        self.bypass.enter(now).map(Flight::Unwatched)
    }

    pub(crate) fn admit<'w>(
        &self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Admission {
        if !ticket.is_active() {
            let nested = Inside::is(self);
            if let Some(admission) = self.with(|keeper| keeper.arrive(ticket, request, nested, now))
            {
                return admission;
            }
        }
        let waker = waker();
        let known = ticket.waker.take().filter(|known| known.will_wake(waker));
        let waker = known.unwrap_or_else(|| Arc::new(waker.clone()));
        let handle = Arc::downgrade(&waker);
        let admission = self.with(|keeper| keeper.wait(ticket, request, now, handle));
        ticket.waker = matches!(admission, Admission::Hold { .. }).then_some(waker);
        admission
    }

    pub(crate) fn admit_hedge(
        &self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
    ) -> Option<Flight> {
        (self.with(|keeper| keeper.admit_hedge(ticket, request, now))).map(Flight::Watched)
    }

    /// `ending` gives the call and the time, which an attempt that bypassed the gate does not need.
    #[inline(always)]
    pub(crate) fn attempt_ended(
        &self,
        flight: Flight,
        ticket: Option<&mut Ticket>,
        verdict: Verdict,
        ending: impl FnOnce() -> (Request, Time),
    ) {
        // A shield refuses what has waited too long, so that is a sign of a queue and not of a quota.
        let verdict = match verdict.outcome {
            Outcome::Overloaded => Verdict::timed_out(),
            _ => verdict,
        };
        let before = ticket.and_then(|ticket| {
            (ticket.unpaid, ticket.paid) = (Some(verdict.outcome), None);
            ticket.last.replace(verdict.outcome)
        });
        match flight {
            Flight::Unwatched(stripe) => {
                self.bypass.leave(stripe);
                if !verdict.outcome.shows_health() {
                    self.bypass.close();
                }
            }
            Flight::Watched(flight) => self.learn(&flight, before, verdict, ending()),
        }
    }

    fn learn(
        &self,
        flight: &Watched,
        before: Option<Outcome>,
        verdict: Verdict,
        (request, now): (Request, Time),
    ) {
        self.with(|keeper| {
            keeper.attempt_ended(flight, &request, before, verdict, now);
            if !verdict.outcome.shows_health() {
                keeper.streak.reset();
                self.bypass.close();
            } else if keeper.streak.is_fast(now) && keeper.is_idle() {
                self.bypass.open(now);
            }
        });
    }

    pub(crate) fn cancel(&self, flight: Flight) {
        match flight {
            Flight::Unwatched(stripe) => self.bypass.leave(stripe),
            Flight::Watched(flight) => self.with(|keeper| keeper.cancel(&flight)),
        }
    }

    pub(crate) fn abandon(&self, ticket: &mut Ticket) {
        if let Some(Standing { lane, place, .. }) = ticket.standing.take() {
            self.with(|keeper| keeper.leave(lane, place));
        }
    }

    /// Like [`abandon`](Self::abandon), for one that would have waited on if it had been let. It
    /// counts as demand, or a limit would lift for want of a line.
    pub(crate) fn turn_away(&self, ticket: &mut Ticket) {
        if let Some(Standing { lane, place, .. }) = ticket.standing.take() {
            self.with(|keeper| keeper.turn_away(lane, place));
        }
    }

    /// Gives the reserve back what it paid for a retry that will not be sent.
    pub(crate) fn refund(&self, ticket: &mut Ticket) {
        if let Some(after) = ticket.paid.take() {
            lock(&self.keeper).reserve.refund(after);
        }
    }

    /// The wait to take in place of the planned one.
    pub(crate) fn retry_wait(&self, ticket: &Ticket, retry: &PlannedRetry) -> Duration {
        lock(&self.keeper).retry_wait(ticket, retry)
    }

    pub(crate) fn grants_retry(&self, ticket: &mut Ticket, now: Time) -> Grant {
        match self.is_on() {
            true => lock(&self.keeper).grants_retry(ticket, now),
            false => Grant::Given,
        }
    }

    pub(crate) fn snapshot(&self) -> GateSnapshot {
        let mut snapshot = lock(&self.keeper).snapshot();
        snapshot.in_flight = snapshot.in_flight.saturating_add(self.bypass.in_flight());
        snapshot
    }

    /// Runs `change` under the lock, and wakes calls after it.
    #[inline]
    fn with<T>(&self, change: impl FnOnce(&mut Keeper) -> T) -> T {
        let mut keeper = lock(&self.keeper);
        let result = change(&mut keeper);
        if !keeper.to_wake.is_empty() {
            let wakes = Wakes(std::mem::take(&mut keeper.to_wake));
            drop(keeper);
            wakes.wake();
        }
        result
    }
}
