//! A call whose response has been handed over, though only its end can say how it went.

use std::borrow::Borrow;

use super::clock::tokio_now;
use super::observed::{Observed, Running};
use crate::call::Next;
use crate::gate::Landed;
use crate::observe::Status;
use crate::{Policy, Verdict};

/// It holds no slot of budget or gate, since a stream may last for hours. If it is dropped, the
/// call counts as the success that it has been so far.
pub(crate) struct LateVerdict {
    call: Observed<Policy>,
    running: Running<Policy>,
    landed: Option<Landed>,
    status: Status,
    verdict: Verdict,
}

impl LateVerdict {
    /// Takes `from` over, which then reports nothing more.
    pub(super) fn of<P: Borrow<Policy> + Clone>(
        from: &mut Observed<P>,
        winner: &mut Running<P>,
        status: Status,
    ) -> Box<Self> {
        let (call, attempt, landed) = from.detach(&mut winner.attempt, &mut tokio_now);
        let (mut call, mut running) = (Observed::new(call), Running::new(attempt));
        (call.began, running.sent, from.is_open) = (from.began, winner.sent, false);
        Box::new(Self {
            call,
            running,
            landed,
            status,
            verdict: Verdict::success(),
        })
    }

    /// Ends the call. It cannot be retried, whatever `verdict` is.
    pub(crate) fn give(mut self: Box<Self>, verdict: Verdict, grpc_status: Option<u8>) {
        (self.verdict, self.status.grpc) = (verdict.not_repeatable(), grpc_status);
    }
}

impl Drop for LateVerdict {
    fn drop(&mut self) {
        let (call, running) = (&mut self.call, &mut self.running);
        let now = tokio_now();
        call.reattach(&mut running.attempt, self.landed.take(), now);
        match call.settle(&mut running.attempt, self.verdict, &mut || now) {
            Next::Stop(reason) => {
                call.failed(running, self.verdict, self.status, now);
                call.stopped(reason, now);
            }
            _ => call.succeeded(running, self.status, &mut || now),
        }
    }
}
