//! The async retry loop, on tokio's clock. Its callers supply only the sending and the judging.

use std::borrow::Borrow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tokio::time::Sleep;

use super::adapter::{Adapter, Sending};
use super::clock::{sleep_until, tokio_now};
#[cfg(feature = "tonic-014")]
use super::late::LateVerdict;
use super::observed::Running;
use super::progress::{Failure, Progress, Sequel};
use super::race::{Race, Turn};
use crate::call::{CallOptions, Step};
use crate::time::Time;
use crate::{Error, Policy, StopReason};

pin_project! {
    /// A call whose attempts are futures of the type `F`. Dropping it cancels the call.
    #[project = Parts]
    pub(crate) struct Retrying<P, F, E>
    where
        P: Borrow<Policy>,
    {
        pub(crate) progress: Progress<P, E>,
        state: State<P>,
        // These two lie outside the state, so that a change of state moves and drops neither.
        #[pin]
        future: Option<F>,
        #[pin]
        timer: Option<Sleep>,
        race: Option<Box<Race<P, F>>>,
    }
}

enum State<P: Borrow<Policy>> {
    /// Asking for an attempt. While the gate holds the call, the timer says when to ask again.
    Asking,
    /// The future is made once the adapter is ready, and the cutoff's timer once the attempt has to
    /// wait, so one that ends at its first poll pays for none.
    Sending(Running<P>),
    /// The lead has failed, and a hedge is still in flight.
    Following,
    /// Waiting for the timer.
    BackingOff,
}

impl<P: Borrow<Policy> + Clone, F, E> Retrying<P, F, E> {
    #[inline]
    pub(crate) fn new(policy: P, options: CallOptions) -> Self {
        Self {
            progress: Progress::new(policy, options),
            state: State::Asking,
            future: None,
            timer: None,
            race: None,
        }
    }

    #[cfg(feature = "tower-05")]
    #[inline]
    pub(crate) fn progress(self: Pin<&mut Self>) -> &mut Progress<P, E> {
        self.project().progress
    }

    /// `send` starts an attempt. It is not a method of the adapter, so that
    /// its future need not have a name.
    #[inline]
    pub(crate) fn poll<A, T, X>(
        self: Pin<&mut Self>,
        adapter: &mut A,
        mut send: impl FnMut(&mut A, Sending) -> F,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, Error<E>>>
    where
        A: Adapter<P, T, X, Error = E>,
        F: Future<Output = Result<T, X>>,
    {
        let mut this = self.project();
        loop {
            let sequel = match this.state {
                State::BackingOff => {
                    ready!(poll_some(this.timer.as_mut(), cx));
                    *this.state = State::Asking;
                    continue;
                }
                State::Asking => {
                    match this.progress.next(&mut tokio_now, || cx.waker()) {
                        Step::Send(attempt) => *this.state = State::Sending(Running::new(attempt)),
                        Step::Hold { until } => {
                            adapter.release();
                            this.timer.set(Some(sleep_until(until)));
                            ready!(poll_some(this.timer, cx));
                            return yield_now(cx);
                        }
                        Step::Stop(reason) => {
                            let error = this.progress.error(reason);
                            return Poll::Ready(adapter.unshelve().ok_or(error));
                        }
                    }
                    if this.timer.is_some() {
                        this.timer.set(None);
                        // Only a call that has waited can have shelved anything.
                        drop(adapter.unshelve());
                    }
                    if let State::Sending(lead) = this.state {
                        this.progress.call.sending(lead, &mut tokio_now);
                    }
                    continue;
                }
                State::Sending(lead) => {
                    let (future, sending) = (&mut this.future, Sending::of(lead, false));
                    let polled = this.progress.call.within(lead, || {
                        if future.is_none() {
                            ready!(adapter.poll_ready(cx))?;
                            future.set(Some(send(adapter, sending)));
                        }
                        poll_some(future.as_mut(), cx)
                    });
                    let cutoff = lead.attempt.cutoff;
                    let result = match polled {
                        Poll::Ready(Err(error)) if future.is_some() && adapter.resend(&error) => {
                            future.set(None);
                            continue;
                        }
                        Poll::Ready(result) => Poll::Ready(Some(result)),
                        Poll::Pending => this.poll_cutoff(cutoff, cx).map(|()| None),
                    };
                    match (result, &mut *this.state) {
                        (Poll::Ready(result), State::Sending(lead)) => {
                            this.future.set(None);
                            let (progress, race) = (&mut *this.progress, &mut *this.race);
                            let cancel_rest = |progress: &Progress<P, E>| {
                                if let Some(race) = race.take() {
                                    race.cancel(&progress.call);
                                }
                            };
                            let sequel = conclude(progress, adapter, lead, result, cancel_rest);
                            *this.state = State::Following;
                            sequel
                        }
                        _ if this.race.is_none() => return Poll::Pending,
                        _ => ready!(this.poll_race(adapter, &mut send, cx)),
                    }
                }
                State::Following => ready!(this.poll_race(adapter, &mut send, cx)),
            };
            let until = match sequel {
                Sequel::End(result) => {
                    *this.state = State::Asking;
                    return Poll::Ready(result);
                }
                Sequel::OthersInFlight => continue,
                Sequel::RetryAt(until) => until,
            };
            *this.race = None;
            adapter.release();
            if until <= tokio_now() {
                *this.state = State::Asking;
                return yield_now(cx);
            }
            *this.state = State::BackingOff;
            this.timer.set(Some(sleep_until(until)));
        }
    }
}

impl<P: Borrow<Policy> + Clone, F: Future, E> Parts<'_, P, F, E> {
    /// Ready once the lead is to be cut off. If a hedge falls due first, that starts the race.
    #[inline]
    fn poll_cutoff(&mut self, cutoff: Time, cx: &mut Context<'_>) -> Poll<()> {
        let alarm = |at| (at != Time::NEVER).then(|| sleep_until(at));
        let hedge =
            (self.progress.call.hedge_due()).filter(|&at| at < cutoff && self.race.is_none());
        if self.timer.is_none() {
            self.timer.set(alarm(hedge.unwrap_or(cutoff)));
        }
        ready!(poll_some(self.timer.as_mut(), cx));
        if hedge.is_none() {
            return Poll::Ready(());
        }
        *self.race = Some(Box::new(Race::new()));
        self.timer.set(alarm(cutoff));
        poll_some(self.timer.as_mut(), cx)
    }

