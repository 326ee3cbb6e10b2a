//! Takes each request through the shield, on tokio's clock.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::{Request, Response};
use pin_project_lite::pin_project;
use tokio::time::Sleep;
use tower_service::Service;

use super::Shield;
use super::wire::{self, Dialect};
use crate::driver::clock::{sleep_until, tokio_now};
use crate::guard::{Advice, Entry, Visit};
use crate::serving::{Serving, ambient};

/// The service that a [`Shield`] makes.
///
/// It is always ready. A request waits for the service below only once it has been let in, so that
/// the shield can see that wait.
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

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (incoming, dialect) = wire::read(&request, &self.shield.rules);
        let visit = Visit::new(Arc::clone(&self.shield.guard), incoming, tokio_now());
        ShieldFuture {
            caller: Caller(Some(visit)),
            shield: Arc::clone(&self.shield),
            dialect,
            timer: None,
            serving: None,
            unsent: Some((self.inner.clone(), request)),
            future: None,
        }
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
        shield: Arc<Shield>,
        dialect: Dialect,
        // Boxed, since few requests wait.
        timer: Option<Pin<Box<Sleep>>>,
        // From when it is let in.
        serving: Option<Serving>,
        unsent: Option<(S, Request<B>)>,
        #[pin]
        future: Option<S::Future>,
    }
}

/// A server drops a request's future when its caller has gone.
struct Caller(Option<Visit>);

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(visit) = self.0.take().filter(|_| !std::thread::panicking()) {
            visit.abandon(tokio_now());
        }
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
        let advised = |mut response: Response<R>, advice: Advice| {
            wire::advise(
                response.headers_mut(),
                advice,
                *this.dialect,
                &this.shield.rules,
            );
            response
        };
        if let (None, Some(visit)) = (&this.serving, &mut this.caller.0) {
            match visit.enter(tokio_now(), || cx.waker()) {
                Entry::Serve(serving) => (*this.serving, *this.timer) = (Some(serving), None),
                Entry::Refuse(advice) => {
                    this.caller.0 = None;
                    return Poll::Ready(Ok(advised(wire::refusal(*this.dialect), advice)));
                }
                Entry::Wait { until } => {
                    let timer = this.timer.insert(Box::pin(sleep_until(until)));
                    ready!(timer.as_mut().poll(cx));
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        }
        let result = ready!(ambient::within(this.serving, || {
            if let Some((service, _)) = this.unsent {
                ready!(service.poll_ready(cx))?;
            }
            if let Some((mut service, request)) = this.unsent.take() {
                this.future.set(Some(service.call(request)));
            }
            (this.future.as_mut().as_pin_mut()).map_or(Poll::Pending, |future| future.poll(cx))
        }));
        let failed = result.as_ref().map_or(true, wire::has_failed);
        let advice = (this.caller.0.take()).map(|visit| visit.finish(failed, tokio_now()));
        Poll::Ready(result.map(|response| advised(response, advice.unwrap_or_default())))
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for ShieldFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShieldFuture").finish_non_exhaustive()
    }
}
