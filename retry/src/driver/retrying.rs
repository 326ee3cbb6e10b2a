//! The async retry loop, on tokio's clock. Its callers supply only the sending and the judging.
//!
//! What a healthy call runs is inlined into one straight path, and all else is kept out of line.

use std::borrow::Borrow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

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
use crate::observe::Status;
use crate::seldom::Seldom;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Error, Policy, StopReason, Verdict};

pin_project! {
    /// A call whose attempts are futures of the type `F`. Dropping it cancels the call.
    pub(crate) struct Retrying<P, F, E>
    where
        P: Borrow<Policy>,
    {
        pub(crate) progress: Progress<P, E>,
        // The attempt in flight, or the first of several. Its future is made once the adapter is
        // ready, and its timer once it has to wait, so one that ends at once pays for none.
        lead: Option<Running<P>>,
        #[pin]
        future: Option<F>,
        #[pin]
        timer: Option<Sleep>,
        race: Seldom<Race<P, F>>,
        state: State,
    }
}

/// Far apart, or the loop's tests of them become a jump table, which is slower.
#[derive(PartialEq)]
enum State {
    /// Asking for a lead. While the call is held, the timer says when to ask again.
    Asking = 0,
    Leading = 32,
    /// The lead has failed, and a hedge is still in flight.
    Following = 64,
    /// Waiting for the timer.
    BackingOff = 128,
}

/// How a call ended, or `None` if it is to be polled again at once.
type Advance<T, E> = Poll<Option<Result<T, Error<E>>>>;

impl<P: Borrow<Policy> + Clone, F, E> Retrying<P, F, E> {
    #[inline]
    pub(crate) fn new(policy: P, options: CallOptions) -> Self {
        Self {
            progress: Progress::new(policy, options),
            lead: None,
            future: None,
            timer: None,
            race: Seldom::NONE,
            state: State::Asking,
        }
    }

    #[cfg(feature = "tower-05")]
    #[inline]
    pub(crate) fn progress(self: Pin<&mut Self>) -> &mut Progress<P, E> {
        self.project().progress
    }

