//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: permits are released while a panic unwinds, and must not panic again.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
