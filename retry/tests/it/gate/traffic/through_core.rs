//! Runs traffic through the core in virtual time, which is cheap and shows every hold.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use stormbreak::unstable::{self, Attempt, Call, Next, Step, Time};
use stormbreak::{Mode, Policy, StopReason, Verdict};

use super::{Answer, Host, Planned, Traffic, in_mode, seconds};
use crate::secs;

/// A gate that asks for more turns than this for each call is spinning.
const TURNS_PER_CALL: usize = 1000;

/// What the gate did in a run, and what it had to go on.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    pub(crate) holds: Vec<Hold>,
    /// When each attempt failed.
    pub(crate) failures: Vec<f64>,
    /// The longest that an attempt took.
    pub(crate) slowest: f64,
    pub(crate) calls: usize,
    /// When each was sent.
    pub(crate) attempts: Vec<f64>,
}

/// A time for which the gate held a call. A refusal is a hold of no length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hold {
    pub(crate) flow: usize,
    pub(crate) from: f64,
    pub(crate) to: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Update(usize),
    Start(usize),
    /// A timer, which counts only if it is still the one that the call waits for.
    Due(usize),
    Cancel(usize),
}

struct Running {
    call: Call<Policy>,
    waker: Waker,
    due: Time,
    held_since: Option<f64>,
    /// With the verdict that it will get, and when it was sent.
    attempt: Option<(Attempt<Policy>, Verdict, f64)>,
}

struct Alarm(usize, Arc<Mutex<Vec<usize>>>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.1.lock().unwrap().push(self.0);
    }
}

struct Engine<'a> {
    traffic: &'a Traffic,
    policy: Policy,
    host: Host,
    plan: Vec<Planned>,
    running: Vec<Option<Box<Running>>>,
    events: BinaryHeap<Reverse<(Time, Event)>>,
    woken: Arc<Mutex<Vec<usize>>>,
    now: Time,
    trace: Trace,
}

impl Traffic {
    pub(crate) fn through_core(&self, mode: Mode) -> Trace {
        let plan = self.plan();
        let mut engine = Engine {
            traffic: self,
            policy: in_mode(&self.settings, mode).build().unwrap(),
            host: Host::new(self.workers),
            running: plan.iter().map(|_| None).collect(),
            plan,
            events: BinaryHeap::new(),
            woken: Arc::default(),
            now: Time::ZERO,
            trace: Trace::default(),
        };
        for (index, (at, _)) in self.updates.iter().enumerate() {
            engine.schedule(Time::ZERO + seconds(*at), Event::Update(index));
        }
        engine.schedule_start(0);
        for _ in 0..TURNS_PER_CALL * engine.plan.len() {
            let woken = engine.woken.lock().unwrap().pop();
            if let Some(index) = woken {
                engine.advance_if(index, |running| running.held_since.is_some());
                continue;
            }
            let Some(Reverse((now, event))) = engine.events.pop() else {
                return engine.trace;
            };
            engine.now = now;
            match event {
                Event::Update(index) => {
                    let settings = in_mode(&self.updates[index].1, mode);
                    engine.policy.update(&settings).unwrap();
                }
                Event::Start(index) => engine.start(index),
                Event::Due(index) => engine.advance_if(index, |running| running.due == now),
                Event::Cancel(index) => engine.cancel(index),
            }
        }
        panic!("the gate spins at {} s", engine.elapsed());
    }
}

