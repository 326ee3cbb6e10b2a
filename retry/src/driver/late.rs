//! A call whose response has been handed over, though only its end can say how it went.

use std::borrow::Borrow;

use super::clock::tokio_now;
use super::observed::{Observed, Running};
use crate::call::Next;
use crate::gate::Landed;
use crate::observe::Status;
use crate::{Policy, Verdict};

/// It holds no slot of budget or gate. If it is dropped with no verdict, the call was cancelled.
pub(crate) struct LateVerdict {
    call: Observed<Policy>,
    running: Running<Policy>,
    landed: Option<Landed>,
    status: Status,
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
        call.is_open = true;
        Box::new(Self {
            call,
            running,
            landed,
            status,
        })
    }

    pub(crate) fn is_past_cutoff(&self) -> bool {
        (self.running.attempt.cutoff()).is_some_and(|cutoff| tokio_now() >= cutoff)
    }

    /// Ends the call. It cannot be retried, whatever `verdict` is.
    pub(crate) fn give(mut self: Box<Self>, verdict: Verdict, grpc: Option<u8>) {
        let (verdict, status) = (
            verdict.not_repeatable(),
            Status {
                grpc,
                ..self.status
            },
        );
        let Self {
            call,
            running,
            landed,
            ..
        } = &mut *self;
        let now = tokio_now();
        call.reattach(&mut running.attempt, landed.take(), now);
        match call.settle(&mut running.attempt, verdict, &mut || now) {
            Next::Stop(reason) => {
                call.failed(running, verdict, status, now);
                call.stopped(reason, now);
            }
            _ => call.succeeded(running, status, &mut || now),
        }
    }
}

impl Drop for LateVerdict {
    fn drop(&mut self) {
        // So that dropping the attempt tells the gate.
        if let Some(landed) = self.landed.take() {
            (self.call).reattach(&mut self.running.attempt, Some(landed), tokio_now());
        }
    }
}
