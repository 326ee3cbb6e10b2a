//! The gate: whether an attempt is sent now, later or never.

mod average;
mod baseline;
mod endpoints;
mod keeper;
mod line;
mod outage;
mod pace;
mod rule;
mod spacing;
mod trial;
mod wakes;
mod window;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use keeper::Keeper;
use line::Place;
pub use rule::Gate;
#[cfg_attr(not(feature = "unstable"), allow(unreachable_pub))]
pub use rule::GateRule;
pub(crate) use spacing::PlannedRetry;
pub(crate) use wakes::Wakes;

use crate::StopReason;
use crate::settings::Resolved;
use crate::sync::lock;
use crate::time::Time;
use crate::verdict::Verdict;

/// A gate's state at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GateSnapshot {
    /// Attempts that the gate let through and that have not ended.
    pub in_flight: u32,
    /// The most attempts that it now allows in flight, if it limits them.
    pub limit: Option<u32>,
    /// Whether it takes the destination to be down, and lets only probes through.
    pub closed: bool,
    /// Calls that are waiting.
    pub waiting: u32,
    /// Attempts held since the policy was built, or that would have been if it were enforced.
    pub held: u64,
    /// Calls refused because the line was full, or that would have been.
    pub refused: u64,
    /// Held calls given up because they could no longer finish in time.
    pub shed: u64,
}

/// The gate's answer to a call that wants to send an attempt.
#[derive(Clone, Copy)]
pub(crate) enum Admission {
    Go,
    Hold { until: Time },
    Refuse(StopReason),
}

/// What the gate needs to know about the attempt that is asking.
pub(crate) struct Request {
    pub(crate) endpoint: u64,
    pub(crate) deadline: Time,
    pub(crate) attempts: u32,
}

/// One call's standing with the gate.
#[derive(Debug, Default)]
pub(crate) struct Ticket {
    standing: Standing,
    /// Seconds spent in the line by earlier attempts.
    waited: f64,
    /// While the call is held. It is never touched under the lock.
    waker: Option<Arc<Waker>>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Standing {
    #[default]
    Outside,
    /// In the line, or taken from it with a slot that the call has yet to learn of.
    Waiting { place: Place, since: Time },
    /// Let through, with a flight that the attempt has yet to take over.
    Admitted(Flight),
}

/// One attempt that the gate let through. The gate must hear how it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flight {
    sent: Time,
    deadline: Time,
    endpoint: u64,
    /// Attempts in flight when it was sent, or the share of the time that it stands for.
    load: f32,
    early: bool,
    pass: Pass,
}

/// On what grounds an attempt was let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pass {
    Admitted,
    /// An enforced gate would have held it.
    Excused,
    /// Its endpoint is broken, so it takes no slot and says nothing of the host.
    Apart,
}

impl Ticket {
    /// Whether the call has a place or a slot, so that the gate must hear if it leaves.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        !matches!(self.standing, Standing::Outside)
    }

    /// The flight that the gate has just granted, if it has.
    #[inline]
    pub(crate) fn take_flight(&mut self) -> Option<Flight> {
        let Standing::Admitted(flight) = self.standing else {
            return None;
        };
        self.standing = Standing::Outside;
        Some(flight)
    }
}

#[derive(Debug, Default)]
pub(crate) struct GateState {
    on: AtomicBool,
    keeper: Mutex<Keeper>,
}

impl GateState {
    /// Gives the calls that this releases, since the caller holds a lock of its own.
    pub(crate) fn configure(&self, settings: &Resolved) -> Wakes {
        let mut keeper = lock(&self.keeper);
        keeper.configure(settings);
        self.on
            .store(matches!(settings.gate, GateRule::Adaptive(_)), Relaxed);
        Wakes(std::mem::take(&mut keeper.to_wake))
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }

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

    pub(crate) fn attempt_ended(&self, flight: &Flight, verdict: Verdict, now: Time) {
        self.with(|keeper| keeper.attempt_ended(flight, verdict, now));
    }

    pub(crate) fn cancel(&self, flight: &Flight) {
        self.with(|keeper| keeper.abandon(Standing::Admitted(*flight)));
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

/// Seconds from `earlier` to `now`.
#[inline]
fn secs(earlier: Time, now: Time) -> f64 {
    now.as_nanos().saturating_sub(earlier.as_nanos()) as f64 * 1e-9
}

fn later(time: Time, seconds: f64) -> Time {
    time.plus_nanos((seconds * 1e9) as u64)
}

fn earlier(time: Time, seconds: f64) -> Time {
    Time::from_nanos(time.as_nanos().saturating_sub((seconds * 1e9) as u64))
}