impl Engine<'_> {
    fn elapsed(&self) -> f64 {
        self.now.since(Time::ZERO).as_secs_f64()
    }

    fn schedule(&mut self, at: Time, event: Event) {
        self.events.push(Reverse((at.max(self.now), event)));
    }

    fn schedule_start(&mut self, index: usize) {
        if let Some(call) = self.plan.get(index) {
            self.schedule(Time::ZERO + seconds(call.start), Event::Start(index));
        }
    }

    fn start(&mut self, index: usize) {
        self.schedule_start(index + 1);
        let planned = self.plan[index];
        let flow = &self.traffic.flows[planned.flow];
        let url = (flow.url)(planned.number);
        let (host, path) = url["http://".len()..].split_once('/').unwrap();
        let mut options = self.traffic.options(planned);
        options.endpoint = Some(unstable::endpoint("GET", path));
        self.running[index] = Some(Box::new(Running {
            call: Call::new(unstable::destination(&self.policy, host), options),
            waker: Arc::new(Alarm(index, Arc::clone(&self.woken))).into(),
            due: self.now,
            held_since: None,
            attempt: None,
        }));
        self.trace.calls += 1;
        self.schedule(self.now + seconds(flow.patience), Event::Cancel(index));
        self.advance_if(index, |_| true);
    }

    fn cancel(&mut self, index: usize) {
        if let Some(mut running) = self.running[index].take() {
            self.end_hold(index, &mut running);
        }
    }

    fn advance_if(&mut self, index: usize, is_ready: impl FnOnce(&Running) -> bool) {
        let Some(mut running) = self.running[index].take_if(|running| is_ready(running)) else {
            return;
        };
        let due = match running.attempt.take() {
            Some(attempt) => self.finish(&mut running.call, attempt),
            None => self.ask(index, &mut running),
        };
        if let Some(due) = due {
            running.due = due.max(self.now);
            self.schedule(due, Event::Due(index));
            self.running[index] = Some(running);
        }
    }

    /// Gives when the call is next due, unless it has ended. So does `finish`.
    fn ask(&mut self, index: usize, running: &mut Running) -> Option<Time> {
        let (now, elapsed) = (self.now, self.elapsed());
        let was_deferred = running.call.is_deferred();
        match running.call.next(&mut || now, || &running.waker) {
            Step::Hold { until } => {
                if running.call.is_in_line() {
                    running.held_since.get_or_insert(elapsed);
                }
                Some(until)
            }
            Step::Stop(reason) => {
                if reason != StopReason::Deadline && !was_deferred {
                    running.held_since.get_or_insert(elapsed);
                }
                self.end_hold(index, running);
                None
            }
            Step::Send(attempt) => {
                self.end_hold(index, running);
                self.trace.attempts.push(elapsed);
                let planned = self.plan[index];
                let flow = &self.traffic.flows[planned.flow];
                let answer = self.host.answer(flow, planned, attempt.number(), elapsed);
                let answered = now + seconds(answer.latency);
                let (due, verdict) = match attempt.cutoff() {
                    Some(cutoff) if cutoff < answered => (cutoff, Verdict::timed_out()),
                    _ => (answered, verdict_on(answer)),
                };
                running.attempt = Some((attempt, verdict, elapsed));
                Some(due)
            }
        }
    }

    fn finish(
        &mut self,
        call: &mut Call<Policy>,
        (attempt, verdict, sent): (Attempt<Policy>, Verdict, f64),
    ) -> Option<Time> {
        let (now, at) = (self.now, self.elapsed());
        if !verdict.is_success() && verdict != Verdict::permanent() {
            self.trace.failures.push(at);
        }
        self.trace.slowest = self.trace.slowest.max(at - sent);
        match call.finish(attempt, verdict, &mut || now) {
            Next::Retry { at } => Some(at),
            Next::Done | Next::Pending | Next::Stop(_) => None,
        }
    }

    fn end_hold(&mut self, index: usize, running: &mut Running) {
        if let Some(from) = running.held_since.take() {
            let (flow, to) = (self.plan[index].flow, self.elapsed());
            self.trace.holds.push(Hold { flow, from, to });
        }
    }
}

fn verdict_on(answer: Answer) -> Verdict {
    match (answer.status, answer.retry_after) {
        (200, _) => Verdict::success(),
        (404, _) => Verdict::permanent(),
        (429, None) => Verdict::throttled(),
        (429, Some(wait)) => Verdict::throttled().retry_after(secs(wait)),
        _ => Verdict::transient(),
    }
}
