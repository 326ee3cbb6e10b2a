//! One lane's queue: the scenario crate's backend, driven by tokio.
//!
//! The work lives here and not in the handler, because hyper drops a handler whose caller hangs
//! up, and abandoned work must still take up its worker.
//!
//! Answering or dropping a [`Job`] wakes its caller, and a waker may run any code. So jobs are
//! taken out of the queue under the lock, and answered or dropped after it.

use std::mem;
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
    register: Arc<Register>,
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
    /// The visit goes along so that the request's own task writes it down, before it answers.
    reply: oneshot::Sender<(Fate, Visit)>,
}

/// Jobs that have left the queue, and whose callers have yet to be woken.
#[derive(Debug, Default)]
#[must_use]
pub(crate) struct Answers {
    served: Vec<(Job, Fate, Duration)>,
    /// A backend that was replaced, with the jobs that it held.
    given_up: Option<Backend<Job>>,
}

impl Answers {
    /// Call this with no lock held.
    pub(crate) fn send(self) {
        for (job, fate, latency) in self.served {
            job.end(fate, latency);
        }
        drop(self.given_up);
    }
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
    fn current(&self, answers: &mut Answers) -> (MutexGuard<'_, State>, Instant, Nanos) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let instant = Instant::now();
        let now = nanos(instant.saturating_duration_since(self.origin));
        state.take_served(now, answers);
        (state, instant, now)
    }

    /// Runs `change` on the present state. Then answers what has been served, and wakes the timer
    /// if the next end has come forward.
    fn with<T>(&self, change: impl FnOnce(&mut State, Instant, Nanos) -> T) -> T {
        let mut answers = Answers::default();
        let (mut state, instant, now) = self.current(&mut answers);
        let before = state.backend.next_end().unwrap_or(Nanos::MAX);
        let result = change(&mut state, instant, now);
        state.take_served(now, &mut answers);
        let is_sooner = state.backend.next_end().is_some_and(|end| end < before);
        drop(state);
        answers.send();
        if is_sooner {
            self.sooner.notify_one();
        }
        result
    }

    /// Puts one request through the queue. Dropping the future abandons the request.
    pub(crate) async fn serve(&self, label: Label) -> Fate {
        let (reply, answer) = oneshot::channel();
        let (admitted, retry_after) = self.with(|state, arrived, now| {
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
            let admitted = state.backend.arrive(now, is_retry, job);
            state.steps_taken += usize::from(admitted.is_ok() && step.is_some());
            (admitted, state.faults.retry_after)
        });
        let refuse = |(job, _): (Job, _)| job.end(Fate::QueueFull(retry_after), Duration::ZERO);
        let mut waiting = Waiting(self, admitted.map_err(refuse).ok());
        let fate = answer.await.map_or(Fate::Dropped, |(fate, _visit)| fate);
        waiting.1 = None;
        fate
    }

    /// Answers each request when its service ends. It never returns.
    pub(crate) async fn keep_time(&self) {
        loop {
            let next = self.with(|state, _, _| state.backend.next_end());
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
    pub(crate) fn set_faults(&self, faults: &Arc<Faults>, windows: Vec<Fault>) -> Answers {
        let mut answers = Answers::default();
        let (mut state, _, now) = self.current(&mut answers);
        if faults.capacity != state.faults.capacity {
            let limited = faults.capacity.map(|capacity| capacity.limit(&self.spec));
            let backend = Backend::new(limited.as_ref().unwrap_or(&self.spec), &[], self.seed);
            answers.given_up = Some(mem::replace(&mut state.backend, backend));
        }
        state.backend.change_faults(now, |plan| {
            plan.usual.failure_rate = faults.failure_rate;
            plan.usual.slowdown = faults.slowdown;
            plan.windows = windows;
        });
        if !Arc::ptr_eq(&state.faults, faults) {
            state.faults = faults.clone();
            state.steps_taken = 0;
        }
        answers
    }

    /// Requests that wait, and requests in service.
    pub(crate) fn occupancy(&self) -> (usize, usize) {
        self.with(|state, _, _| (state.backend.queue_depth(), state.backend.in_service()))
    }

    /// Gives up every request that is held.
    pub(crate) fn drop_all_work(&self) {
        let idle = Backend::new(&self.spec, &[], self.seed);
        drop(self.with(|state, _, _| mem::replace(&mut state.backend, idle)));
    }
}

impl State {
    fn take_served(&mut self, now: Nanos, answers: &mut Answers) {
        while let Some(served) = self.backend.finish(now) {
            let Served { job, failed, .. } = served;
            let failure = |way| Fate::Failure(way, self.faults.retry_after);
            let fate = match (job.step, failed) {
                (Some(Step::Ok), _) | (None, false) => Fate::Success,
                (Some(Step::Fail), _) | (None, true) => failure(self.faults.fail_with),
                (Some(Step::FailWith(way)), _) => failure(way),
            };
            let latency = Duration::from_nanos(served.ended - served.arrived);
            answers.served.push((job, fate, latency));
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
        let dropped = (self.0).with(|state, _, now| state.backend.abandon(now, ticket));
        if let Some(mut job) = dropped {
            job.visit.abandoned = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Wake, Waker};

    use futures_util::future::join_all;
    use stormbreak_scenario::{Abandoned, ServiceTime};
    use stormbreak_service::Metrics;
    use stormbreak_service::log::Log;
    use tokio::time::timeout;

    use super::*;
    use crate::capacity::Capacity;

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

    /// Notes, each time that it is woken, whether the lane's lock was free.
    struct Probe(Arc<Lane>, Mutex<Vec<bool>>);

    impl Wake for Probe {
        fn wake(self: Arc<Self>) {
            let is_free = self.0.state.try_lock().is_ok();
            self.1.lock().unwrap().push(is_free);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_is_woken_after_the_lock_however_its_request_ends() {
        let limited = Arc::new(Faults {
            capacity: Capacity::try_from(1.0).ok(),
            ..Faults::default()
        });
        for end in ["served", "replaced", "dropped"] {
            let lane = one_worker(Duration::from_secs(1), Abandoned::Serve);
            let probe = Arc::new(Probe(lane.clone(), Mutex::default()));
            let waker = Waker::from(probe.clone());
            let mut request = pin!(lane.serve(Label::default()));
            let polled = request.as_mut().poll(&mut Context::from_waker(&waker));
            assert!(polled.is_pending());
            match end {
                "served" => tokio::time::sleep(Duration::from_secs(2)).await,
                "replaced" => lane.set_faults(&limited, Vec::new()).send(),
                _ => lane.drop_all_work(),
            }
            assert_eq!(*probe.1.lock().unwrap(), [true], "{end}");
        }
    }
}
