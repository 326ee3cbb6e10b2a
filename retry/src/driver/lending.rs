//! Lends `&mut` state to each attempt of an async closure.
//!
//! The closure gets a guard rather than a reference. `AsyncFnMut` would be plainer, but the compiler
//! cannot prove its futures `Send`, so they could not be spawned.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use super::future::AsyncRetry;
use crate::sync::lock;
use crate::{Policy, Verdict};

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
    ///     .retry_mut(&mut connection, async |mut connection| connection.query("select 1").await)
    ///     .await
    ///     .map_err(stormbreak::Error::into_inner)?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// If an attempt uses its [`Lent`] while you still keep that of an earlier one, say in its error.
    #[allow(clippy::type_complexity)]
    pub fn retry_mut<'s, S: ?Sized, T, E, F, Fut>(
        &self,
        state: &'s mut S,
        mut operation: F,
    ) -> AsyncRetry<
        '_,
        impl FnMut() -> Fut + use<'s, S, T, E, F, Fut>,
        Fut,
        E,
        impl FnMut(&Result<T, E>) -> Verdict + use<S, T, E, F, Fut>,
    >
    where
        F: FnMut(Lent<'s, S>) -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        let home = Arc::new(Mutex::new(Some(state)));
        let attempt = move || {
            let (state, home) = (lock(&home).take(), Arc::clone(&home));
            operation(Lent { state, home })
        };
        let call = self.retry(attempt).unhedged();
        call.classify(|result| Verdict::of(result, |_| true))
    }
}

/// The state of [`Policy::retry_mut`], for one attempt. It dereferences to the state.
pub struct Lent<'s, S: ?Sized> {
    state: Option<&'s mut S>,
    home: Arc<Mutex<Option<&'s mut S>>>,
}

const KEPT: &str = "an earlier attempt's `Lent` is still alive";

impl<S: ?Sized> Deref for Lent<'_, S> {
    type Target = S;

    fn deref(&self) -> &S {
        self.state.as_ref().expect(KEPT)
    }
}

impl<S: ?Sized> DerefMut for Lent<'_, S> {
    fn deref_mut(&mut self) -> &mut S {
        self.state.as_mut().expect(KEPT)
    }
}

impl<S: ?Sized> Drop for Lent<'_, S> {
    fn drop(&mut self) {
        if let Some(state) = self.state.take() {
            *lock(&self.home) = Some(state);
        }
    }
}

impl<S: ?Sized> fmt::Debug for Lent<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lent").finish_non_exhaustive()
    }
}
