//! Retries an async closure that lends `&mut` state to each attempt.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;

use super::retrying::Retrying;
use crate::call::CallOptions;
use crate::sync::lock;
use crate::{Error, Overrides, Policy, Verdict};

impl Policy {
    /// Like [`retry`](Self::retry), for an async closure that borrows `&mut` state, such as a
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
    ///     .retry_mut(async || connection.query("select 1").await)
    ///     .await
    ///     .map_err(stormbreak::Error::into_inner)?;
    /// # Ok(()) }
    /// ```
    #[allow(clippy::type_complexity)]
    pub fn retry_mut<T, E, F>(
        &self,
        operation: F,
    ) -> RetryMut<'_, F, fn(&Result<T, E>) -> Verdict, impl Future<Output = Result<T, Error<E>>>>
    where
        F: AsyncFnMut() -> Result<T, E>,
    {
        let classify: fn(&Result<T, E>) -> Verdict = |result| Verdict::of(result, |_| true);
        prepare(self, Overrides::new(), operation, classify)
    }
}

/// An async call that borrows `&mut` state, ready to be awaited. See [`Policy::retry_mut`].
#[must_use = "nothing runs until you `.await` it"]
pub struct RetryMut<'a, F, C, Fut> {
    policy: &'a Policy,
    overrides: Overrides,
    operation: F,
    classify: C,
    /// Gives [`run`]'s future a name, which a box would do only by fixing whether it is `Send`.
    run: fn(&'a Policy, Overrides, F, C) -> Fut,
}

fn prepare<T, E, F, C>(
    policy: &Policy,
    overrides: Overrides,
    operation: F,
    classify: C,
) -> RetryMut<'_, F, C, impl Future<Output = Result<T, Error<E>>>>
where
    F: AsyncFnMut() -> Result<T, E>,
    C: FnMut(&Result<T, E>) -> Verdict,
{
    RetryMut {
        policy,
        overrides,
        operation,
        classify,
        run,
    }
}

#[allow(clippy::type_complexity)]
impl<'a, T, E, F, C, Fut> RetryMut<'a, F, C, Fut>
where
    F: AsyncFnMut() -> Result<T, E>,
{
    /// Retries only the errors for which `retryable` is true. Without this, every error is retried.
    pub fn when(
        self,
        mut retryable: impl FnMut(&E) -> bool,
    ) -> RetryMut<
        'a,
        F,
        impl FnMut(&Result<T, E>) -> Verdict,
        impl Future<Output = Result<T, Error<E>>>,
    > {
        self.classify(move |result| Verdict::of(result, &mut retryable))
    }

    /// Judges each result with `classify`. If retrying stops on an `Ok`, that value is returned.
    pub fn classify<D>(
        self,
        classify: D,
    ) -> RetryMut<'a, F, D, impl Future<Output = Result<T, Error<E>>>>
    where
        D: FnMut(&Result<T, E>) -> Verdict,
    {
        prepare(self.policy, self.overrides, self.operation, classify)
    }

    /// Sets this call apart from the policy's limits. It still draws on the policy's budget.
    pub fn with(mut self, overrides: Overrides) -> Self {
        self.overrides = overrides;
        self
    }
}

impl<F, C, Fut: Future> IntoFuture for RetryMut<'_, F, C, Fut> {
    type Output = Fut::Output;
    type IntoFuture = Fut;

    fn into_future(self) -> Fut {
        (self.run)(self.policy, self.overrides, self.operation, self.classify)
    }
}

async fn run<T, E, F, C>(
    policy: &Policy,
    overrides: Overrides,
    operation: F,
    mut classify: C,
) -> Result<T, Error<E>>
where
    F: AsyncFnMut() -> Result<T, E>,
    C: FnMut(&Result<T, E>) -> Verdict,
{
    let home = Mutex::new(Some(operation));
    let mut call = Retrying::new(policy, CallOptions::default());
    call.progress.apply(&overrides);
    call.progress.can_hedge = false;
    let mut call = pin!(call);
    let send = |_: &mut C, _| attempt(&home);
    poll_fn(|cx| call.as_mut().poll(&mut classify, send, cx)).await
}

async fn attempt<R>(home: &Mutex<Option<impl AsyncFnMut() -> R>>) -> R {
    let operation = lock(home).take();
    let mut loan = Loan { operation, home };
    match &mut loan.operation {
        Some(operation) => operation().await,
        None => unreachable!("the attempt before has been dropped"),
    }
}

/// The closure, which goes home when its attempt ends or is dropped.
struct Loan<'a, F> {
    operation: Option<F>,
    home: &'a Mutex<Option<F>>,
}

impl<F> Drop for Loan<'_, F> {
    fn drop(&mut self) {
        *lock(self.home) = self.operation.take();
    }
}

impl<F, C, Fut> fmt::Debug for RetryMut<'_, F, C, Fut> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMut")
            .field("policy", self.policy)
            .finish_non_exhaustive()
    }
}
