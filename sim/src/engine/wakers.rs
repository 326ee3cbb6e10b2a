//! How a gate wakes a held call: through the same `Waker` that it would get from tokio.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

/// Who can be woken.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sleeper {
    /// The call in this slot, at a gate.
    Call(u32),
    /// The request with this id, at a shield.
    Visitor(u32),
}

/// One waker for each sleeper, made when it first has to wait.
#[derive(Debug, Default)]
pub(super) struct Wakers {
    by_slot: Vec<Option<Waker>>,
    woken: Arc<Woken>,
}

#[derive(Debug, Default)]
struct Woken {
    /// Spares the event loop a lock while nothing has been woken.
    any: AtomicBool,
    slots: Mutex<VecDeque<Sleeper>>,
}

impl Woken {
    fn slots(&self) -> MutexGuard<'_, VecDeque<Sleeper>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct SlotWaker {
    slot: Sleeper,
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
    pub(super) fn for_sleeper(&mut self, slot: Sleeper) -> &Waker {
        let index = match slot {
            Sleeper::Call(slot) => 2 * slot as usize,
            Sleeper::Visitor(id) => 2 * id as usize + 1,
        };
        if self.by_slot.len() <= index {
            self.by_slot.resize(index + 1, None);
        }
        let new = || {
            let woken = Arc::clone(&self.woken);
            Waker::from(Arc::new(SlotWaker { slot, woken }))
        };
        self.by_slot[index].get_or_insert_with(new)
    }

    /// Whoever was woken longest ago, and may have moved on since.
    #[inline]
    pub(super) fn next_woken(&self) -> Option<Sleeper> {
        if !self.woken.any.load(Relaxed) {
            return None;
        }
        let mut slots = self.woken.slots();
        self.woken.any.store(slots.len() > 1, Relaxed);
        slots.pop_front()
    }
}
