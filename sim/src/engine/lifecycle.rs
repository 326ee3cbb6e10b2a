//! What happens to one call, from its start to its end. The library's `Call` makes every
//! decision; this file only carries them out.

use stormbreak::unstable::{Advice, Attempt, Call, CallOptions, Next, Step, Time};
use stormbreak::{Policy, StopReason, Verdict};
use stormbreak_measure::event::{Event, Outcome, Sink};
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Arrival, CallKey, Failure, Nanos, Refusal, bounds};

use super::Simulation;
use super::calls::{Caller, Handle, InFlight, Phase, Place, Reply, Sent};
use super::services::Job;
use super::wakers::Sleeper;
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
            hedges: Vec::new(),
            deferred_at: None,
        });
        if let Caller::Request(id) = caller
            && let Some(serving) = &self.requests[id as usize].serving
        {
            (self.calls[slot].call).on_behalf_of(serving.clone(), Time::from_nanos(self.now));
        }
        self.ask_to_send(slot);
    }

    /// Whatever a call waited for has come, unless it has moved on since.
    #[inline(always)]
    pub(super) fn wake(&mut self, handle: Handle) {
        if !self.calls.is_current(handle) {
            return;
        }
        let slot = self.calls.slot_of(handle);
        match self.calls.current_attempt(handle).map(|sent| sent.place) {
            None if handle.is_hedge() => self.ask_to_hedge(handle),
            None => self.ask_to_send(slot),
            Some(Place::Answering(reply)) => self.end_attempt(handle, Some(reply)),
            Some(place) => {
                self.abandon(handle, self.calls[slot].hop, place, Outcome::Timeout);
                self.end_attempt(handle, None);
            }
        }
    }

    /// Sends an answer that takes `delay` to arrive, and says whether it will be in time.
    pub(super) fn answer_later(&mut self, handle: Handle, reply: Reply, delay: Nanos) -> bool {
        let due = self.now.saturating_add(delay);
        let is_in_time = (self.calls.attempt(handle))
            .is_some_and(|sent| (sent.attempt.cutoff()).is_none_or(|it| due < it.as_nanos()));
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
        let InFlight {
            call, deferred_at, ..
        } = &mut self.calls[slot];
        match call.next(&mut || now, || self.wakers.for_sleeper(Sleeper::Call(slot))) {
            Step::Send(attempt) => {
                if let Some(since) = deferred_at.take() {
                    self.waited(slot, attempt.number() - 1, self.now - since);
                }
                let handle = self.calls.next_phase(slot);
                self.send(slot, handle, attempt);
            }
            Step::Hold { until } => {
                // Time must move on, or a hold that ends at once would be asked about for ever.
                let until = until.as_nanos().max(self.now + 1);
                self.wait(slot, Phase::Held, until);
            }
            Step::Stop(reason) => self.end_call(slot, Some(reason)),
        }
    }

    #[inline(always)]
    pub(super) fn send(&mut self, slot: u32, handle: Handle, attempt: Attempt<Policy>) {
        let (at, number, cutoff) = (self.now, attempt.number(), attempt.cutoff());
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
        let job = Job { caller, hop, key };
        self.sink.record(Event::Arrived {
            at,
            hop,
            attempt: number,
            queue_depth: self.queue_depth(service) as u32,
        });
        let place = match self.shields.guards(service) {
            true => Place::Line,
            false => self.enqueue(job, number),
        };
        self.calls.put_attempt(handle, Sent { attempt, at, place });
        self.plan_hedge(slot, cutoff);
        if let Place::Answering(reply) = place
            && self.turn_away(job, reply)
        {
            return;
        }
        if let Some(cutoff) = cutoff {
            self.timers.set_cutoff(cutoff.as_nanos(), at, handle);
        }
        if let Place::Line = place {
            self.visit(service, job, number, cutoff);
        }
    }

    /// Hands the request of an attempt with this `number` to its service's queue.
    #[inline(always)]
    pub(super) fn enqueue(&mut self, job: Job, number: u32) -> Place {
        let (service, now) = (self.topology.hops[job.hop as usize].to, self.now);
        match (self.services).change(service, |it| it.arrive(now, number > 1, job)) {
            Ok(ticket) => Place::Queue(ticket),
            Err((_, Refusal::QueueFull)) => Place::Answering(Reply::Failure(Advice::None)),
            Err((_, Refusal::RateLimited(_))) => Place::Answering(Reply::RateLimited),
        }
    }

    /// Answers a request that gets no worker, and says whether its caller hears so at this instant.
    pub(super) fn turn_away(&mut self, job: Job, reply: Reply) -> bool {
        let service = self.topology.hops[job.hop as usize].to;
        if self.services.all()[service].is_at_bound() {
            let name = self.topology.services[service].name.clone();
            self.halt(SimError::TooManyRequests(name));
        }
        let delay = self.services.delay(service, self.now);
        match delay {
            0 => self.turned_away.push_back(job.caller),
            _ => _ = self.answer_later(job.caller, reply, delay),
        }
        delay == 0
    }

    /// With no `reply`, the attempt has timed out.
    pub(super) fn end_attempt(&mut self, handle: Handle, reply: Option<Reply>) {
        let (now, slot) = (self.now, self.calls.slot_of(handle));
        let Some(sent) = self.calls.take_attempt(handle) else {
            return;
        };
        let InFlight {
            hop, ref hedges, ..
        } = self.calls[slot];
        let is_hedged = handle.is_hedge() || !hedges.is_empty();
        let (outcome, verdict) = match reply {
            None => (Outcome::Timeout, Verdict::timed_out()),
            Some(Reply::Success) => (Outcome::Success, Verdict::success()),
            Some(Reply::Failure(advice)) => (Outcome::Failure, advice.verdict()),
            Some(Reply::RateLimited) => {
                let service = &self.topology.services[self.topology.hops[hop as usize].to];
                let asked = service.spec.rate_limit.and_then(|limit| limit.retry_after);
                let (asked, throttled) = (asked.filter(|it| !it.is_zero()), Verdict::throttled());
                let verdict = asked.map_or(throttled, |wait| throttled.retry_after(wait));
                (Outcome::Failure, verdict)
            }
        };
        let failure = match reply {
            Some(Reply::Success) => None,
            Some(Reply::Failure(_)) => Some(Failure::Error),
            Some(Reply::RateLimited) => Some(Failure::RateLimit),
            None => Some(Failure::Timeout),
        };
        let foreign = failure.and_then(|it| Some(self.retry_on[hop as usize]?.verdict(it)));
        let verdict = foreign.unwrap_or(verdict);
        let event = sent.ended(hop, now, outcome);
        self.sink.record(event);
        self.steering.record(event);
        // As in the library's own loop, the losers give back what they hold before the winner does.
        if is_hedged && outcome == Outcome::Success {
            self.drop_attempts(slot, Outcome::Cancelled);
        }
        let call = &mut self.calls[slot].call;
        let next = call.finish(sent.attempt, verdict, &mut || Time::from_nanos(now));
        if is_hedged && next != Next::Pending {
            // Nothing is in flight, but a hedge may be planned.
            self.drop_attempts(slot, Outcome::Cancelled);
        }
        match next {
            Next::Pending if handle.is_hedge() => {}
            Next::Pending => _ = self.calls.next_phase(slot),
            Next::Done => self.end_call(slot, None),
            Next::Stop(reason) => self.end_call(slot, Some(reason)),
            Next::Retry { at } => self.back_off(slot, at.as_nanos()),
        }
    }

    /// All the rounds that a deferred call sits out are one wait, told if a retry ends it. That is
    /// what a live caller sees.
    #[inline]
    fn back_off(&mut self, slot: u32, until: Nanos) {
        let (in_flight, duration) = (&mut self.calls[slot], until.saturating_sub(self.now));
        if in_flight.call.is_deferred() {
            in_flight.deferred_at = Some(self.now);
        } else {
            let attempts = in_flight.call.attempts();
            self.waited(slot, attempts, duration);
        }
        match duration {
            0 => self.ask_to_send(slot),
            _ => self.wait(slot, Phase::Backoff, until),
        }
    }

    #[inline]
    fn waited(&mut self, slot: u32, attempt: u32, duration: Nanos) {
        self.sink.record(Event::Waited {
            hop: self.calls[slot].hop,
            duration,
            attempt,
        });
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
    pub(super) fn cancel_call(&mut self, slot: u32, caller: Caller, outcome: Outcome) {
        let Some(call) = self.calls.get(slot).filter(|call| call.caller == caller) else {
            return;
        };
        let (start, hop, attempts) = (call.start, call.hop, call.call.attempts());
        self.drop_attempts(slot, outcome);
        if outcome == Outcome::Cancelled {
            self.sink.record(Event::CallCancelled {
                start,
                end: self.now,
                hop,
                attempts,
            });
            self.calls.remove(slot);
        } else {
            self.remove_call(slot, false, None);
        }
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
