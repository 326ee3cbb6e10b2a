//! Counts the requests that are making hops, so that a run can end at a moment when none is.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

/// The bit of the count that says that the run is to end.
const ENDING: usize = 1 << (usize::BITS - 1);

#[derive(Debug, Default)]
pub(crate) struct Busy {
    count: AtomicUsize,
    over: Notify,
}

/// One request's place in the count. Dropping it can wake a task, so hold no lock then.
#[derive(Debug)]
pub(crate) struct Pass(Arc<Busy>);

impl Busy {
    /// Counts one more, unless the run is over.
    pub(crate) fn enter(self: &Arc<Self>) -> Option<Pass> {
        let add = |count| (count != ENDING).then(|| count + 1);
        let entered = (self.count).try_update(Ordering::SeqCst, Ordering::SeqCst, add);
        entered.ok().map(|_| Pass(self.clone()))
    }

    /// Waits for the first moment at which none is counted. None can enter after it.
    pub(crate) async fn end(&self) {
        let over = pin!(self.over.notified());
        if self.count.fetch_or(ENDING, Ordering::SeqCst) & !ENDING > 0 {
            over.await;
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if self.0.count.fetch_sub(1, Ordering::SeqCst) == ENDING + 1 {
            self.0.over.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn work_may_start_until_the_first_idle_moment_and_not_after() {
        let busy = Arc::new(Busy::default());
        let first = busy.enter();
        let mut end = pin!(busy.end());
        assert!(end.as_mut().now_or_never().is_none());
        let second = busy.enter().unwrap();
        drop(first);
        assert!(end.as_mut().now_or_never().is_none());
        drop(second);
        assert!(busy.enter().is_none());
        assert!(end.now_or_never().is_some());
    }
}
