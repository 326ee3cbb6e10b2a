//! Which request the code on this thread is serving, while that request's future is polled.

use std::cell::{Cell, RefCell};

use super::Serving;

thread_local! {
    /// Apart from `CURRENT`, whose destructor makes it slower for every other call to ask.
    static IS_SET: Cell<bool> = const { Cell::new(false) };
    static CURRENT: RefCell<Option<Serving>> = const { RefCell::new(None) };
}

#[inline]
pub(crate) fn current() -> Option<Serving> {
    IS_SET.get().then(|| CURRENT.with_borrow(Clone::clone))?
}

/// Runs `work` on behalf of `serving`, which is lent to the thread meanwhile.
#[cfg(feature = "tower-05")]
pub(crate) fn within<R>(serving: &mut Option<Serving>, work: impl FnOnce() -> R) -> R {
    /// Takes it back, even after a panic.
    struct Loan<'a>(&'a mut Option<Serving>);

    impl Loan<'_> {
        fn swap(&mut self) {
            IS_SET.set(self.0.is_some());
            CURRENT.with_borrow_mut(|current| std::mem::swap(current, self.0));
        }
    }

    impl Drop for Loan<'_> {
        fn drop(&mut self) {
            self.swap();
        }
    }

    let mut loan = Loan(serving);
    loan.swap();
    work()
}
