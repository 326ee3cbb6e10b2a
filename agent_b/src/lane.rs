//! One lane's queue: the scenario crate's backend, driven by tokio.
//!
//! The work lives here and not in the handler, because hyper drops a handler whose caller hangs
//! up, and abandoned work must still take up its worker.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use stormbreak_measure::line::RequestOutcome;
use stormbreak_scenario::{Backend, BackendSpec, Fault, Nanos, Served, Ticket, nanos};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::faults::{FailWith, Faults, Step};
use crate::visit::{Label, Register, Visit};

/// What a request gets.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fate {
    Success,
    Failure(FailWith, Option<Duration>),
    QueueFull(Option<Duration>),
    Dropped,
}

#[derive(Debug)]
pub(crate) struct Lane {
    pub(crate) register: Arc<Register>,
    origin: Instant,
    /// The backend as it is with no capacity set.
    spec: BackendSpec,
    seed: u64,
    state: Mutex<State>,
    /// Tells the timer that the next end is now earlier than the one it sleeps for.
    sooner: Notify,
}

#[derive(Debug)]
struct State {
    backend: Backend<Job>,
    faults: Arc<Faults>,
    steps_taken: usize,
}

#[derive(Debug)]
struct Job {
    visit: Visit,
    step: Option<Step>,
    /// The visit goes along so that it is written down outside the lane's lock.
    reply: oneshot::Sender<(Fate, Visit)>,
}

impl Lane {
    pub(crate) fn new(register: Register, spec: &BackendSpec, seed: u64, origin: Instant) -> Self {
        Self {
            register: Arc::new(register),
            origin,
            spec: spec.clone(),
            seed,
            state: Mutex::new(State {
                backend: Backend::new(spec, &[], seed),
                faults: Arc::default(),
                steps_taken: 0,
            }),
            sooner: Notify::new(),
        }
    }

    /// Locks the state and brings it up to the present, which it also returns.
    fn current(&self) -> (MutexGuard<'_, State>, Instant, Nanos) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let instant = Instant::now();
        let now = nanos(instant.saturating_duration_since(self.origin));
        state.answer_finished(now);
        (state, instant, now)
    }

    /// Makes a change, waking the timer if that brings the next end forward.
    fn change<T>(&self, change: impl FnOnce(&mut State, Instant, Nanos) -> T) -> T {
        let (mut state, instant, now) = self.current();
        let before = state.backend.next_end().unwrap_or(Nanos::MAX);
        let result = change(&mut state, instant, now);
        state.answer_finished(now);
        if state.backend.next_end().is_some_and(|end| end < before) {
            self.sooner.notify_one();
        }
        result
    }

    /// Puts one request through the queue. Dropping the future abandons the request.
    pub(crate) async fn serve(&self, label: Label) -> Fate {
        let (reply, answer) = oneshot::channel();
        let admitted = self.change(|state, arrived, now| {
            let is_retry = label.is_retry();
            let visit = Visit {
                register: self.register.clone(),
                label,
                arrived,
                queue_depth: state.backend.queue_depth(),
                end: None,
                abandoned: false,
            };
            let step = state.faults.script.get(state.steps_taken).copied();
            let job = Job { visit, step, reply };
            match state.backend.arrive(now, is_retry, job) {
                Ok(ticket) => {
                    state.steps_taken += usize::from(step.is_some());
                    Some(ticket)
                }
                Err(job) => {
                    job.end(Fate::QueueFull(state.faults.retry_after), Duration::ZERO);
                    None
                }
            }
        });
        let mut waiting = Waiting(self, admitted);
        let fate = answer.await.map_or(Fate::Dropped, |(fate, _visit)| fate);
        waiting.1 = None;
        fate
    }

    /// Answers each request when its service ends. It never returns.
    pub(crate) async fn keep_time(&self) {
        loop {
            let next = self.current().0.backend.next_end();
            let Some(end) = next else {
                self.sooner.notified().await;
                continue;
            };
            tokio::select! {
                () = sleep_until(self.origin + Duration::from_nanos(end)) => {}
                () = self.sooner.notified() => {}
            }
        }
    }

