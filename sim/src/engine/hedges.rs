//! The attempts that a call sends beside its lead.

use stormbreak::unstable::Time;
use stormbreak_measure::event::{Outcome, Sink};

use super::Simulation;
use super::calls::Handle;

impl<S: Sink> Simulation<S> {
    /// Sets a timer for the call's next hedge, unless its latest attempt is cut off by then.
    #[inline]
    pub(super) fn plan_hedge(&mut self, slot: u32, cutoff: Option<Time>) {
        let due = self.calls[slot].call.hedge_due();
        if let Some(due) = due.filter(|&due| cutoff.is_none_or(|cutoff| due < cutoff)) {
            self.timers.set(due.as_nanos(), self.calls.add_hedge(slot));
        }
    }

    /// Sends the hedge that `handle` was kept for, if the policy still wants it and grants it.
    #[cold]
    pub(super) fn ask_to_hedge(&mut self, handle: Handle) {
        let (slot, now) = (self.calls.slot_of(handle), Time::from_nanos(self.now));
        let call = &mut self.calls[slot].call;
        match call.hedge_due().and_then(|_| call.hedge(now)) {
            Some(attempt) => self.send(slot, handle, attempt),
            None => {
                self.calls.take_attempt(handle);
                self.plan_hedge(slot, None);
            }
        }
    }

    /// Lets go of all that the call in `slot` has in flight or has planned, and says of each
    /// attempt that it ended with `outcome`.
    #[cold]
    pub(super) fn drop_attempts(&mut self, slot: u32, outcome: Outcome) {
        let hop = self.calls[slot].hop;
        let hedges = std::mem::take(&mut self.calls[slot].hedges);
        for handle in [self.calls.lead(slot)].into_iter().chain(hedges) {
            if let Some(sent) = self.calls.take_attempt(handle) {
                let event = sent.ended(hop, self.now, outcome);
                self.sink.record(event);
                if outcome == Outcome::Cancelled {
                    self.steering.record(event);
                }
                self.abandon(handle, hop, sent.place, outcome);
            }
        }
    }
}
