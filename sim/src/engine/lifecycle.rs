//! What happens to one call, from its start to its end. The library's `Call` makes every
//! decision; this file only carries them out.

use stormbreak::unstable::{Attempt, Call, CallOptions, Next, Step, Time};
use stormbreak::{Policy, StopReason, Verdict};
use stormbreak_measure::event::{Event, Outcome, Sink};
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Arrival, Nanos, bounds};

use super::Simulation;
use super::calls::{Handle, InFlight, Phase};
use crate::SimError;

impl<S: Sink> Simulation<S> {
    #[inline]
    pub(super) fn start_call(&mut self, arrival: Arrival) {
        if self.calls.len() >= bounds::IN_FLIGHT {
            return self.halt(SimError::TooManyCalls);
        }
        let options = CallOptions {
            seed: Some(Stream::Jitter.seed(self.seed, self.calls_started)),
            ..CallOptions::default()
        };
        self.calls_started += 1;
        let policy = self.policies.place_of(arrival.hop, arrival.instance);
        let slot = self.calls.insert(InFlight {
            call: Call::new(self.policies.all()[policy].clone(), options),
            start: self.now,
            hop: arrival.hop,
            phase: Phase::Backoff,
        });
        self.ask_to_send(slot);
    }

    #[inline]
    pub(super) fn timer_fired(&mut self, handle: Handle) {
        if !self.calls.is_current(handle) {
            return;
        }
        match self.calls[handle.slot()].phase {
            Phase::Backoff | Phase::Held => self.ask_to_send(handle.slot()),
            Phase::Sent { ticket, .. } => {
                if let Some(ticket) = ticket {
                    self.backend.abandon(self.now, ticket);
                }
                self.end_attempt(handle.slot(), Outcome::Timeout);
            }
        }
    }

    /// An answer whose caller has given up goes unheard.
    #[inline]
    pub(super) fn answered(&mut self, handle: Handle, outcome: Outcome) {
        if self.calls.is_current(handle) {
            self.end_attempt(handle.slot(), outcome);
        }
    }

    pub(super) fn ask_to_send(&mut self, slot: u32) {
        self.timers.sweep(&self.calls);
        let now = Time::from_nanos(self.now);
        let call = &mut self.calls[slot].call;
        match call.next(&mut || now, || self.wakers.for_slot(slot)) {
            Step::Send(attempt) => self.send(slot, attempt),
            Step::Hold { until } => {
                // Time must move on, or a hold that ends at once would be asked about for ever.
                let until = until.as_nanos().max(self.now + 1);
                self.wait(slot, Phase::Held, until);
            }
            Step::Stop(reason) => self.end_call(slot, Some(reason)),
        }
    }

    #[inline]
    fn send(&mut self, slot: u32, attempt: Attempt<Policy>) {
        let (at, handle) = (self.now, self.calls.next_phase(slot));
        let (number, cutoff) = (attempt.number(), attempt.cutoff());
        if number > bounds::ATTEMPTS {
            return self.halt(SimError::TooManyAttempts);
        }
        self.sink.record(Event::Arrived {
            at,
            hop: self.calls[slot].hop,
            attempt: number,
            queue_depth: self.backend.queue_depth() as u32,
        });
        let ticket = self.backend.arrive(at, number > 1, handle).ok();
        self.calls[slot].phase = Phase::Sent {
            attempt,
            at,
            ticket,
        };
        match (ticket, cutoff) {
            (Some(_), Some(cutoff)) => self.timers.set_cutoff(cutoff.as_nanos(), handle),
            (Some(_), None) => {}
            (None, _) if self.backend.is_at_bound() => self.halt(SimError::TooManyRequests),
            (None, _) => self.turned_away.push_back(handle),
        }
    }

    fn end_attempt(&mut self, slot: u32, outcome: Outcome) {
        let now = self.now;
        let in_flight = &mut self.calls[slot];
        let phase = std::mem::replace(&mut in_flight.phase, Phase::Backoff);
        let Phase::Sent {
            attempt: sent, at, ..
        } = phase
        else {
            return;
        };
        let (hop, attempt, latency) = (in_flight.hop, sent.number(), now - at);
        let verdict = match outcome {
            Outcome::Success => Verdict::success(),
            Outcome::Timeout => Verdict::timed_out(),
            Outcome::Failure | Outcome::Unsent => Verdict::transient(),
        };
        let next = in_flight
            .call
            .finish(sent, verdict, &mut || Time::from_nanos(now));
        let event = Event::AttemptEnded {
            at: now,
            hop,
            attempt,
            latency,
            outcome,
        };
        self.sink.record(event);
        self.steering.record(event);
        match next {
            Next::Done => self.end_call(slot, None),
            Next::Stop(reason) => self.end_call(slot, Some(reason)),
            Next::Retry { at } => {
                let duration = at.as_nanos().saturating_sub(now);
                self.sink.record(Event::Waited {
                    hop,
                    duration,
                    attempt,
                });
                match duration {
                    0 => self.ask_to_send(slot),
                    _ => self.wait(slot, Phase::Backoff, at.as_nanos()),
                }
            }
        }
    }

    #[inline]
    fn wait(&mut self, slot: u32, phase: Phase, until: Nanos) {
        self.calls[slot].phase = phase;
        self.timers.set(until, self.calls.next_phase(slot));
    }

    fn end_call(&mut self, slot: u32, stop: Option<StopReason>) {
        let ended = &self.calls[slot];
        let event = Event::CallEnded {
            start: ended.start,
            end: self.now,
            hop: ended.hop,
            attempts: ended.call.attempts(),
            succeeded: stop.is_none(),
            stop,
        };
        self.sink.record(event);
        self.steering.record(event);
        self.calls.remove(slot);
    }

    #[cold]
    fn halt(&mut self, error: SimError) {
        self.halted = Some(error);
    }
}
