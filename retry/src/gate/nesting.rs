//! Recognises a call that is made from inside an attempt through the same gate.
//!
//! The outer attempt keeps its slot until the inner call ends, so the inner call must not wait for
//! one. It goes through on the outer attempt's.

use std::cell::Cell;

use super::{Flight, SharedGate};

/// Gates remembered, innermost first. Only those that are holding calls take a place.
const DEPTH: usize = 4;

thread_local! {
    static GATES: Cell<[usize; DEPTH]> = const { Cell::new([0; DEPTH]) };
}

/// Marks this thread as running an attempt, until it is dropped. It must not live across an await.
pub(crate) struct Inside([usize; DEPTH]);

impl Inside {
    /// `None` if `flight` has nothing that an inner call could wait for.
    #[inline]
    pub(crate) fn attempt(gate: &SharedGate, flight: Option<&Flight>) -> Option<Self> {
        matches!(flight, Some(Flight::Watched(flight)) if flight.rationed).then(|| Self::of(gate))
    }

    #[cold]
    fn of(gate: &SharedGate) -> Self {
        let mut gates = GATES.get();
        gates.rotate_right(1);
        gates[0] = std::ptr::from_ref(gate).addr();
        Self(GATES.replace(gates))
    }

    pub(super) fn is(gate: &SharedGate) -> bool {
        GATES.get().contains(&std::ptr::from_ref(gate).addr())
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        GATES.set(self.0);
    }
}
