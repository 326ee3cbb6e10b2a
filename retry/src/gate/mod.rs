//! The gate: whether an attempt is sent now, later or never.

mod rule;

use std::task::Waker;

pub use rule::Gate;
#[cfg_attr(not(feature = "unstable"), allow(unreachable_pub))]
pub use rule::GateRule;

use crate::StopReason;
use crate::settings::Resolved;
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
    /// Calls given up because they could no longer finish in time, or that would have been.
    pub shed: u64,
}

/// The gate's answer to a call that wants to send an attempt.
#[allow(dead_code)]
pub(crate) enum Admission {
    Go,
    Hold { until: Time },
    Refuse(StopReason),
}

/// What the gate needs to know about the attempt that is asking.
#[allow(dead_code)]
pub(crate) struct Request {
    pub(crate) endpoint: u64,
    pub(crate) deadline: Time,
    pub(crate) attempts: u32,
}

/// One call's standing with the gate.
#[derive(Debug, Default)]
pub(crate) struct Ticket {}

impl Ticket {
    /// Whether the call is in the line or in flight, so that the gate must hear how that ends.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        false
    }
}

#[derive(Debug, Default)]
pub(crate) struct GateState {}

impl GateState {
    pub(crate) fn configure(&self, _settings: &Resolved) {}

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        false
    }

    pub(crate) fn admit(
        &self,
        _: &mut Ticket,
        _: &Request,
        _: Time,
        _: impl FnOnce() -> Waker,
    ) -> Admission {
        Admission::Go
    }

    pub(crate) fn attempt_ended(&self, _: &mut Ticket, _: Verdict, _: Time) {}

    pub(crate) fn abandon(&self, _: &mut Ticket) {}

    pub(crate) fn snapshot(&self) -> GateSnapshot {
        GateSnapshot::default()
    }
}
