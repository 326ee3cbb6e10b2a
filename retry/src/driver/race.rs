//! The hedges of one call, which run beside its lead. It is made only once a hedge is due.

use std::borrow::Borrow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::time::Sleep;

use super::adapter::Sending;
use super::clock::{sleep_until, tokio_now};
use super::observed::{Observed, Running};
use crate::time::Time;
use crate::{EventKind, Policy};

pub(super) struct Race<P: Borrow<Policy>, F> {
    /// The core bounds their number.
    hedges: Vec<Hedge<P, F>>,
    /// For the next hedge that is due, or the first to be cut off.
    timer: Pin<Box<Sleep>>,
    timer_at: Time,
}

struct Hedge<P: Borrow<Policy>, F> {
    // Dropped first, so that the work has stopped when its slot is given back.
    future: Pin<Box<F>>,
    running: Running<P>,
}

/// What the race needs its driver to do.
pub(super) enum Turn<P: Borrow<Policy>, R> {
    /// Send a hedge, or forgo it.
    Due,
    /// Judge a hedge. One that was cut off has no result.
    Ended(Running<P>, Option<R>),
}

impl<P: Borrow<Policy> + Clone, F> Race<P, F> {
    pub(super) fn new() -> Self {
        Self {
            hedges: Vec::new(),
            timer: Box::pin(sleep_until(Time::NEVER)),
            timer_at: Time::NEVER,
        }
    }

    /// Sends the hedge that is due, if the policy grants it, and says whether it did.
    pub(super) fn hedge(
        &mut self,
        call: &mut Observed<P>,
        send: impl FnOnce(Sending) -> F,
    ) -> bool {
        let Some(mut running) = call.hedge(tokio_now()).map(Running::new) else {
            return false;
        };
        call.sending(&mut running, &mut tokio_now);
        call.report(EventKind::Hedged);
        let future = Box::pin(call.within(&running, || send(Sending::of(call, &running, true))));
        self.hedges.push(Hedge { future, running });
        true
    }

    pub(super) fn poll(
        &mut self,
        call: &Observed<P>,
        cx: &mut Context<'_>,
    ) -> Poll<Turn<P, F::Output>>
    where
        F: Future,
    {
        for (index, Hedge { future, running }) in self.hedges.iter_mut().enumerate() {
            if let Poll::Ready(result) = call.within(running, || future.as_mut().poll(cx)) {
                return Poll::Ready(Turn::Ended(self.hedges.remove(index).running, Some(result)));
            }
        }
        let cutoff = |hedge: &Hedge<P, F>| hedge.running.attempt.cutoff;
        let cutoffs = self.hedges.iter().map(cutoff);
        let Some(next) = cutoffs.chain(call.hedge_due()).min() else {
            return Poll::Pending;
        };
        if std::mem::replace(&mut self.timer_at, next) != next {
            self.timer.set(sleep_until(next));
        }
        ready!(self.timer.as_mut().poll(cx));
        Poll::Ready(match self.hedges.iter().position(|it| cutoff(it) == next) {
            Some(index) => Turn::Ended(self.hedges.remove(index).running, None),
            None => Turn::Due,
        })
    }

    /// Drops the hedges that another attempt has beaten.
    pub(super) fn cancel(self, call: &Observed<P>) {
        for Hedge { future, running } in self.hedges {
            drop(future);
            call.cancelled(&running);
        }
    }
}
