//! The event loop: one lane of one scenario, in virtual time.

mod calls;
mod lifecycle;
mod timers;
mod wakers;

use std::collections::VecDeque;
use std::time::Duration;

use stormbreak::Policy;
use stormbreak::unstable::Time;
use stormbreak_dirb::{Steering, Telemetry};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::{Outcome, Sink};
use stormbreak_scenario::{
    Arrivals, Backend, FaultPlan, Lane, NEVER, Nanos, Policies, bounds, nanos,
};

use self::calls::{Calls, Handle};
use self::timers::Timers;
use self::wakers::Wakers;
use crate::SimError;

/// One lane in virtual time, which can be stepped, read and changed between steps.
#[derive(Debug)]
pub struct Simulation<S> {
    now: Nanos,
    seed: u64,
    arrivals: Arrivals,
    calls_started: u64,
    calls: Calls,
    timers: Timers,
    wakers: Wakers,
    /// Attempts that found the queue full at this instant and have yet to hear so.
    turned_away: VecDeque<Handle>,
    backend: Backend<Handle>,
    policies: Policies,
    steering: Steering,
    next_decision: Nanos,
    sink: S,
    halted: Option<SimError>,
}

impl<S: Sink> Simulation<S> {
    /// A run at time 0, which will hand its events to `sink`.
    pub fn new(lane: &Lane, seed: u64, sink: S) -> Result<Self, SimError> {
        if let Some(mode) = lane.peer() {
            return Err(SimError::LiveOnly(mode.to_string()));
        }
        let policies = Policies::new(lane)?;
        let steering = Steering::new(lane, &policies);
        let service = lane.topology.backend();
        Ok(Self {
            now: 0,
            seed,
            arrivals: Arrivals::new(&lane.topology, seed),
            calls_started: 0,
            calls: Calls::default(),
            timers: Timers::default(),
            wakers: Wakers::default(),
            turned_away: VecDeque::new(),
            backend: Backend::new(&service.spec, &service.faults, seed),
            policies,
            next_decision: steering.period().map_or(NEVER, nanos),
            steering,
            sink,
            halted: None,
        })
    }

    /// Keeps a sliding window of the unpinned clients' attempts from now on.
    #[must_use]
    pub fn with_window(mut self) -> Self {
        self.steering.watch();
        self
    }

    /// Handles everything that happens before `time`, and moves the clock to it.
    ///
    /// How a run is cut into steps makes no difference to its events.
    pub fn run_until(&mut self, time: Duration) -> Result<(), SimError> {
        self.advance(nanos(time))?;
        self.now = self.now.max(nanos(time));
        Ok(())
    }

    /// Runs until every call has ended.
    pub fn run_to_end(&mut self) -> Result<(), SimError> {
        self.advance(nanos(bounds::RUN))?;
        if !self.is_done() {
            return Err(SimError::TooLong);
        }
        assert!(!self.policies.hold_permits(), "a permit outlived its call");
        Ok(())
    }

    fn advance(&mut self, until: Nanos) -> Result<(), SimError> {
        while self.halted.is_none() && !self.is_done() && self.now < until {
            if let Some(slot) = self.wakers.next_woken() {
                if self.calls.is_held(slot) {
                    self.ask_to_send(slot);
                }
            } else if !self.handle_next_event(until)? {
                break;
            }
        }
        self.halted.clone().map_or(Ok(()), Err)
    }

    /// Says whether there was an event before `until`.
    ///
    /// The order at one instant follows a real network, where nothing takes no time: an answer
    /// due exactly at the cutoff is late, and a whole burst is sent before any of it is refused.
    #[inline]
    fn handle_next_event(&mut self, until: Nanos) -> Result<bool, SimError> {
        let timer = self.timers.next_at();
        let service = self.backend.next_end().unwrap_or(NEVER);
        let arrival = self.arrivals.next_at().unwrap_or(NEVER);
        let next = timer.min(service).min(arrival);
        let decision = self.next_decision;
        if next > self.now
            && let Some(handle) = self.turned_away.pop_front()
        {
            self.answered(handle, Outcome::Failure);
            return Ok(true);
        }
        if next.min(decision) >= until {
            return Ok(false);
        }
        self.now = next.min(decision);
        if decision <= next {
            self.retune()?;
        } else if timer == next {
            if let Some(handle) = self.timers.pop() {
                self.timer_fired(handle);
            }
        } else if service == next {
            match self.backend.finish(next) {
                Some(served) if served.failed => self.answered(served.job, Outcome::Failure),
                Some(served) => self.answered(served.job, Outcome::Success),
                None => {}
            }
        } else if let Some(arrival) = self.arrivals.next() {
            self.start_call(arrival);
        }
        Ok(true)
    }

    fn retune(&mut self) -> Result<(), SimError> {
        let period = self.steering.period().map_or(NEVER, nanos);
        for retuning in self.steering.decide(Time::from_nanos(self.now)) {
            if !retuning.pinned {
                if let Some(first) = Knobs::of(&self.policies()[0]).filter(|_| self.now == period) {
                    self.sink.budget_set(0, first);
                }
                self.sink.budget_set(self.now, retuning.decision.budget);
            }
            retuning.apply()?;
        }
        self.next_decision = self.now.saturating_add(period);
        Ok(())
    }

    /// Whether every call has started and ended.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.calls.len() == 0 && self.arrivals.next_at().is_none()
    }

    /// The time since the load started.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.now)
    }

    /// Requests that wait at the backend, not counting those in service.
    pub fn queue_depth(&self) -> usize {
        self.backend.queue_depth()
    }

    /// Adds requests that belong to no call until `depth` wait, or the backend has no more room.
    pub fn fill_queue(&mut self, depth: usize) {
        while self.queue_depth() < depth
            && self.backend.arrive(self.now, false, Handle::NOBODY).is_ok()
        {}
    }

    /// The backend's faults, to change from now on.
    pub fn faults_mut(&mut self) -> &mut FaultPlan {
        self.backend.faults_mut()
    }

    /// The policy states of the mode being compared, which leaves out pinned clients' own.
    pub fn policies(&self) -> &[Policy] {
        self.steering.policies()
    }

    /// The unpinned clients' recent attempts: after [`with_window`](Self::with_window), or under
    /// the mode `dirb`.
    pub fn telemetry(&self) -> Option<Telemetry> {
        self.steering.telemetry(Time::from_nanos(self.now))
    }

    /// What has taken the events so far.
    pub fn sink(&self) -> &S {
        &self.sink
    }

    /// The sink, to change or drain between steps.
    pub fn sink_mut(&mut self) -> &mut S {
        &mut self.sink
    }

    /// Ends the run, finished or not.
    pub fn into_sink(self) -> S {
        self.sink
    }
}
