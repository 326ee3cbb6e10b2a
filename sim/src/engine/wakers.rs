//! How a gate wakes a held call: through the same `Waker` that it would get from tokio.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

/// One waker for each slot, made when a call in that slot is first held.
#[derive(Debug, Default)]
pub(super) struct Wakers {
    by_slot: Vec<Option<Waker>>,
    woken: Arc<Woken>,
}

#[derive(Debug, Default)]
struct Woken {
    /// Spares the event loop a lock while nothing has been woken.
    any: AtomicBool,
    slots: Mutex<VecDeque<u32>>,
}

impl Woken {
    fn slots(&self) -> MutexGuard<'_, VecDeque<u32>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct SlotWaker {
    slot: u32,
    woken: Arc<Woken>,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        let mut slots = self.woken.slots();
        slots.push_back(self.slot);
        self.woken.any.store(true, Relaxed);
    }
}

impl Wakers {
    pub(super) fn for_slot(&mut self, slot: u32) -> &Waker {
        let index = slot as usize;
        if self.by_slot.len() <= index {
            self.by_slot.resize(index + 1, None);
        }
        let new = || {
            let woken = Arc::clone(&self.woken);
            Waker::from(Arc::new(SlotWaker { slot, woken }))
        };
        self.by_slot[index].get_or_insert_with(new)
    }

    /// The slot that was woken longest ago. Its call may have moved on since.
    #[inline]
    pub(super) fn next_woken(&self) -> Option<u32> {
        if !self.woken.any.load(Relaxed) {
            return None;
        }
        let mut slots = self.woken.slots();
        self.woken.any.store(slots.len() > 1, Relaxed);
        slots.pop_front()
    }
}
