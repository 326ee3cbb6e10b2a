//! Takes each request through the shield, on tokio's clock.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use http::{Request, Response};
use pin_project_lite::pin_project;
use tokio::time::Sleep;
use tower_service::Service;

use super::Shield;
use super::wire::{self, Dialect};
use crate::driver::clock::{sleep_until, tokio_now};
use crate::guard::{Advice, Ending, Entry, Visit};
use crate::serving::{Serving, ambient};
use crate::time::Time;

/// The service that a [`Shield`] makes.
///
/// It is always ready. A request waits for the service below only once it has been let in, so that
/// the shield can see that wait. Under `enforce(false)` it is ready when that service is.
#[derive(Clone, Debug)]
pub struct ShieldService<S> {
    pub(super) inner: S,
    pub(super) shield: Arc<Shield>,
}

impl<S, B, R> Service<Request<B>> for ShieldService<S>
where
    S: Service<Request<B>, Response = Response<R>> + Clone,
    R: Default,
{
    type Response = Response<R>;
    type Error = S::Error;
    type Future = ShieldFuture<S, B>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        match self.shield.rules.enforce {
            true => Poll::Ready(Ok(())),
            false => self.inner.poll_ready(cx),
        }
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let Shield { state, rules } = &*self.shield;
        state.arrived();
        let (incoming, dialect) = wire::read(&request, rules);
        if rules.enforce && !rules.trusts_headers {
            wire::remove_claims(request.headers_mut());
        }
        let now = tokio_now();
        let mut visit =
            Visit::new(Arc::clone(&state.guard), incoming, now).inside(ambient::current());
        // A request that has to wait asks again when it is polled, with a waker that works.
        let (mut serving, refusal) = match visit.enter(now, Waker::noop) {
            Entry::Serve(serving) => (Some(serving), None),
            Entry::Refuse(advice) => (None, Some(Delay::Refused(advice))),
            Entry::Wait { .. } => (None, None),
        };
        let mut caller = Caller {
            shield: Arc::clone(&self.shield),
            dialect,
            visit: Some(visit),
            is_in_handler: true,
        };
        let sent = match serving {
            Some(_) => ambient::within(&mut serving, || self.send_if_ready(request)),
            None => Err(Box::new(refusal.unwrap_or_else(|| self.unsent(request)))),
        };
        caller.is_in_handler = false;
        let (future, delay) = match sent {
            Ok(future) => (Some(future), None),
            Err(delay) => (None, Some(delay)),
        };
        ShieldFuture {
            caller,
            serving,
            delay,
            timer: None,
            future,
        }
    }
}

impl<S: Clone> ShieldService<S> {
    /// Nearly every request goes this way, which spares it a clone of the service.
    fn send_if_ready<B>(&mut self, request: Request<B>) -> Result<S::Future, Box<Delay<S, B>>>
    where
        S: Service<Request<B>>,
    {
        match self
            .inner
            .poll_ready(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(Ok(())) => Ok(self.inner.call(request)),
            Poll::Ready(Err(error)) => Err(Box::new(Delay::Broken(error))),
            Poll::Pending => Err(Box::new(self.unsent(request))),
        }
    }

    /// The request takes the service that has been polled, and with it any place in its queue.
    fn unsent<B>(&mut self, request: Request<B>) -> Delay<S, B>
    where
        S: Service<Request<B>>,
    {
        let fresh = self.inner.clone();
        Delay::Unsent(std::mem::replace(&mut self.inner, fresh), request)
    }
}

pin_project! {
    /// A request on its way through a [`ShieldService`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ShieldFuture<S, B>
    where
        S: Service<Request<B>>,
    {
        // Dropped first, while the handler's calls still count as running.
        caller: Caller,
        // From when it is let in.
        serving: Option<Serving>,
        // Boxed, since few requests wait.
        delay: Option<Box<Delay<S, B>>>,
        timer: Option<Pin<Box<Sleep>>>,
        #[pin]
        future: Option<S::Future>,
    }
}

