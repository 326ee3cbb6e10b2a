//! The event loop: one lane of one scenario, in virtual time.

mod calls;
mod hedges;
mod lifecycle;
mod requests;
mod services;
mod shields;
mod timers;
mod wakers;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use slab::Slab;
use stormbreak::Policy;
use stormbreak::unstable::{Time, resolve};
use stormbreak_dirb::{Steering, Telemetry};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::random::{Generator, Stream};
use stormbreak_scenario::{
    Arrivals, CallKey, FaultPlan, Lane, NEVER, Nanos, Policies, RetryOn, Topology, bounds, nanos,
};

use self::calls::{Calls, Handle};
use self::requests::Request;
use self::services::{Job, Services};
use self::shields::Shields;
use self::timers::Timers;
use self::wakers::{Sleeper, Wakers};
use crate::SimError;

/// One lane in virtual time, which can be stepped, read and changed between steps.
#[derive(Debug)]
pub struct Simulation<S> {
    now: Nanos,
    seed: u64,
    topology: Topology,
    arrivals: Arrivals,
    calls_started: u64,
    /// Whether some hop is needed by only a share of the calls.
    draws_hops: bool,
    /// Requests sent between services.
    inner_requests: u64,
    hop_chances: Generator,
    calls: Calls,
    timers: Timers,
    wakers: Wakers,
    /// Attempts that were refused at this instant and have yet to hear so.
    turned_away: VecDeque<Handle>,
    services: Services,
    shields: Shields,
    requests: Slab<Request>,
    /// Requests of which a call has just ended.
    ready: Vec<u32>,
    policies: Policies,
    /// For each hop.
    retry_on: Vec<Option<RetryOn>>,
    steering: Steering,
    next_decision: Nanos,
    sink: S,
    is_over: bool,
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
        let timeouts = (lane.hops.iter()).filter_map(|hop| {
            let settings = resolve(&hop.settings).ok()?;
            let limits = settings
                .attempt_timeout
                .into_iter()
                .chain(settings.deadline);
            limits.min().map(nanos)
        });
        Ok(Self {
            now: 0,
            seed,
            arrivals: Arrivals::new(&lane.topology, seed),
            topology: lane.topology.clone(),
            calls_started: 0,
            draws_hops: lane.topology.draws_hops(),
            inner_requests: 0,
            hop_chances: Stream::Hops.generator(seed, 0),
            calls: Calls::default(),
            timers: Timers::new(timeouts),
            wakers: Wakers::default(),
            turned_away: VecDeque::new(),
            services: Services::new(&lane.topology, seed),
            shields: Shields::new(lane),
            requests: Slab::new(),
            ready: Vec::new(),
            policies,
            retry_on: lane.hops.iter().map(|hop| hop.retry_on).collect(),
            next_decision: steering.period().map_or(NEVER, nanos),
            steering,
            sink,
            is_over: false,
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

    /// Runs until it [`is_done`](Self::is_done).
    pub fn run_to_end(&mut self) -> Result<(), SimError> {
        self.advance(nanos(bounds::RUN))?;
        if !self.is_done() {
            return Err(SimError::TooLong);
        }
        assert!(!self.policies.hold_permits(), "a permit outlived its call");
        let keeps_workers = self.services.all().iter().any(|it| it.kept_workers() > 0);
        assert!(
            !keeps_workers && self.requests.is_empty(),
            "a worker outlived its hops"
        );
        Ok(())
    }

    fn advance(&mut self, until: Nanos) -> Result<(), SimError> {
        while self.halted.is_none() && !self.is_over {
            if self.calls.len() == 0 && self.is_done() {
                self.write_off_backlog();
            } else if self.now >= until {
                break;
            } else if let Some(request) = self.ready.pop() {
                self.go_on_with(request);
            } else if let Some(sleeper) = self.wakers.next_woken() {
                match sleeper {
                    Sleeper::Call(slot) if self.calls.is_held(slot) => self.ask_to_send(slot),
                    Sleeper::Call(_) => {}
                    Sleeper::Visitor(id) => self.ask_to_enter(id),
                }
            } else if !self.handle_next_event(until)? {
                break;
            }
        }
        self.halted.clone().map_or(Ok(()), Err)
    }

    /// Ends the run. What services still hold, they hold for callers that have gone.
    #[cold]
    fn write_off_backlog(&mut self) {
        self.is_over = true;
        for service in 0..self.topology.services.len() {
            self.services.change(service, |backend| {
                for job in backend.jobs().filter(|job| job.caller != Handle::NOBODY) {
                    let (hop, abandoned) = (job.hop, true);
                    self.sink.record(Event::Served { hop, abandoned });
                }
            });
        }
    }

    /// Says whether there was an event before `until`.
    ///
    /// The order at one instant follows a real network, where nothing takes no time: an answer
    /// due exactly at the cutoff is late, and a whole burst is sent before any of it is refused.
    #[inline]
    fn handle_next_event(&mut self, until: Nanos) -> Result<bool, SimError> {
        let timer = self.timers.next_at();
        let (work, service) = self.services.next_end();
        let arrival = self.arrivals.next_at().unwrap_or(NEVER);
        let next = timer.min(work).min(arrival).min(self.shields.next_alarm);
        let decision = self.next_decision;
        if next > self.now
            && let Some(handle) = self.turned_away.pop_front()
        {
            self.wake(handle);
            return Ok(true);
        }
        if next.min(decision) >= until {
            return Ok(false);
        }
        self.now = next.min(decision);
        if decision <= next {
            self.retune()?;
        } else if timer == next {
            if let Some(handle) = self.timers.pop(&self.calls) {
                self.wake(handle);
            }
        } else if work == next {
            if let Some(served) = self.services.change(service, |it| it.finish(next)) {
                self.work_ended(service, served);
            }
        } else if self.shields.next_alarm == next {
            self.sound_alarm();
        } else if let Some(arrival) = self.arrivals.next() {
            self.client_calls(arrival);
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

    /// Whether every call, on every hop, has started and ended, and no abandoned request is about
    /// to make more.
    #[inline]
    pub fn is_done(&self) -> bool {
        let mut services = self.topology.services.iter().zip(self.services.all());
        self.is_over
            || (self.calls.len() == 0
                && self.arrivals.next_at().is_none()
                && self.ready.is_empty()
                && !services
                    .any(|(it, queue)| !it.hops.is_empty() && queue.is_working_off(self.now)))
    }

    /// The time since the load started.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.now)
    }

    /// Requests that wait at a service, not counting those that have a worker.
    pub fn queue_depth(&self, service: usize) -> usize {
        self.services.all()[service].queue_depth()
    }

    /// Adds requests that belong to no call until `depth` wait at a service, or it has no more room.
    /// Each takes one of `numbers`, which thus bound them, and decide the hops that each needs.
    pub fn fill_queue(&mut self, service: usize, depth: usize, numbers: &mut Range<u64>) {
        let (now, seed) = (self.now, self.seed);
        self.services.change(service, |backend| {
            while backend.queue_depth() < depth {
                let Some(number) = numbers.next() else {
                    break;
                };
                let (caller, key) = (Handle::NOBODY, CallKey::of(!seed, number));
                if (backend.enqueue(
                    now,
                    false,
                    Job {
                        caller,
                        hop: 0,
                        key,
                    },
                ))
                .is_err()
                {
                    break;
                }
            }
        });
    }

    /// Changes a service's faults from now on.
    pub fn change_faults(&mut self, service: usize, change: impl FnOnce(&mut FaultPlan)) {
        let now = self.now;
        (self.services).change(service, |backend| backend.change_faults(now, change));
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
