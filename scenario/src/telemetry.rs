//! Feeds the controller's window from events, so that both engines fill it by one rule.

use std::time::Duration;

use stormbreak::StopReason;
use stormbreak::unstable::Time;
use stormbreak_dirb::{Outcome as Seen, Window};

use crate::event::{Event, Outcome, Sink};

impl Sink for Window {
    #[inline]
    fn record(&mut self, event: Event) {
        match event {
            Event::AttemptEnded {
                at,
                client,
                attempt,
                latency,
                outcome,
            } => {
                let seen = match outcome {
                    Outcome::Success => Seen::Success,
                    Outcome::Failure | Outcome::Unsent => Seen::Failed,
                    Outcome::Timeout => Seen::TimedOut,
                };
                let (at, latency) = (Time::from_nanos(at), Duration::from_nanos(latency));
                self.attempt(at, client as usize, attempt, latency, seen);
            }
            Event::CallEnded { end, stop, .. }
                if stop == Some(StopReason::BudgetExhausted.as_str()) =>
            {
                self.refusal(Time::from_nanos(end));
            }
            _ => {}
        }
    }
}
