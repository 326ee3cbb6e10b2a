//! What happens to one call, from its start to its end. The library's `Call` makes every
//! decision; this file only carries them out.

use stormbreak::unstable::{Attempt, Call, CallOptions, Next, Step, Time};
use stormbreak::{Policy, StopReason, Verdict};
use stormbreak_measure::event::{Event, Outcome, Sink};
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Arrival, CallKey, Nanos, Refusal, bounds};

use super::Simulation;
use super::calls::{Caller, Handle, InFlight, Phase, Place, Reply};
use super::services::Job;
use crate::SimError;

impl<S: Sink> Simulation<S> {
    #[inline]
    pub(super) fn client_calls(&mut self, arrival: Arrival) {
        let (number, mut key) = (self.calls_started, CallKey::default());
        if number > 2 * bounds::CALLS as u64 {
            return self.halt(SimError::EndlessLoop);
        }
        self.calls_started += 1;
        if self.draws_hops {
            key = CallKey::of(self.seed, number);
            let hop = arrival.hop;
            self.sink.record(Event::Drew { hop, key });
        }
        let seed = Stream::Jitter.seed(self.seed, number);
        self.start_call(Caller::Client, arrival.hop, arrival.instance, key, seed);
    }

    #[inline(always)]
    pub(super) fn start_call(
        &mut self,
        caller: Caller,
        hop: u32,
        instance: u32,
        key: CallKey,
        seed: u64,
    ) {
        if self.calls.len() >= bounds::IN_FLIGHT {
            return self.halt(SimError::TooManyCalls);
        }
        let (policy, options) = self.policies.for_call(hop, instance);
        let seed = Some(seed);
        let slot = self.calls.insert(|| InFlight {
            call: Call::new(policy.clone(), CallOptions { seed, ..options }),
            start: self.now,
            hop,
            key,
            caller,
            phase: Phase::Backoff,
        });
        self.ask_to_send(slot);
    }

    /// Whatever a call waited for has come, unless it has moved on since.
    #[inline]
    pub(super) fn wake(&mut self, handle: Handle) {
        if !self.calls.is_current(handle) {
            return;
        }
        let call = &self.calls[handle.slot()];
        match call.phase {
            Phase::Backoff | Phase::Held => self.ask_to_send(handle.slot()),
            Phase::Sent {
                place: Place::Answering(reply),
                ..
            } => self.end_attempt(handle.slot(), Some(reply)),
            Phase::Sent { place, .. } => {
                self.abandon(call.hop, place);
                self.end_attempt(handle.slot(), None);
            }
        }
    }

    /// Sends an answer that takes `delay` to arrive, and says whether it will be in time.
    pub(super) fn answer_later(&mut self, handle: Handle, reply: Reply, delay: Nanos) -> bool {
        let due = self.now.saturating_add(delay);
        let is_in_time = self.calls.is_current(handle)
            && matches!(&self.calls[handle.slot()].phase, Phase::Sent { attempt, .. }
                if attempt.cutoff().is_none_or(|cutoff| due < cutoff.as_nanos()));
        if is_in_time {
            self.calls.move_attempt(handle, Place::Answering(reply));
            self.timers.set(due, handle);
        } else {
            self.calls.move_attempt(handle, Place::Nowhere);
        }
        is_in_time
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
        let InFlight {
            hop, key, caller, ..
        } = self.calls[slot];
        if caller != Caller::Client {
            self.inner_requests += 1;
            let earned = self.calls_started * bounds::RETRIED_REQUESTS_PER_CALL;
            if self.inner_requests > earned + bounds::IN_FLIGHT as u64 {
                return self.halt(SimError::RetriesMultiply);
            }
        }
        let (service, caller) = (self.topology.hops[hop as usize].to, handle);
        let (queue_depth, admitted) = self.services.change(service, |backend| {
            let job = Job { caller, hop, key };
            (backend.queue_depth(), backend.arrive(at, number > 1, job))
        });
        self.sink.record(Event::Arrived {
            at,
            hop,
            attempt: number,
            queue_depth: queue_depth as u32,
        });
        let place = match admitted {
            Ok(ticket) => Place::Queue(ticket),
            Err((_, Refusal::QueueFull)) => Place::Answering(Reply::Failure),
            Err((_, Refusal::RateLimited(_))) => Place::Answering(Reply::RateLimited),
        };
        self.calls[slot].phase = Phase::Sent { attempt, at, place };
        if let Place::Answering(reply) = place {
            if self.services.all()[service].is_at_bound() {
                let name = self.topology.services[service].name.clone();
                return self.halt(SimError::TooManyRequests(name));
            }
            match self.services.delay(service, at) {
                0 => return self.turned_away.push_back(handle),
                delay => drop(self.answer_later(handle, reply, delay)),
            }
        }
        if let Some(cutoff) = cutoff {
            self.timers.set_cutoff(cutoff.as_nanos(), at, handle);
        }
    }

    /// With no `reply`, the attempt has timed out.
    pub(super) fn end_attempt(&mut self, slot: u32, reply: Option<Reply>) {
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
        let (outcome, verdict) = match reply {
            None => (Outcome::Timeout, Verdict::timed_out()),
            Some(Reply::Success) => (Outcome::Success, Verdict::success()),
            Some(Reply::Failure) => (Outcome::Failure, Verdict::transient()),
            Some(Reply::RateLimited) => {
                let service = &self.topology.services[self.topology.hops[hop as usize].to];
                let asked = service.spec.rate_limit.and_then(|limit| limit.retry_after);
                let (asked, throttled) = (asked.filter(|it| !it.is_zero()), Verdict::throttled());
                let verdict = asked.map_or(throttled, |wait| throttled.retry_after(wait));
                (Outcome::Failure, verdict)
            }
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
            Next::Pending => {}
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

    #[inline(always)]
    fn wait(&mut self, slot: u32, phase: Phase, until: Nanos) {
        self.calls[slot].phase = phase;
        self.timers.set(until, self.calls.next_phase(slot));
    }

    #[inline(always)]
    fn end_call(&mut self, slot: u32, stop: Option<StopReason>) {
        let InFlight {
            start, hop, caller, ..
        } = self.calls[slot];
        let event = self.remove_call(slot, stop.is_none(), stop);
        self.steering.record(event);
        match caller {
            Caller::Client => self.arrivals.call_ended(hop, start, self.now),
            Caller::Request(id) => self.hop_ended(id, hop, stop.is_none()),
        }
    }

    /// Drops the call in `slot` if it is still `caller`'s, as dropping its future would.
    pub(super) fn cancel_call(&mut self, slot: u32, caller: Caller) {
        let Some(call) = self.calls.get(slot).filter(|call| call.caller == caller) else {
            return;
        };
        if let Phase::Sent { attempt, at, place } = &call.phase {
            self.sink.record(Event::AttemptEnded {
                at: self.now,
                hop: call.hop,
                attempt: attempt.number(),
                latency: self.now - at,
                outcome: Outcome::Timeout,
            });
            self.abandon(call.hop, *place);
        }
        self.remove_call(slot, false, None);
    }

    #[inline(always)]
    fn remove_call(&mut self, slot: u32, succeeded: bool, stop: Option<StopReason>) -> Event {
        let ended = &self.calls[slot];
        let event = Event::CallEnded {
            start: ended.start,
            end: self.now,
            hop: ended.hop,
            attempts: ended.call.attempts(),
            succeeded,
            stop,
        };
        self.sink.record(event);
        self.calls.remove(slot);
        event
    }

    #[cold]
    fn halt(&mut self, error: SimError) {
        self.halted.get_or_insert(error);
    }
}