/// Why a request has not been passed to the service below.
enum Delay<S: Service<Request<B>>, B> {
    Unsent(S, Request<B>),
    Refused(Advice),
    Broken(S::Error),
}

/// Whoever waits for the answer. A server drops a request's future when they have gone.
struct Caller {
    shield: Arc<Shield>,
    dialect: Dialect,
    /// Until it is answered.
    visit: Option<Visit>,
    /// Left set by a panic, which is no sign of an overload.
    is_in_handler: bool,
}

impl Caller {
    fn refuse<R: Default>(&mut self, advice: Advice, now: Time) -> Response<R> {
        self.visit = None;
        self.shield.state.changed(true, || now);
        let refusal = wire::refusal(self.dialect);
        wire::advised(refusal, advice, self.dialect, &self.shield.rules)
    }

    fn answer<R, E>(&mut self, result: Result<Response<R>, E>) -> Result<Response<R>, E> {
        let ending = result.as_ref().map_or(Ending::Failed, wire::ending);
        if ending == Ending::Succeeded && self.visit.as_mut().is_some_and(Visit::succeeds_unwatched)
        {
            self.visit = None;
            self.shield.state.changed(false, tokio_now);
            return result;
        }
        let (failed, now) = (ending == Ending::Failed, tokio_now());
        let advice = match self.visit.take() {
            Some(visit) if ending == Ending::Rejected => {
                visit.reject(now);
                Advice::None
            }
            visit => visit.map_or(Advice::None, |visit| visit.finish(failed, now)),
        };
        self.shield.state.changed(failed, || now);
        result.map(|response| match failed {
            true => wire::advised(response, advice, self.dialect, &self.shield.rules),
            false => response,
        })
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let Some(visit) = self.visit.take() else {
            return;
        };
        let now = tokio_now();
        match self.is_in_handler {
            true => drop(visit),
            false => visit.abandon(now),
        }
        self.shield.state.changed(true, || now);
    }
}

impl<S, B, R> Future for ShieldFuture<S, B>
where
    S: Service<Request<B>, Response = Response<R>>,
    R: Default,
{
    type Output = Result<Response<R>, S::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let (None, Some(visit), Some(delay)) =
            (&this.serving, &mut this.caller.visit, &mut *this.delay)
        {
            let now = tokio_now();
            let entry = match **delay {
                Delay::Refused(advice) => Entry::Refuse(advice),
                _ => visit.enter(now, || cx.waker()),
            };
            match entry {
                Entry::Serve(serving) => (*this.serving, *this.timer) = (Some(serving), None),
                Entry::Refuse(advice) => {
                    (*this.delay, *this.timer) = (None, None);
                    return Poll::Ready(Ok(this.caller.refuse(advice, now)));
                }
                Entry::Wait { until } => {
                    this.caller
                        .shield
                        .state
                        .changed(this.timer.is_none(), || now);
                    let timer = this.timer.insert(Box::pin(sleep_until(until)));
                    ready!(timer.as_mut().poll(cx));
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        }
        this.caller.is_in_handler = true;
        let polled = ambient::within(this.serving, || {
            if let Some(Delay::Unsent(service, _)) = this.delay.as_deref_mut() {
                ready!(service.poll_ready(cx))?;
            }
            match this.delay.take().map(|delay| *delay) {
                Some(Delay::Unsent(mut service, request)) => {
                    this.future.set(Some(service.call(request)));
                }
                Some(Delay::Broken(error)) => return Poll::Ready(Err(error)),
                Some(Delay::Refused(_)) | None => {}
            }
            (this.future.as_mut().as_pin_mut()).map_or(Poll::Pending, |future| future.poll(cx))
        });
        this.caller.is_in_handler = false;
        polled.map(|result| this.caller.answer(result))
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for ShieldFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShieldFuture").finish_non_exhaustive()
    }
}
