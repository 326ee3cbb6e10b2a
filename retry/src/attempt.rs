//! One attempt in flight, and what it holds of its policy.

use std::borrow::Borrow;

use crate::Policy;
use crate::budget::Permit;
use crate::gate::Flight;
use crate::time::Time;

/// An attempt that may be sent. Give it to `Call::finish` when it ends.
///
/// Dropping it cancels it: budget and gate get back what it held, and count no failure. It does
/// that by itself, so nothing leaks in whatever order it and its call are dropped.
#[derive(Debug)]
#[must_use = "dropping an attempt cancels it"]
pub struct Attempt<P: Borrow<Policy>> {
    pub(crate) number: u32,
    pub(crate) cutoff: Time,
    pub(crate) permit: Permit,
    pub(crate) flight: Option<Flight>,
    /// Only if there is something to give back, since threads contend for a reference count.
    pub(crate) lender: Option<P>,
}

impl<P: Borrow<Policy>> Attempt<P> {
    /// Room for an attempt. It holds nothing.
    #[inline]
    pub(crate) fn blank() -> Self {
        Self {
            number: 0,
            cutoff: Time::ZERO,
            permit: Permit::default(),
            flight: None,
            lender: None,
        }
    }
}

// The blocking driver needs neither.
#[cfg_attr(not(feature = "tokio"), allow(dead_code))]
impl<P: Borrow<Policy>> Attempt<P> {
    /// Which of its call's attempts this is, counted from 1.
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// When to give it up and report that it timed out.
    #[inline]
    pub fn cutoff(&self) -> Option<Time> {
        (self.cutoff != Time::NEVER).then_some(self.cutoff)
    }
}

impl<P: Borrow<Policy>> Drop for Attempt<P> {
    #[inline]
    fn drop(&mut self) {
        if let Some(policy) = &self.lender {
            cancel(policy.borrow(), &mut self.permit, self.flight);
        }
    }
}

#[cold]
fn cancel(policy: &Policy, permit: &mut Permit, flight: Option<Flight>) {
    policy.shared.budget.release(permit);
    if let Some(flight) = flight {
        policy.shared.gate.cancel(flight);
    }
}
