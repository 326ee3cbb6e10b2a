//! Counts the requests that are making hops, so that a run can end at a moment when none is.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Debug, Default)]
pub(crate) struct Busy(Mutex<Count>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Count {
    entered: u64,
    left: u64,
    is_over: bool,
}

/// One request's place in the count.
#[derive(Debug)]
pub(crate) struct Pass(Arc<Busy>);

impl Busy {
    fn count(&self) -> MutexGuard<'_, Count> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts one more, unless the run is over.
    pub(crate) fn enter(self: &Arc<Self>) -> Option<Pass> {
        let mut count = self.count();
        (!count.is_over).then(|| {
            count.entered += 1;
            Pass(self.clone())
        })
    }

    /// Ends the run, and says so, if none is counted and none `is_coming`. None can enter after it.
    pub(crate) fn try_end(&self, is_coming: impl FnOnce() -> bool) -> bool {
        let before = *self.count();
        if before.entered > before.left || is_coming() {
            return false;
        }
        // One that entered meanwhile may have left work where `is_coming` had already looked.
        let mut count = self.count();
        count.is_over |= *count == before;
        count.is_over
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.count().left += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_may_start_until_a_moment_with_none_running_or_coming() {
        let busy = Arc::new(Busy::default());
        let running = busy.enter();
        assert!(!busy.try_end(|| false));
        drop(running);
        assert!(!busy.try_end(|| true));
        let comes_and_goes = || busy.enter().is_none();
        assert!(!busy.try_end(comes_and_goes));
        assert!(busy.try_end(|| false));
        assert!(busy.enter().is_none());
    }
}
