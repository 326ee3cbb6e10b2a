//! The calls in flight, in slots that are used again as calls end.

use std::ops::{Index, IndexMut};

use stormbreak::Policy;
use stormbreak::unstable::{Attempt, Call};
use stormbreak_scenario::{CallKey, Nanos, Ticket};

/// Names a call in one of its phases. A timer or an answer whose handle is stale is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Handle(pub(super) u64);

impl Handle {
    /// Stands for a request that no call waits for. It is never current.
    pub(super) const NOBODY: Self = Self(u64::MAX);

    #[inline]
    fn new(slot: u32, phase_number: u32) -> Self {
        Self(u64::from(slot) << 32 | u64::from(phase_number))
    }

    #[inline]
    pub(super) fn slot(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// What a call is waiting for.
#[derive(Debug)]
pub(super) enum Phase {
    /// The end of a backoff.
    Backoff,
    /// The gate.
    Held,
    /// The service's answer.
    Sent {
        attempt: Attempt<Policy>,
        at: Nanos,
        place: Place,
    },
}

/// Where an attempt has got to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// It waits for a worker, or has one.
    Queue(Ticket),
    /// It is this request, which waits for its own hops.
    Hops(u32),
    /// Its answer is on the way.
    Answering(Reply),
    /// Its answer will come too late.
    Nowhere,
}

/// What a service answers: 200, 503 or 429.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reply {
    Success,
    Failure,
    RateLimited,
}

/// Who waits for a call to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    Client,
    Request(u32),
}

#[derive(Debug)]
pub(super) struct InFlight {
    pub(super) call: Call<Policy>,
    pub(super) start: Nanos,
    pub(super) hop: u32,
    pub(super) key: CallKey,
    pub(super) caller: Caller,
    pub(super) phase: Phase,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    /// Not a slab, which would copy each call on its way in and out.
    slots: Vec<Option<InFlight>>,
    free: Vec<u32>,
    /// Apart from `slots`, so that checking a handle touches little memory.
    phase_numbers: Vec<u32>,
}

impl Calls {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// The slot that [`insert`](Self::insert) will use next.
    pub(super) fn next_slot(&self) -> u32 {
        (self.free.last().copied()).unwrap_or(self.slots.len() as u32)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, call: impl FnOnce() -> InFlight) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.phase_numbers.push(0);
            self.slots.len() as u32 - 1
        });
        self.slots[slot as usize].get_or_insert_with(call);
        slot
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: u32) {
        self.next_phase(slot);
        self.slots[slot as usize] = None;
        self.free.push(slot);
    }

    /// Makes every earlier handle of `slot` stale, and gives the new one.
    #[inline]
    pub(super) fn next_phase(&mut self, slot: u32) -> Handle {
        let number = &mut self.phase_numbers[slot as usize];
        *number = number.wrapping_add(1);
        Handle::new(slot, *number)
    }

    #[inline]
    pub(super) fn is_current(&self, handle: Handle) -> bool {
        let number = self.phase_numbers.get(handle.slot() as usize);
        number.is_some_and(|&number| handle == Handle::new(handle.slot(), number))
    }

    /// Notes where an attempt has got to, if its call still waits for it.
    #[inline]
    pub(super) fn move_attempt(&mut self, handle: Handle, to: Place) {
        if self.is_current(handle)
            && let Phase::Sent { place, .. } = &mut self[handle.slot()].phase
        {
            *place = to;
        }
    }

    #[inline]
    pub(super) fn get(&self, slot: u32) -> Option<&InFlight> {
        self.slots.get(slot as usize)?.as_ref()
    }

    pub(super) fn is_held(&self, slot: u32) -> bool {
        (self.get(slot)).is_some_and(|call| matches!(call.phase, Phase::Held))
    }
}

impl Index<u32> for Calls {
    type Output = InFlight;

    #[inline]
    fn index(&self, slot: u32) -> &InFlight {
        self.get(slot).expect("a call in flight")
    }
}

impl IndexMut<u32> for Calls {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut InFlight {
        (self.slots[slot as usize].as_mut()).expect("a call in flight")
    }
}
