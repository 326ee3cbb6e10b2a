//! All that a call needs only once it has failed, waited or been hedged, or if it serves a request.
//!
//! It is boxed then, since setting it up and moving it would take longer than a healthy call does.

use super::hedging::Rivals;
use super::retry::Deferral;
use crate::Verdict;
use crate::backoff::Waits;
use crate::budget::{Payment, Permit};
use crate::gate::{Route, Ticket};
use crate::policy::Shared;
use crate::seldom::Seldom;
use crate::serving::Serving;
use crate::time::Time;

#[derive(Debug)]
pub(super) struct Trouble {
    pub(super) waits: Waits,
    /// What its last round of attempts came to.
    pub(super) failure: Verdict,
    /// What the last retry cost, which a success refunds.
    pub(super) paid: Payment,
    /// Whether that retry has yet to be sent, so that the call's end refunds it.
    pub(super) is_unsent: bool,
    pub(super) permit: Permit,
    pub(super) ticket: Ticket,
    pub(super) rivals: Rivals,
    pub(super) deferral: Option<Deferral>,
    /// Rounds sat out so far, each in place of an attempt.
    pub(super) sat_out: u32,
    /// The end of the hold that it is in, or zero.
    pub(super) held_until: Time,
    /// The request that it is made for, until it has ended.
    pub(super) serving: Option<Serving>,
}

/// A call's [`Trouble`], and until it has one, what that would start from.
#[derive(Debug)]
pub(super) struct LazyTrouble {
    pub(super) made: Seldom<Trouble>,
    pub(super) seed: Option<u64>,
    pub(super) route: Route,
}

impl LazyTrouble {
    #[inline]
    pub(super) fn get(&self) -> Option<&Trouble> {
        self.made.as_deref()
    }

    pub(super) fn force(&mut self) -> &mut Trouble {
        self.made.get_or_insert_with(|| {
            Box::new(Trouble {
                waits: Waits::new(self.seed),
                failure: Verdict::success(),
                paid: Payment::Nothing,
                is_unsent: false,
                permit: Permit::default(),
                ticket: Ticket::on(self.route),
                rivals: Rivals::default(),
                deferral: None,
                sat_out: 0,
                held_until: Time::ZERO,
                serving: None,
            })
        })
    }
}

impl Trouble {
    /// Gives back all that was granted to an attempt that will not be sent.
    pub(super) fn release(&mut self, shared: &Shared) {
        self.refund(shared);
        self.leave_place(shared);
        self.deferral = None;
        if self.ticket.is_active() {
            shared.gate.abandon(&mut self.ticket);
        }
    }

    pub(super) fn refund(&mut self, shared: &Shared) {
        if std::mem::take(&mut self.is_unsent) {
            shared.budget.release(&mut self.permit);
            shared.budget.refund(std::mem::take(&mut self.paid));
            shared.gate.refund(&mut self.ticket);
        }
    }

    /// Stops waiting for the budget.
    pub(super) fn leave_place(&mut self, shared: &Shared) {
        if (self.deferral.as_mut()).is_some_and(|it| std::mem::take(&mut it.has_place)) {
            shared.budget.end_deferral();
        }
    }
}
