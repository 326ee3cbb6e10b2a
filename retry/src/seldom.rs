//! A part of a call that few calls have.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// An optional box that is dropped out of line. Otherwise the code that drops it makes its owner's
/// too long to inline, and every call pays for a chain of functions that find nothing to drop.
#[derive(Debug)]
pub(crate) struct Seldom<T>(ManuallyDrop<Option<Box<T>>>);

impl<T> Seldom<T> {
    pub(crate) const NONE: Self = Self(ManuallyDrop::new(None));

    #[cold]
    #[inline(never)]
    fn clear(&mut self) {
        *self.0 = None;
    }
}

impl<T> Deref for Seldom<T> {
    type Target = Option<Box<T>>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Seldom<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T> Drop for Seldom<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            self.clear();
        }
    }
}
