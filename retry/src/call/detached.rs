//! A call that goes on in the body of its response, after its driver has returned that.

use std::borrow::Borrow;

use super::{Call, CallOptions};
use crate::Policy;
use crate::attempt::Attempt;
use crate::gate::Landed;
use crate::time::Time;

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// Gives back the slots of `attempt`, and moves what is left to judge into a call that owns its
    /// policy.
    pub(crate) fn detach(
        &mut self,
        attempt: &mut Attempt<P>,
        clock: &mut impl FnMut() -> Time,
    ) -> (Call<Policy>, Attempt<Policy>, Option<Landed>) {
        if self.lead_sent != Time::NEVER {
            self.race_won(attempt.number, clock());
        }
        if self.serving().is_some() {
            self.report_end(None, Some(clock()));
        }
        let policy = self.policy.borrow();
        policy.shared.budget.release(&mut attempt.permit);
        let landed = (attempt.flight.take()).map(|it| policy.shared.gate.land(it, clock()));
        let mut call = Call::new(policy.clone(), CallOptions::default());
        (call.limits, call.attempts) = (self.limits, self.attempts);
        std::mem::swap(&mut call.trouble, &mut self.trouble);
        let mut detached = Attempt::blank();
        (detached.number, detached.cutoff) = (attempt.number, attempt.cutoff);
        (call, detached, landed)
    }

    /// Readies a detached attempt to be [settled](Self::settle) at once.
    pub(crate) fn reattach(&self, attempt: &mut Attempt<P>, landed: Option<Landed>, now: Time) {
        if let Some(landed) = landed {
            attempt.flight = Some(self.policy.borrow().shared.gate.relaunch(landed, now));
            attempt.lender = Some(self.policy.clone());
        }
    }
}
