//! [`IdleTimeout`] as a tower layer.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::Response;
use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use crate::http::IdleTimeout;
use crate::http::idle::IdleTimeoutBody;

impl<S> Layer<S> for IdleTimeout {
    type Service = IdleTimeoutService<S>;

    fn layer(&self, inner: S) -> IdleTimeoutService<S> {
        IdleTimeoutService { inner, idle: *self }
    }
}

/// The service that [`IdleTimeout`] makes as a layer.
#[derive(Clone, Debug)]
pub struct IdleTimeoutService<S> {
    inner: S,
    idle: IdleTimeout,
}

impl<S, R, B> Service<R> for IdleTimeoutService<S>
where
    S: Service<R, Response = Response<B>>,
{
    type Response = Response<IdleTimeoutBody<B>>;
    type Error = S::Error;
    type Future = IdleTimeoutFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: R) -> Self::Future {
        IdleTimeoutFuture {
            sending: self.inner.call(request),
            idle: self.idle,
        }
    }
}

pin_project! {
    /// A call through an [`IdleTimeoutService`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct IdleTimeoutFuture<F> {
        #[pin]
        sending: F,
        idle: IdleTimeout,
    }
}

impl<F, B, E> Future for IdleTimeoutFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
{
    type Output = Result<Response<IdleTimeoutBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let watch = |response: Response<B>| response.map(|body| this.idle.watch(body));
        this.sending.poll(cx).map_ok(watch)
    }
}

impl<F> fmt::Debug for IdleTimeoutFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdleTimeoutFuture").finish_non_exhaustive()
    }
}
