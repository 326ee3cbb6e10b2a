//! The gate: whether an attempt is sent now, later or never.
//!
//! Each attempt that ends teaches the `pace` two things. Its `outage` detector closes the gate
//! after an unusually long run of errors, lets probes through, and reopens it gradually. Its
//! `window` is a concurrency limit, set by Little's law when latency climbs from the `baseline`
//! toward the timeout, and raised if a `trial` finds that latency does not depend on load.
//! `endpoints` keeps one broken route from counting against the whole host.
//!
//! The `keeper` admits an attempt when both allow it, and otherwise puts its call in a bounded
//! `line`, ordered by deadline, until it gets a slot or can no longer finish in time. A call's
//! side of that is its `ticket`. Apart from all this, `spacing` fits retries to the deadline.
//!
//! One mutex guards the state, and no waker is touched under it: see `wakes`. Every slot belongs
//! to one [`Ticket`] or [`Flight`], whose owner gives it back when dropped.

mod average;
mod baseline;
mod endpoints;
mod keeper;
mod line;
mod outage;
mod pace;
mod rule;
mod sample;
mod spacing;
mod ticket;
mod trial;
mod wakes;
mod window;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

pub use keeper::GateSnapshot;
use keeper::Keeper;
pub(crate) use pace::Timing;
pub use rule::{Gate, GateRule};
pub(crate) use spacing::PlannedRetry;
use ticket::Standing;
pub(crate) use ticket::{Admission, Flight, Request, Ticket};
pub(crate) use wakes::Wakes;

use crate::sync::lock;
use crate::time::Time;
use crate::verdict::Verdict;

#[derive(Debug, Default)]
pub(crate) struct GateState {
    on: AtomicBool,
    keeper: Mutex<Keeper>,
}

impl GateState {
    /// Gives the calls that this releases, since the caller holds a lock of its own.
    pub(crate) fn configure(&self, rule: GateRule, timing: &Timing) -> Wakes {
        let mut keeper = lock(&self.keeper);
        keeper.configure(rule, timing);
        self.on
            .store(matches!(rule, GateRule::Adaptive(_)), Relaxed);
        Wakes(std::mem::take(&mut keeper.to_wake))
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    #[inline]
    pub(crate) fn admit<'w>(
        &self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Admission {
        if !ticket.is_active()
            && let Some(admission) = self.with(|keeper| keeper.answer_at_once(ticket, request, now))
        {
            return admission;
        }
        let waker = waker();
        let known = ticket.waker.take().filter(|known| known.will_wake(waker));
        let waker = known.unwrap_or_else(|| Arc::new(waker.clone()));
        let handle = Arc::downgrade(&waker);
        let admission = self.with(|keeper| keeper.admit(ticket, request, now, handle));
        ticket.waker = matches!(admission, Admission::Hold { .. }).then_some(waker);
        admission
    }

    #[inline]
    pub(crate) fn attempt_ended(
        &self,
        flight: Flight,
        request: &Request,
        verdict: Verdict,
        now: Time,
    ) {
        self.with(|keeper| keeper.attempt_ended(flight, request, verdict, now));
    }

    pub(crate) fn cancel(&self, flight: Flight) {
        self.with(|keeper| keeper.abandon(Standing::Admitted(flight)));
    }

    pub(crate) fn abandon(&self, ticket: &mut Ticket) {
        self.with(|keeper| keeper.abandon(std::mem::take(&mut ticket.standing)));
    }

    /// The wait to take in place of the planned one.
    pub(crate) fn retry_wait(&self, retry: &PlannedRetry) -> Duration {
        lock(&self.keeper).retry_wait(retry)
    }

    pub(crate) fn snapshot(&self) -> GateSnapshot {
        lock(&self.keeper).snapshot()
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
