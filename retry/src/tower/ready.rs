//! One call's own handle to the service below.

use std::task::{Context, Poll, ready};

use tower_service::Service;

pub(super) struct Handle<S> {
    service: S,
    /// Whether `poll_ready` has been called since the last request, and may hold a reservation.
    reserved: bool,
    ready: bool,
}

impl<S: Clone> Handle<S> {
    /// Takes the service that the caller made ready, and leaves a clone, which is not.
    #[inline]
    pub(super) fn take_ready(service: &mut S) -> Self {
        let clone = service.clone();
        Self {
            service: std::mem::replace(service, clone),
            reserved: true,
            ready: true,
        }
    }

    /// Ready once the service can take one request.
    #[inline]
    pub(super) fn poll_ready<R>(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>>
    where
        S: Service<R>,
    {
        if !self.ready {
            self.reserved = true;
            ready!(self.service.poll_ready(cx))?;
            self.ready = true;
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    pub(super) fn call<R>(&mut self, request: R) -> S::Future
    where
        S: Service<R>,
    {
        (self.reserved, self.ready) = (false, false);
        self.service.call(request)
    }

    /// Dropping a service is the only way to give back what `poll_ready` reserved.
    pub(super) fn release(&mut self) {
        if self.reserved {
            self.service = self.service.clone();
            (self.reserved, self.ready) = (false, false);
        }
    }
}