    /// Sends the hedges that fall due, until one of them ends.
    #[cold]
    fn poll_race<A, T, X>(
        &mut self,
        adapter: &mut A,
        send: &mut impl FnMut(&mut A, Sending) -> F,
        cx: &mut Context<'_>,
    ) -> Poll<Sequel<T, E>>
    where
        A: Adapter<P, T, X, Error = E>,
        F: Future<Output = Result<T, X>>,
    {
        // Each turn sends a hedge, of which there are few, or leaves none due.
        let (mut hedge, result) = loop {
            let Some(race) = self.race.as_mut() else {
                return Poll::Pending;
            };
            if let Turn::Ended(hedge, result) = ready!(race.poll(&self.progress.call, cx)) {
                break (hedge, result);
            }
            // A service that is not ready is short of room, which a hedge would not help.
            let lead_waits = matches!(self.state, State::Sending(_)) && self.future.is_none();
            let call = &mut self.progress.call;
            if lead_waits || !self.progress.can_hedge || !adapter.can_hedge() {
                call.forgo_hedges();
                continue;
            }
            let readiness = adapter.poll_ready(cx);
            let is_sent = matches!(readiness, Poll::Ready(Ok(())))
                && race.hedge(call, |hedge| send(adapter, Sending::of(hedge, true)));
            if !is_sent {
                call.forgo_hedges();
                adapter.release();
            }
        };
        let cancel_rest = |progress: &Progress<P, E>| {
            self.future.set(None);
            if let State::Sending(lead) = std::mem::replace(self.state, State::Following) {
                progress.call.cancelled(&lead);
            }
            if let Some(race) = self.race.take() {
                race.cancel(&progress.call);
            }
        };
        Poll::Ready(conclude(
            self.progress,
            adapter,
            &mut hedge,
            result,
            cancel_rest,
        ))
    }
}

/// Judges an attempt that has ended, or with no `result` was cut off.
#[inline(always)]
fn conclude<P, A, T, X>(
    progress: &mut Progress<P, A::Error>,
    adapter: &mut A,
    running: &mut Running<P>,
    mut result: Option<Result<T, X>>,
    cancel_rest: impl FnOnce(&Progress<P, A::Error>),
) -> Sequel<T, A::Error>
where
    P: Borrow<Policy> + Clone,
    A: Adapter<P, T, X>,
{
    let (mut verdict, status) = adapter.judge(progress.call.handle(), &mut result);
    if verdict.is_success() {
        cancel_rest(progress);
    }
    let result = match result {
        Some(Ok(value)) if verdict.is_success() => {
            #[cfg(feature = "tonic-014")]
            if let Some(late) = adapter.late_verdict(&value) {
                *late = Some(LateVerdict::of(&mut progress.call, running, status));
                return Sequel::End(Ok(value));
            }
            progress.succeed(running, status, &mut tokio_now);
            return Sequel::End(Ok(value));
        }
        result => result,
    };
    let keep = |error| adapter.keep(error, &mut verdict);
    let failure = Failure {
        result: result.map(|result| result.map_err(keep)),
        verdict,
        status,
    };
    let prepare = |failure: &mut _, is_deferred| {
        if is_deferred {
            adapter.shelve(failure);
        }
        (adapter.rewind(failure).then_some(())).ok_or(StopReason::NotRepeatable)
    };
    match progress.fail(running, failure, tokio_now(), prepare) {
        Sequel::End(Err(error)) => Sequel::End(adapter.unshelve().ok_or(error)),
        sequel => sequel,
    }
}

#[inline]
fn poll_some<F: Future>(future: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
    future
        .as_pin_mut()
        .map_or(Poll::Pending, |future| future.poll(cx))
}

/// Stands in for a wait that is over at once, so that other tasks get to run.
fn yield_now<T>(cx: &Context<'_>) -> Poll<T> {
    cx.waker().wake_by_ref();
    Poll::Pending
}
