//! One call's own handle to the service below.

use std::task::{Context, Poll, ready};

use tower_service::Service;

pub(super) struct Handle<S> {
    service: S,
    state: Readiness,
}

#[derive(PartialEq)]
enum Readiness {
    /// Not asked since the last request, so it holds no reservation.
    Idle,
    Pending,
    Ready,
    Broken,
}

impl<S: Clone> Handle<S> {
    /// Takes the service that the caller made ready, and leaves a clone, which is not.
    #[inline]
    pub(super) fn take_ready(service: &mut S) -> Self {
        let clone = service.clone();
        Self {
            service: std::mem::replace(service, clone),
            state: Readiness::Ready,
        }
    }

    /// Ready once the service can take one request.
    #[inline]
    pub(super) fn poll_ready<R>(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>>
    where
        S: Service<R>,
    {
        if self.state != Readiness::Ready {
            self.state = Readiness::Pending;
            ready!(self.service.poll_ready(cx)).inspect_err(|_| self.state = Readiness::Broken)?;
            self.state = Readiness::Ready;
        }
        Poll::Ready(Ok(()))
    }

    /// Whether `poll_ready` has failed, after which a service must not be asked again.
    pub(super) fn is_broken(&self) -> bool {
        self.state == Readiness::Broken
    }

    #[inline]
    pub(super) fn call<R>(&mut self, request: R) -> S::Future
    where
        S: Service<R>,
    {
        self.state = Readiness::Idle;
        self.service.call(request)
    }

    /// Dropping a service is the only way to give back what `poll_ready` reserved.
    pub(super) fn release(&mut self) {
        if matches!(self.state, Readiness::Pending | Readiness::Ready) {
            self.service = self.service.clone();
            self.state = Readiness::Idle;
        }
    }
}
