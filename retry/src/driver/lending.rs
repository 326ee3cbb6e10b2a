//! Retries an async closure, and lends `&mut` state to each attempt.
//!
//! The state is an argument and the closure is cloned for each attempt. `AsyncFnMut` would be
//! plainer, but the compiler cannot prove its futures `Send`, so they could not be spawned.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;

use super::retrying::Retrying;
use crate::call::CallOptions;
use crate::sync::lock;
use crate::{Error, Overrides, Policy, Verdict};

impl Policy {
    /// Like [`retry`](Self::retry), for work that needs `&mut` access to `state`, such as a
    /// connection. Only one attempt can have that at a time, so it is never hedged.
    ///
    /// An attempt that is cut off is dropped where it stands, so the state must bear that.
    ///
    /// ```
    /// # struct Connection;
    /// # impl Connection { async fn query(&mut self, _: &str) -> std::io::Result<u32> { Ok(1) } }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> std::io::Result<()> {
    /// # let mut connection = Connection;
    /// let policy = stormbreak::Policy::default();
    /// let rows = policy
    ///     .retry_mut(&mut connection, async |connection| connection.query("select 1").await)
    ///     .await
    ///     .map_err(stormbreak::Error::into_inner)?;
    /// # Ok(()) }
    /// ```
    #[allow(clippy::type_complexity)]
    pub fn retry_mut<'a, S: ?Sized, T, E, F>(
        &'a self,
        state: &'a mut S,
        operation: F,
    ) -> RetryMut<
        'a,
        S,
        F,
        impl Future<Output = Result<T, Error<E>>>,
        impl FnMut(&Result<T, E>) -> Verdict,
    >
    where
        F: AsyncFnOnce(&mut S) -> Result<T, E> + Clone,
    {
        let work = Work {
            policy: self,
            overrides: Overrides::new(),
            state,
            operation,
        };
        work.judged_by(|result| Verdict::of(result, |_| true))
    }
}

/// An async call that borrows `&mut` state, ready to be awaited. See [`Policy::retry_mut`].
#[must_use = "nothing runs until you `.await` it"]
pub struct RetryMut<'a, S: ?Sized, F, Fut, C> {
    work: Work<'a, S, F>,
    classify: C,
    /// Gives the future a name, which a box would do only by fixing whether it is `Send`.
    run: fn(Work<'a, S, F>, C) -> Fut,
}

#[allow(clippy::type_complexity)]
impl<'a, S: ?Sized, T, E, F, Fut, C> RetryMut<'a, S, F, Fut, C>
where
    F: AsyncFnOnce(&mut S) -> Result<T, E> + Clone,
{
    /// Retries only the errors for which `retryable` is true. Without this, every error is retried.
    pub fn when(
        self,
        mut retryable: impl FnMut(&E) -> bool,
    ) -> RetryMut<
        'a,
        S,
        F,
        impl Future<Output = Result<T, Error<E>>>,
        impl FnMut(&Result<T, E>) -> Verdict,
    > {
        self.classify(move |result| Verdict::of(result, &mut retryable))
    }

    /// Judges each result with `classify`. If retrying stops on an `Ok`, that value is returned.
    pub fn classify<D>(
        self,
        classify: D,
    ) -> RetryMut<'a, S, F, impl Future<Output = Result<T, Error<E>>>, D>
    where
        D: FnMut(&Result<T, E>) -> Verdict,
    {
        self.work.judged_by(classify)
    }

    /// Sets this call apart from the policy's limits. It still draws on the policy's budget.
    pub fn with(mut self, overrides: Overrides) -> Self {
        self.work.overrides = overrides;
        self
    }
}

impl<S: ?Sized, F, Fut: Future, C> IntoFuture for RetryMut<'_, S, F, Fut, C> {
    type Output = Fut::Output;
    type IntoFuture = Fut;

    fn into_future(self) -> Fut {
        (self.run)(self.work, self.classify)
    }
}

impl<S: ?Sized, F, Fut, C> fmt::Debug for RetryMut<'_, S, F, Fut, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMut")
            .field("policy", self.work.policy)
            .finish_non_exhaustive()
    }
}

struct Work<'a, S: ?Sized, F> {
    policy: &'a Policy,
    overrides: Overrides,
    state: &'a mut S,
    operation: F,
}

impl<'a, S: ?Sized, T, E, F> Work<'a, S, F>
where
    F: AsyncFnOnce(&mut S) -> Result<T, E> + Clone,
{
    fn judged_by<C: FnMut(&Result<T, E>) -> Verdict>(
        self,
        classify: C,
    ) -> RetryMut<'a, S, F, impl Future<Output = Result<T, Error<E>>>, C> {
        RetryMut {
            work: self,
            classify,
            run: Self::run,
        }
    }

    async fn run(self, mut classify: impl FnMut(&Result<T, E>) -> Verdict) -> Result<T, Error<E>> {
        let (home, operation) = (&Mutex::new(Some(self.state)), self.operation);
        let mut call = Retrying::new(self.policy, CallOptions::default());
        call.progress.apply(&self.overrides);
        call.progress.can_hedge = false;
        let mut call = pin!(call);
        poll_fn(move |cx| {
            let send = |_: &mut _, _| attempt(home, operation.clone());
            call.as_mut().poll(&mut classify, send, cx)
        })
        .await
    }
}

async fn attempt<S: ?Sized, R>(
    home: &Mutex<Option<&mut S>>,
    operation: impl AsyncFnOnce(&mut S) -> R,
) -> R {
    let state = lock(home).take();
    let mut loan = Loan { state, home };
    match &mut loan.state {
        Some(state) => operation(state).await,
        None => unreachable!("the attempt before has been dropped"),
    }
}

/// The state, which goes home when its attempt ends or is dropped.
struct Loan<'a, S> {
    state: Option<S>,
    home: &'a Mutex<Option<S>>,
}

impl<S> Drop for Loan<'_, S> {
    fn drop(&mut self) {
        *lock(self.home) = self.state.take();
    }
}
