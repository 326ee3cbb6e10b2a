//! The calls in flight, in slots that are used again as calls end.

use std::ops::{Index, IndexMut};

use slab::Slab;
use stormbreak::Policy;
use stormbreak::unstable::{Advice, Attempt, Call};
use stormbreak_measure::event::{Event, Outcome};
use stormbreak_scenario::{CallKey, Nanos, Ticket};

/// Slots from this one on are those of hedges.
const FIRST_HEDGE: u32 = 1 << 31;

/// Names a call in one of its phases, or a hedge. A timer or an answer whose handle is stale is
/// ignored.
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
    fn slot(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Its key among the hedges, if it names one.
    #[inline]
    fn hedge(self) -> Option<usize> {
        (self.slot().checked_sub(FIRST_HEDGE)).map(|key| key as usize)
    }

    #[inline]
    pub(super) fn is_hedge(self) -> bool {
        self.hedge().is_some()
    }
}

/// What a call is waiting for.
#[derive(Debug)]
pub(super) enum Phase {
    /// The end of a backoff.
    Backoff,
    /// The gate, or the budget.
    Held,
    /// The answer to its lead: the attempt that it sent with no other in flight.
    Sent(Sent),
    /// Only its hedges, if it has any, since its lead has ended.
    Following,
}

/// An attempt in flight.
#[derive(Debug)]
pub(super) struct Sent {
    pub(super) attempt: Attempt<Policy>,
    pub(super) at: Nanos,
    pub(super) place: Place,
}

impl Sent {
    #[inline]
    pub(super) fn ended(&self, hop: u32, now: Nanos, outcome: Outcome) -> Event {
        Event::AttemptEnded {
            at: now,
            hop,
            attempt: self.attempt.number(),
            latency: now - self.at,
            outcome,
        }
    }
}

#[derive(Debug)]
struct Hedge {
    handle: Handle,
    /// The slot of its call.
    call: u32,
    /// `None` until it is due.
    sent: Option<Sent>,
}

/// Where an attempt has got to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// It waits at the shield.
    Line,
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
    Failure(Advice),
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
    /// The library bounds those in flight, and one more may be planned.
    pub(super) hedges: Vec<Handle>,
    /// When its retry was deferred, until that is sent.
    pub(super) deferred_at: Option<Nanos>,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    /// Not a slab, which would copy each call on its way in and out.
    slots: Vec<Option<InFlight>>,
    free: Vec<u32>,
    /// Apart from `slots`, so that checking a handle touches little memory.
    phase_numbers: Vec<u32>,
    /// Apart from `slots`, so that a call that does not hedge pays for none.
    hedges: Slab<Hedge>,
    hedges_planned: u32,
}

impl Calls {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// How many handles are current.
    #[inline]
    pub(super) fn handles(&self) -> usize {
        self.len() + self.hedges.len()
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

    /// The current handle of the call in `slot`, which is also that of its lead.
    #[inline]
    pub(super) fn lead(&self, slot: u32) -> Handle {
        Handle::new(slot, self.phase_numbers[slot as usize])
    }

    /// Keeps a handle for a hedge of the call in `slot`.
    #[cold]
    pub(super) fn add_hedge(&mut self, slot: u32) -> Handle {
        self.hedges_planned = self.hedges_planned.wrapping_add(1);
        let key = self.hedges.vacant_key() as u32;
        let handle = Handle::new(FIRST_HEDGE + key, self.hedges_planned);
        self.hedges.insert(Hedge {
            handle,
            call: slot,
            sent: None,
        });
        self[slot].hedges.push(handle);
        handle
    }

    #[inline]
    pub(super) fn is_current(&self, handle: Handle) -> bool {
        match self.phase_numbers.get(handle.slot() as usize) {
            Some(&number) => handle == Handle::new(handle.slot(), number),
            None => self.is_current_hedge(handle),
        }
    }

    #[cold]
    fn is_current_hedge(&self, handle: Handle) -> bool {
        (handle.hedge().and_then(|key| self.hedges.get(key))).is_some_and(|it| it.handle == handle)
    }

    /// The slot of the call that a current handle belongs to.
    #[inline]
    pub(super) fn slot_of(&self, handle: Handle) -> u32 {
        (handle.hedge()).map_or(handle.slot(), |key| self.hedges[key].call)
    }

    /// The attempt that `handle` names, if its call still waits for it.
    #[inline]
    pub(super) fn attempt(&mut self, handle: Handle) -> Option<&mut Sent> {
        if !self.is_current(handle) {
            return None;
        }
        self.current_attempt(handle)
    }

    /// The attempt that a current handle names, if any.
    #[inline(always)]
    pub(super) fn current_attempt(&mut self, handle: Handle) -> Option<&mut Sent> {
        match handle.hedge() {
            Some(key) => self.hedges[key].sent.as_mut(),
            None => match &mut self[handle.slot()].phase {
                Phase::Sent(sent) => Some(sent),
                _ => None,
            },
        }
    }

    #[inline(always)]
    pub(super) fn put_attempt(&mut self, handle: Handle, sent: Sent) {
        match handle.hedge() {
            Some(key) => self.hedges[key].sent = Some(sent),
            None => self[handle.slot()].phase = Phase::Sent(sent),
        }
    }

    /// Takes the attempt that a current handle names, if any. A hedge's handle is then stale, and a
    /// lead's is once its call has moved on.
    #[inline(always)]
    pub(super) fn take_attempt(&mut self, handle: Handle) -> Option<Sent> {
        if let Some(key) = handle.hedge() {
            return self.take_hedge(key);
        }
        match std::mem::replace(&mut self[handle.slot()].phase, Phase::Following) {
            Phase::Sent(sent) => Some(sent),
            _ => None,
        }
    }

    #[cold]
    fn take_hedge(&mut self, key: usize) -> Option<Sent> {
        let Hedge { handle, call, sent } = self.hedges.remove(key);
        self[call].hedges.retain(|&other| other != handle);
        sent
    }

    /// Notes where an attempt has got to, if its call still waits for it.
    #[inline]
    pub(super) fn move_attempt(&mut self, handle: Handle, to: Place) {
        if let Some(sent) = self.attempt(handle) {
            sent.place = to;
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
