//! How an agent stops: it takes nothing new, finishes what it can, and cuts off the rest.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long work that was cut off has to log its end and answer its caller.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// A handle on one agent's running work. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    stopping: CancellationToken,
    cut_off: CancellationToken,
    tasks: TaskTracker,
}

impl Lifecycle {
    /// Runs `work` in a task that [`stop`](Self::stop) waits for.
    pub fn spawn<F>(&self, work: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.tasks.spawn(work)
    }

    /// Ends when the agent should take on nothing new.
    pub async fn stopping(&self) {
        self.stopping.child_token().cancelled().await;
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Ends when the grace period is over, and work should be given up at once.
    pub async fn cut_off(&self) {
        // A token of its own keeps each poll off a lock that every other task shares.
        self.cut_off.child_token().cancelled().await;
    }

    /// Stops the agent, giving what is in flight up to `grace` to finish.
    pub async fn stop(&self, grace: Duration) {
        self.stopping.cancel();
        self.tasks.close();
        let _ = timeout(grace, self.tasks.wait()).await;
        self.cut_off.cancel();
        let _ = timeout(LAST_WORDS, self.tasks.wait()).await;
    }
}
