//! Keeps the attempts in flight within the descriptors that the process has, so that a shortage
//! here delays calls and is not taken for a failure of the backend.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// The right to use one socket. It is `None` only if the semaphore were closed, which it never is.
pub(crate) type Socket = Option<OwnedSemaphorePermit>;

/// The sockets for calls to one service.
#[derive(Debug)]
pub(crate) struct Sockets {
    /// No other service can take these. Otherwise the calls to one layer could hold every socket
    /// while they wait for the layer below, which would then never get one.
    own: Arc<Semaphore>,
    shared: Arc<Semaphore>,
    /// New calls line up here, and only the first joins the line for a socket. A retry, whose
    /// timeout is already running, so never waits behind a crowd of calls that have not begun.
    new_calls: Mutex<()>,
}

impl Sockets {
    /// Divides `count` among `services`. Half are shared, and each service has at least one.
    pub(crate) fn divide(count: usize, services: usize) -> impl Iterator<Item = Self> {
        let own = (count / 2 / services.max(1)).max(1);
        let shared = Arc::new(Semaphore::new(count.saturating_sub(own * services)));
        (0..services).map(move |_| Self {
            own: Arc::new(Semaphore::new(own)),
            shared: shared.clone(),
            new_calls: Mutex::new(()),
        })
    }

    pub(crate) fn try_take(&self) -> Socket {
        let take = |free: &Arc<Semaphore>| free.clone().try_acquire_owned().ok();
        take(&self.own).or_else(|| take(&self.shared))
    }

    pub(crate) async fn for_retry(&self) -> Socket {
        tokio::select! {
            biased;
            socket = self.own.clone().acquire_owned() => socket.ok(),
            socket = self.shared.clone().acquire_owned() => socket.ok(),
        }
    }

    pub(crate) async fn for_new_call(&self) -> Socket {
        let _first_in_line = self.new_calls.lock().await;
        self.for_retry().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_layer_can_take_the_last_socket_of_another() {
        for (count, first_gets) in [(12, [8, 2, 2]), (1, [1, 1, 1])] {
            let layers: Vec<_> = Sockets::divide(count, 3).collect();
            let take_all = |layer: &Sockets| std::iter::from_fn(|| layer.try_take()).collect();
            let held: Vec<Vec<_>> = layers.iter().map(take_all).collect();
            assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), first_gets);
        }
    }
}
