//! Puts off setting a call up until the policy needs to know about it.
//!
//! Most calls succeed at once, and under many policies the first attempt leaves nothing to keep
//! track of. Filling in a call's state would then cost more than all the rest.

use std::borrow::Borrow;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::clock::tokio_now;
use super::paced::Paced;
use super::progress::{Ended, Progress};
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

    /// See [`Paced::poll_admit`].
    #[inline]
    pub(crate) fn poll_admit(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error<E>>> {
        let this = self.as_mut().project();
        let policy = P::borrow(this.policy);
        if this.paced.is_none()
            && policy.shared.observers.is_empty()
            && policy.send_untracked(&mut tokio_now)
        {
            *this.sent = true;
            return Poll::Ready(Ok(()));
        }
        self.with_paced(|paced| paced.poll_admit(cx))
    }

    /// See [`Paced::or_cutoff`].
    #[inline]
    pub(crate) fn or_cutoff<R>(
        self: Pin<&mut Self>,
        attempt: Poll<R>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<R>> {
        match self.project().paced.as_pin_mut() {
            Some(paced) => paced.or_cutoff(attempt, cx),
            None => attempt.map(Some),
        }
    }

    /// See [`Paced::settle`].
    #[inline]
    pub(crate) fn settle<T>(
        self: Pin<&mut Self>,
        ended: Ended<T, E>,
    ) -> Option<Result<T, Error<E>>> {
        match ended.result {
            Some(Ok(value)) if ended.verdict.is_success() && self.paced.is_none() => {
                self.policy.borrow().untracked_succeeded();
                Some(Ok(value))
            }
            _ => self.with_paced(|paced| paced.settle(ended, || true)),
        }
    }

    #[inline(never)]
    fn with_paced<R>(self: Pin<&mut Self>, step: impl FnOnce(Pin<&mut Paced<P, E>>) -> R) -> R {
        let mut this = self.project();
        loop {
            match this.paced.as_mut().as_pin_mut() {
                Some(paced) => return step(paced),
                None => this.paced.set(Some(set_up(this.policy, *this.sent))),
            }
        }
    }
}

#[inline]
fn set_up<P: Borrow<Policy> + Clone, E>(policy: &P, sent: bool) -> Paced<P, E> {
    let mut paced = Paced::new(Progress::new(policy.clone()));
    if sent {
        paced.progress.call.adopt_untracked();
    }
    paced
}