    /// `send` starts an attempt. It is not a method of the adapter, so that its future need not
    /// have a name.
    #[inline]
    pub(crate) fn poll<A, T, X>(
        mut self: Pin<&mut Self>,
        adapter: &mut A,
        mut send: impl FnMut(&mut A, Sending) -> F,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, Error<E>>>
    where
        A: Adapter<P, T, X, Error = E>,
        F: Future<Output = Result<T, X>>,
    {
        // Each turn ends an attempt, and the core bounds those.
        loop {
            let advance = 'turn: {
                let mut this = self.as_mut().project();
                let lead = this.lead.get_or_insert_with(Running::blank);
                if *this.state != State::Leading {
                    if *this.state == State::Following {
                        break 'turn self.as_mut().poll_race(adapter, &mut send, cx);
                    }
                    if *this.state == State::BackingOff {
                        ready!(poll_some(this.timer.as_mut(), cx));
                        *this.state = State::Asking;
                    }
                    match this.progress.start(lead, &mut tokio_now, || cx.waker()) {
                        Step::Send(()) => *this.state = State::Leading,
                        Step::Hold { until } => return self.hold(adapter, until, cx),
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
                }

                let future = &mut this.future;
                let polled = this.progress.call.within(lead, || {
                    if future.is_none() {
                        ready!(adapter.poll_ready(cx))?;
                        future.set(Some(send(
                            adapter,
                            Sending::of(&this.progress.call, lead, false),
                        )));
                    }
                    poll_some(future.as_mut(), cx)
                });
                let mut result = match polled {
                    Poll::Ready(Err(error)) if future.is_some() && adapter.resend(&error) => {
                        future.set(None);
                        break 'turn Poll::Ready(None);
                    }
                    Poll::Ready(result) => Some(result),
                    Poll::Pending => {
                        let cutoff = lead.attempt.cutoff;
                        let hedge = this.progress.call.hedge_due();
                        let hedge = hedge.filter(|&at| at < cutoff && this.race.is_none());
                        if this.timer.is_none() {
                            this.timer.set(alarm(hedge.unwrap_or(cutoff)));
                        }
                        match poll_some(this.timer.as_mut(), cx) {
                            Poll::Pending if this.race.is_none() => return Poll::Pending,
                            Poll::Pending => {
                                break 'turn self.as_mut().poll_race(adapter, &mut send, cx);
                            }
                            Poll::Ready(()) if hedge.is_some() => {
                                self.as_mut().start_race(cutoff);
                                break 'turn Poll::Ready(None);
                            }
                            Poll::Ready(()) => None,
                        }
                    }
                };
                future.set(None);

                if this.race.is_none()
                    && adapter.takes_any_value(this.progress.call.handle())
                    && let Some(Ok(value)) = result
                {
                    succeed(this.progress, adapter, lead, &value, Status::default());
                    *this.state = State::Asking;
                    return Poll::Ready(Ok(value));
                }
                let (verdict, status) = adapter.judge(this.progress.call.handle(), &mut result);
                match result {
                    Some(Ok(value)) if verdict.is_success() && this.race.is_none() => {
                        succeed(this.progress, adapter, lead, &value, status);
                        *this.state = State::Asking;
                        return Poll::Ready(Ok(value));
                    }
                    result => {
                        let verdict =
                            rebuilt(verdict.outcome, verdict.retry_after, verdict.repeatable);
                        (self.as_mut()).conclude(adapter, None, result, verdict, status, cx)
                    }
                }
            };
            if let Some(ended) = ready!(advance) {
                return Poll::Ready(ended);
            }
        }
    }

    #[cold]
    fn hold<A: Adapter<P, T, X>, T, X, R>(
        self: Pin<&mut Self>,
        adapter: &mut A,
        until: Time,
        cx: &mut Context<'_>,
    ) -> Poll<R> {
        let mut timer = self.project().timer;
        adapter.release();
        timer.set(Some(sleep_until(until)));
        ready!(poll_some(timer, cx));
        yield_now(cx)
    }

    /// The race takes over the timing of hedges, which leaves the timer to the lead's `cutoff`.
    #[cold]
    fn start_race(self: Pin<&mut Self>, cutoff: Time) {
        let mut this = self.project();
        **this.race = Some(Box::new(Race::new()));
        this.timer.set(alarm(cutoff));
    }

    /// Sends the hedges that fall due, until one of them ends.
    #[cold]
    fn poll_race<A, T, X>(
        mut self: Pin<&mut Self>,
        adapter: &mut A,
        send: &mut impl FnMut(&mut A, Sending) -> F,
        cx: &mut Context<'_>,
    ) -> Advance<T, E>
    where
        A: Adapter<P, T, X, Error = E>,
        F: Future<Output = Result<T, X>>,
    {
        let this = self.as_mut().project();
        let (call, Some(race)) = (&mut this.progress.call, &mut **this.race) else {
            // The call has ended, and is polled again.
            return Poll::Pending;
        };
        // A service that is not ready is short of room, which a hedge would not help.
        let lead_waits = *this.state == State::Leading && this.future.is_none();
        // Each turn sends a hedge, of which there are few, or leaves none due for now.
        let (hedge, mut result) = loop {
            if let Turn::Ended(hedge, result) = ready!(race.poll(call, cx)) {
                break (hedge, result);
            }
            let can_send = !lead_waits
                && this.progress.can_hedge
                && adapter.can_hedge()
                && matches!(adapter.poll_ready(cx), Poll::Ready(Ok(())));
            if !can_send {
                call.put_hedge_off(tokio_now());
            }
            let is_sent = can_send && race.hedge(call, |hedge| send(adapter, hedge));
            if !is_sent && !lead_waits {
                adapter.release();
            }
        };
        let (verdict, status) = adapter.judge(call.handle(), &mut result);
        self.conclude(adapter, Some(hedge), result, verdict, status, cx)
    }

    /// Acts on the end of `hedge`, or else of the lead. One with no `result` was cut off.
    #[cold]
    fn conclude<A: Adapter<P, T, X, Error = E>, T, X>(
        self: Pin<&mut Self>,
        adapter: &mut A,
        hedge: Option<Running<P>>,
        result: Option<Result<T, X>>,
        mut verdict: Verdict,
        status: Status,
        cx: &Context<'_>,
    ) -> Advance<T, E> {
        let mut this = self.project();
        let mut take_lead = || {
            let was_leading = std::mem::replace(this.state, State::Following) == State::Leading;
            this.lead.take().filter(|_| was_leading)
        };
        let Some(mut ended) = hedge.or_else(&mut take_lead) else {
            return Poll::Ready(None);
        };
        if verdict.outcome == Outcome::Permanent
            && adapter.may_be_echo(status)
            && this.progress.call.disregard_one()
        {
            this.progress.call.cancelled(&ended);
            return Poll::Ready(None);
        }
        if !this.progress.call.races_on(verdict) {
            this.future.set(None);
            if let Some(lead) = take_lead() {
                this.progress.call.cancelled(&lead);
            }
            if let Some(race) = this.race.take() {
                race.cancel(&this.progress.call);
            }
        }
        let result = match result {
            Some(Ok(value)) if verdict.is_success() => {
                succeed(this.progress, adapter, &mut ended, &value, status);
                return Poll::Ready(Some(Ok(value)));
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
        let now = tokio_now();
        let until = match this.progress.fail(&mut ended, failure, now, prepare) {
            Sequel::End(result) => {
                return Poll::Ready(Some(
                    result.or_else(|error| adapter.unshelve().ok_or(error)),
                ));
            }
            Sequel::OthersInFlight => return Poll::Ready(None),
            Sequel::RetryAt(until) => until,
        };
        (**this.race, *this.state) = (None, State::Asking);
        adapter.release();
        if until <= now {
            return yield_now(cx);
        }
        *this.state = State::BackingOff;
        this.timer.set(Some(sleep_until(until)));
        Poll::Ready(None)
    }
}

#[inline(always)]
#[cfg_attr(not(feature = "tonic-014"), allow(unused_variables))]
fn succeed<P: Borrow<Policy> + Clone, A: Adapter<P, T, X>, T, X>(
    progress: &mut Progress<P, A::Error>,
    adapter: &mut A,
    winner: &mut Running<P>,
    value: &T,
    status: Status,
) {
    #[cfg(feature = "tonic-014")]
    if let Some(late) = adapter.late_verdict(value) {
        *late = Some(LateVerdict::of(&mut progress.call, winner, status));
        return;
    }
    progress.succeed(winner, status, &mut tokio_now);
}

/// If the cold path took a verdict whole, a success too would copy its padding, which stalls the
/// processor for a tenth of the call.
#[cold]
#[inline(never)]
fn rebuilt(outcome: Outcome, retry_after: Option<Duration>, repeatable: bool) -> Verdict {
    Verdict {
        outcome,
        retry_after,
        repeatable,
    }
}

#[inline]
fn alarm(at: Time) -> Option<Sleep> {
    (at != Time::NEVER).then(|| sleep_until(at))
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
