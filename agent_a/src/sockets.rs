//! Keeps the attempts in flight within the descriptors that the process has, so that a shortage
//! here delays calls and is not taken for a failure of the backend.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// The right to use one socket. It is `None` only if the semaphore were closed, which it never is.
pub(crate) type Socket = Option<OwnedSemaphorePermit>;

#[derive(Debug)]
pub(crate) struct Sockets {
    free: Arc<Semaphore>,
    /// New calls line up here, and only the first joins the line for a socket. A retry, whose
    /// timeout is already running, so never waits behind a crowd of calls that have not begun.
    new_calls: Mutex<()>,
}

impl Sockets {
    pub(crate) fn new(count: usize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(count.max(1))),
            new_calls: Mutex::new(()),
        }
    }

    pub(crate) fn try_take(&self) -> Socket {
        self.free.clone().try_acquire_owned().ok()
    }

    pub(crate) async fn for_retry(&self) -> Socket {
        self.free.clone().acquire_owned().await.ok()
    }

    pub(crate) async fn for_new_call(&self) -> Socket {
        let _first_in_line = self.new_calls.lock().await;
        self.for_retry().await
    }
}
