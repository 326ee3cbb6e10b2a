//! What every async adapter loops around: a call that is set up once its policy needs it to be.
//!
//! Most calls succeed at once, and under many policies the first attempt leaves nothing to keep
//! track of. Filling in a call's state would then cost more than all the rest.

use std::borrow::Borrow;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::clock::tokio_now;
use super::paced::Paced;
use super::progress::{Failure, Progress};
use crate::{Error, Overrides, Policy};

pin_project! {
    /// [`Paced`], made on demand.
    pub(crate) struct Lazy<P, E>
    where
        P: Borrow<Policy>,
    {
        policy: P,
        // Whether the first attempt went out before there was a `paced`.
        sent: bool,
        #[pin]
        paced: Option<Paced<P, E>>,
    }
}

impl<P: Borrow<Policy> + Clone, E> Lazy<P, E> {
    #[inline]
    pub(crate) fn new(policy: P) -> Self {
        Self {
            policy,
            sent: false,
            paced: None,
        }
    }

    #[inline]
    pub(crate) fn handle(&self) -> &P {
        &self.policy
    }

    pub(crate) fn apply(&mut self, overrides: &Overrides) {
        let paced = self
            .paced
            .get_or_insert_with(|| set_up(&self.policy, self.sent));
        paced.progress.apply(overrides);
    }

    #[cfg(feature = "__http")]
    #[inline]
    pub(crate) fn progress(self: Pin<&mut Self>) -> &mut Progress<P, E> {
        self.paced().progress_mut()
    }

    /// See [`Paced::poll_admit`].
    #[inline]
    pub(crate) fn poll_admit(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error<E>>> {
        let this = self.as_mut().project();
        let policy = P::borrow(this.policy);
        if this.paced.is_none() && policy.send_untracked(&mut tokio_now) {
            *this.sent = true;
            return Poll::Ready(Ok(()));
        }
        self.paced().poll_admit(cx)
    }

    /// See [`Paced::poll_cutoff`].
    #[inline]
    pub(crate) fn poll_cutoff(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let paced = self.project().paced.as_pin_mut();
        paced.map_or(Poll::Pending, |paced| paced.poll_cutoff(cx))
    }

    /// See [`Progress::succeed`].
    #[inline]
    pub(crate) fn succeed(self: Pin<&mut Self>, status: Option<u16>) {
        let this = self.project();
        match this.paced.as_pin_mut() {
            Some(paced) => paced.succeed(status),
            None => P::borrow(this.policy).untracked_succeeded(),
        }
    }

    /// See [`Paced::fail`].
    #[cold]
    pub(crate) fn fail<T>(
        self: Pin<&mut Self>,
        failure: Failure<T, E>,
        rewind: impl FnOnce() -> bool,
    ) -> Option<Result<T, Error<E>>> {
        self.paced().fail(failure, rewind)
    }

    #[inline]
    fn paced(self: Pin<&mut Self>) -> Pin<&mut Paced<P, E>> {
        let mut this = self.project();
        if this.paced.is_none() {
            this.paced.set(Some(set_up(this.policy, *this.sent)));
        }
        this.paced.as_pin_mut().expect("it was set just above")
    }
}

#[inline]
fn set_up<P: Borrow<Policy> + Clone, E>(policy: &P, sent: bool) -> Paced<P, E> {
    let mut paced = Paced::new(Progress::new(policy.clone()));
    if sent {
        paced.attempt = Some(paced.progress.call.adopt_untracked());
    }
    paced
}