    /// Replaces the faults. Settings that are new start their script from the top.
    pub(crate) fn set_faults(&self, faults: &Arc<Faults>, windows: Vec<Fault>) {
        let (mut state, ..) = self.current();
        if faults.capacity != state.faults.capacity {
            let limited = faults.capacity.map(|capacity| capacity.limit(&self.spec));
            state.backend = Backend::new(limited.as_ref().unwrap_or(&self.spec), &[], self.seed);
        }
        let plan = state.backend.faults_mut();
        plan.usual.failure_rate = faults.failure_rate;
        plan.usual.slowdown = faults.slowdown;
        plan.windows = windows;
        if !Arc::ptr_eq(&state.faults, faults) {
            state.faults = faults.clone();
            state.steps_taken = 0;
        }
    }

    /// Requests that wait, and requests in service.
    pub(crate) fn occupancy(&self) -> (usize, usize) {
        let (state, ..) = self.current();
        (state.backend.queue_depth(), state.backend.in_service())
    }

    /// Gives up every request that is held.
    pub(crate) fn drop_all_work(&self) {
        let (mut state, ..) = self.current();
        state.backend = Backend::new(&self.spec, &[], self.seed);
    }
}

impl State {
    fn answer_finished(&mut self, now: Nanos) {
        while let Some(served) = self.backend.finish(now) {
            let Served { job, failed, .. } = served;
            let failure = |way| Fate::Failure(way, self.faults.retry_after);
            let fate = match (job.step, failed) {
                (Some(Step::Ok), _) | (None, false) => Fate::Success,
                (Some(Step::Fail), _) | (None, true) => failure(self.faults.fail_with),
                (Some(Step::FailWith(way)), _) => failure(way),
            };
            job.end(fate, Duration::from_nanos(served.ended - served.arrived));
        }
    }
}

impl Job {
    fn end(mut self, fate: Fate, latency: Duration) {
        let outcome = match fate {
            Fate::Success => RequestOutcome::Success,
            Fate::Failure(..) => RequestOutcome::Failure,
            Fate::QueueFull(_) => RequestOutcome::QueueFull,
            Fate::Dropped => RequestOutcome::Dropped,
        };
        self.visit.end = Some((outcome, latency));
        if let Err((_, mut unclaimed)) = self.reply.send((fate, self.visit)) {
            unclaimed.abandoned = true;
        }
    }
}

/// Tells the backend if its caller goes before the answer comes.
struct Waiting<'a>(&'a Lane, Option<Ticket>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let Some(ticket) = self.1 else { return };
        if let Some(mut job) = self
            .0
            .change(|state, _, now| state.backend.abandon(now, ticket))
        {
            job.visit.abandoned = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use stormbreak_scenario::{Abandoned, ServiceTime};
    use stormbreak_service::Metrics;
    use stormbreak_service::log::Log;
    use tokio::time::timeout;

    use super::*;

    fn one_worker(value: Duration, abandoned: Abandoned) -> Arc<Lane> {
        let spec = BackendSpec {
            workers: Some(1),
            service_time: ServiceTime::Constant { value },
            abandoned,
            ..BackendSpec::default()
        };
        let log = Log::to(std::io::sink()).unwrap();
        let register = Register::new("test", &log, &Metrics::default());
        let lane = Arc::new(Lane::new(register, &spec, 0, Instant::now()));
        let timer = lane.clone();
        tokio::spawn(async move { timer.keep_time().await });
        lane
    }

    #[tokio::test(start_paused = true)]
    async fn a_millisecond_timer_costs_no_capacity() {
        let lane = one_worker(Duration::from_micros(250), Abandoned::Serve);
        let start = Instant::now();
        join_all((0..400).map(|_| lane.serve(Label::default()))).await;
        assert_eq!(start.elapsed().as_millis(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn abandoned_work_keeps_its_worker_unless_it_is_dropped() {
        for (abandoned, second_ends) in [(Abandoned::Serve, 20), (Abandoned::Drop, 11)] {
            let lane = one_worker(Duration::from_secs(10), abandoned);
            let start = Instant::now();
            let impatient = timeout(Duration::from_secs(1), lane.serve(Label::default()));
            let (first, _) = tokio::join!(biased; impatient, lane.serve(Label::default()));
            assert!(first.is_err());
            assert_eq!(start.elapsed().as_secs(), second_ends);
        }
    }
}
