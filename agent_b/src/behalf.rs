//! Makes a request's hops on its behalf, in another task and even after its caller has gone.

use std::fmt;

use futures_util::future::BoxFuture;
use stormbreak::shield::carry;
use tokio::sync::oneshot;

type Work = BoxFuture<'static, bool>;

/// `carry` must be called while the request is being served, which is before its hops are known.
pub(crate) struct Behalf {
    order: oneshot::Sender<Work>,
    done: Work,
}

impl Behalf {
    /// Call this behind a shield.
    pub(crate) fn of_this_request() -> Self {
        let (order, ordered) = oneshot::channel::<Work>();
        let done = Box::pin(carry(async move {
            match ordered.await {
                Ok(work) => work.await,
                Err(_) => false,
            }
        }));
        Self { order, done }
    }

    pub(crate) async fn run(self, work: Work) -> bool {
        self.order.send(work).is_ok() && self.done.await
    }
}

impl fmt::Debug for Behalf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Behalf").finish_non_exhaustive()
    }
}
