//! What passes between a call and the gate.

use std::sync::Arc;
use std::task::Waker;

use crate::StopReason;
use crate::time::Time;

/// The gate's answer to a call that wants to send an attempt.
#[derive(Clone, Copy)]
pub(crate) enum Admission {
    Go,
    Hold { until: Time },
    Refuse(StopReason),
}

/// What the gate needs to know about a call.
pub(crate) struct Request {
    pub(crate) endpoint: u64,
    pub(crate) deadline: Time,
    pub(crate) attempts: u32,
}

/// One call's standing with the gate.
#[derive(Debug, Default)]
pub(crate) struct Ticket {
    pub(super) standing: Standing,
    /// Seconds spent in the line by earlier attempts.
    pub(super) waited: f64,
    /// While the call is held. It is never touched under the lock.
    pub(super) waker: Option<Arc<Waker>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Standing {
    #[default]
    Outside,
    /// In the line, or taken from it with a slot that the call has yet to learn of.
    Waiting { place: Place, since: Time },
    /// Let through, with a flight that the attempt has yet to take over.
    Admitted(Flight),
}

/// A place in the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// When the call must have ended.
    pub(super) due: Time,
    pub(super) arrival: u64,
}

/// One attempt that the gate let through. The gate must hear how it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flight {
    pub(super) sent: Time,
    /// Attempts in flight when it was sent, or the share of the time that it stands for.
    pub(super) load: f32,
    pub(super) early: bool,
    pub(super) pass: Pass,
}

/// On what grounds an attempt was let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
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
