//! One lane of one service: its queue, driven by tokio, and what follows a request's own work.
//!
//! The work lives here and not in the handler, because hyper drops a handler whose caller hangs
//! up, and abandoned work must still take up its worker and make its hops.
//!
//! Answering or dropping a [`Job`] wakes its caller, and a waker may run any code. So jobs are
//! taken out of the queue under the lock, and answered or dropped after it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use stormbreak::shield::Shield;
use stormbreak_scenario::{Abandoned, Backend, Downstream, Fault, Nanos, Service, nanos};
use stormbreak_service::Lifecycle;
use stormbreak_service::wire::LaneStatus;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::task::TaskTracker;

use crate::behalf::Behalf;
use crate::busy::Pass;
use crate::faults::Faults;
use crate::hops::Hops;
use crate::job::{Ended, Fate, Job};
use crate::queue::{Claim, Left, Next, Queue};
use crate::upstream::ABANDONED_WAIT;
use crate::visit::{Label, Register, Visit};

/// What all the lanes of a service run on.
#[derive(Clone, Debug)]
pub(crate) struct Engine {
    /// When scheduled faults count from.
    pub(crate) origin: Instant,
    pub(crate) seed: u64,
    /// Whether requests are passed on to a real service.
    pub(crate) forwards: bool,
    pub(crate) lifecycle: Lifecycle,
    /// Timers and hops. They get no grace: work that no caller waits for can be given up.
    pub(crate) tasks: TaskTracker,
}

#[derive(Debug)]
pub(crate) struct Lane {
    register: Arc<Register>,
    engine: Engine,
    /// `None` if the service calls no other.
    hops: Option<Arc<Hops>>,
    pub(crate) shield: Option<Shield>,
    abandoned: Abandoned,
    queue: Mutex<Queue>,
    /// Tells the timer that the next end is now earlier than the one it sleeps for.
    sooner: Notify,
}

/// What a change of faults has left to do.
#[derive(Debug)]
#[must_use]
pub(crate) struct Answers {
    lane: Arc<Lane>,
    left: Vec<Left>,
    /// A backend that was replaced, with the jobs that it held.
    given_up: Option<Backend<Job>>,
}

impl Answers {
    /// Call this with no lock held.
    pub(crate) fn send(self) {
        self.lane.pass_on(self.left);
        drop(self.given_up);
    }
}

impl Lane {
    /// An idle lane of the service at `index`, which does nothing until [`start`](Self::start).
    pub(crate) fn new(
        register: Register,
        service: &Service,
        index: usize,
        hops: Option<Hops>,
        engine: &Engine,
    ) -> Arc<Self> {
        Arc::new(Self {
            register: Arc::new(register),
            engine: engine.clone(),
            hops: hops.filter(|_| !service.hops.is_empty()).map(Arc::new),
            shield: service.spec.shield.is_on().then(Shield::new),
            abandoned: service.spec.abandoned,
            queue: Mutex::new(Queue::new(service, index, engine.seed, engine.forwards)),
            sooner: Notify::new(),
        })
    }

    /// Starts its timer, which runs until the service is cut off.
    pub(crate) fn start(self: &Arc<Self>) {
        let lane = self.clone();
        self.engine.tasks.spawn(async move {
            tokio::select! {
                () = lane.keep_time() => {}
                () = lane.engine.lifecycle.cut_off() => lane.drop_all_work(),
            }
        });
    }

    fn time(&self, instant: Instant) -> Nanos {
        nanos(instant.saturating_duration_since(self.engine.origin))
    }

    fn instant(&self, time: Nanos) -> Instant {
        self.engine.origin + Duration::from_nanos(time)
    }

    /// Locks the queue and brings it up to the present, which it also returns.
    fn current(&self, left: &mut Vec<Left>) -> (MutexGuard<'_, Queue>, Instant) {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        queue.take_served(self.time(now), self.hops.as_deref(), left);
        (queue, now)
    }

    /// Runs `change` on the present queue. Then sees to what has left it, and wakes the timer if
    /// the next end has come forward.
    fn with<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Queue, Instant, &mut Vec<Left>) -> T,
    ) -> T {
        let mut left = Vec::new();
        let (mut queue, now) = self.current(&mut left);
        let before = queue.backend.next_end().unwrap_or(Nanos::MAX);
        let result = change(&mut queue, now, &mut left);
        queue.take_served(self.time(now), self.hops.as_deref(), &mut left);
        let is_sooner = queue.backend.next_end().is_some_and(|end| end < before);
        drop(queue);
        self.pass_on(left);
        if is_sooner {
            self.sooner.notify_one();
        }
        result
    }

    /// Answers each job, or gives it a task of its own if it has hops to make.
    fn pass_on(self: &Arc<Self>, jobs: Vec<Left>) {
        for Left { job, ended, next } in jobs {
            match next {
                Next::Answer(fate, delay) => {
                    job.end(fate, self.instant(ended), Duration::from_nanos(delay));
                }
                Next::Hops(downstream, worker, pass) => {
                    let hops = self.clone().make_hops(job, ended, downstream, worker, pass);
                    self.engine.tasks.spawn(hops);
                }
                Next::Forward(errand, worker) => {
                    let lane = self.clone();
                    self.engine.tasks.spawn(async move {
                        lane.go_on(job, ended, worker, Some(ABANDONED_WAIT), errand.run())
                            .await
                    });
                }
            }
        }
    }

    async fn make_hops(
        self: Arc<Self>,
        mut job: Job,
        work_ended: Nanos,
        downstream: Downstream,
        worker: Option<Claim>,
        _pass: Pass,
    ) {
        let Some(hops) = self.hops.clone() else {
            return;
        };
        let drops = self.abandoned == Abandoned::Drop;
        let (behalf, cutoff) = (job.behalf.take(), job.visit.label.cutoff.filter(|_| drops));
        let make = async move { hops.make(downstream, cutoff).await };
        let make = async {
            match behalf {
                Some(behalf) => behalf.run(Box::pin(make)).await,
                None => make.await,
            }
        };
        self.go_on(job, work_ended, worker, None, make).await;
    }

    /// Does what follows a request's own work, which says whether it succeeded, and then answers.
    /// Work that is not dropped with its caller may outlive it by `grace`, or else to its end.
    async fn go_on(
        self: &Arc<Self>,
        mut job: Job,
        work_ended: Nanos,
        worker: Option<Claim>,
        grace: Option<Duration>,
        make: impl Future<Output = bool>,
    ) {
        let late = self.time(Instant::now()).saturating_sub(work_ended);
        let drops = self.abandoned == Abandoned::Drop;
        let given_up = async {
            job.reply.closed().await;
            if let Some(grace) = grace.filter(|_| !drops) {
                // Boxed, since few callers go.
                Box::pin(sleep(grace)).await;
            }
        };
        let succeeded = tokio::select! {
            biased;
            () = given_up, if drops || grace.is_some() => None,
            () = self.engine.lifecycle.cut_off() => None,
            succeeded = make => Some(succeeded),
        };
        let (now, delay) = self.with(|queue, now, _| {
            // As of when the hops would have ended had they started on time, so that a late timer
            // costs no capacity.
            let on_time = self.time(now).saturating_sub(late);
            worker.into_iter().for_each(|it| queue.release(on_time, it));
            (now, self.delay(queue, now))
        });
        match succeeded {
            Some(true) => job.end(Fate::Success, now, delay),
            Some(false) => job.end(Fate::HopFailed, now, delay),
            None => {
                job.visit.abandoned = job.reply.is_closed();
                job.visit.backlog = job.visit.abandoned && !drops;
            }
        }
    }

    /// How long an answer that is given at `now` is on its way.
    fn delay(&self, queue: &mut Queue, now: Instant) -> Duration {
        Duration::from_nanos(queue.backend.delay(self.time(now)))
    }

    /// Puts one request through the lane, with no shield. Dropping the future abandons the request.
    pub(crate) async fn serve(self: &Arc<Self>, label: Label) -> Fate {
        let visit = Visit::begin(&self.register, label, Instant::now());
        self.deliver(self.work(visit, None).await).await
    }

    /// Notes a request that has reached the shield.
    pub(crate) fn greet(self: &Arc<Self>, label: Label) -> Visit {
        self.with(|queue, now, _| {
            let mut visit = Visit::begin(&self.register, label, now);
            visit.queue_depth = Some(queue.backend.queue_depth());
            visit
        })
    }

    /// Ends a request that the shield did not let in.
    pub(crate) fn refuse(self: &Arc<Self>, visit: Visit) -> Ended {
        let (now, delay) = self.with(|queue, now, _| (now, self.delay(queue, now)));
        Ended::new(visit, Fate::QueueFull(None), now, delay)
    }

    /// Queues a request, and waits for its work and its hops. `None` if the lane gives it up.
    pub(crate) async fn work(
        self: &Arc<Self>,
        visit: Visit,
        behalf: Option<Behalf>,
    ) -> Option<Ended> {
        let (reply, answer) = oneshot::channel();
        let job = Job {
            visit,
            step: None,
            behalf,
            reply,
        };
        let claim = self.with(|queue, now, left| queue.arrive(self.time(now), job, left));
        let mut waiting = Waiting(self, claim);
        let ended = answer.await.ok();
        waiting.1 = None;
        ended
    }

    /// Waits out an answer's delay.
    pub(crate) async fn deliver(&self, ended: Option<Ended>) -> Fate {
        let Some(ended) = ended else {
            return Fate::Dropped;
        };
        if ended.due > Instant::now() {
            // Boxed, since few answers are delayed.
            let stop = Box::pin(timeout_at(ended.due, self.engine.lifecycle.cut_off()));
            if stop.await.is_ok() {
                return ended.withhold();
            }
        }
        ended.deliver()
    }

    /// Sees to each request when its own work ends. It never returns.
    async fn keep_time(self: &Arc<Self>) {
        loop {
            let next = self.with(|queue, _, _| queue.backend.next_end());
            let Some(end) = next else {
                self.sooner.notified().await;
                continue;
            };
            tokio::select! {
                () = sleep_until(self.instant(end)) => {}
                () = self.sooner.notified() => {}
            }
        }
    }

    /// Replaces the faults. With no `failure_rate`, the lane has that of its own mode.
    pub(crate) fn set_faults(
        self: &Arc<Self>,
        faults: &Arc<Faults>,
        failure_rate: Option<f64>,
        windows: Vec<Fault>,
    ) -> Answers {
        let mut left = Vec::new();
        let (mut queue, now) = self.current(&mut left);
        Answers {
            given_up: queue.set_faults(self.time(now), faults, failure_rate, windows),
            lane: self.clone(),
            left,
        }
    }

    pub(crate) fn status(self: &Arc<Self>) -> LaneStatus {
        self.with(|queue, _, _| LaneStatus {
            queue_depth: queue.backend.queue_depth(),
            in_service: queue.backend.in_service(),
            ..self.register.totals()
        })
    }

    /// Whether any request keeps a worker for its hops.
    pub(crate) fn keeps_workers(self: &Arc<Self>) -> bool {
        self.with(|queue, _, _| queue.backend.kept_workers() > 0)
    }

    /// Whether it is working off requests that may go on to make hops.
    pub(crate) fn is_about_to_make_hops(self: &Arc<Self>) -> bool {
        self.hops.is_some()
            && self.with(|queue, now, _| queue.backend.is_working_off(self.time(now)))
    }

    /// Gives up every request that is held.
    pub(crate) fn drop_all_work(self: &Arc<Self>) {
        let mut given_up = self.with(|queue, _, _| queue.start_afresh());
        for job in given_up.jobs() {
            job.visit.backlog = job.reply.is_closed();
        }
    }
}

/// Tells the backend if its caller goes before the answer comes.
struct Waiting<'a>(&'a Arc<Lane>, Option<Claim>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let (lane, Some(claim)) = (self.0, self.1) else {
            return;
        };
        if let Some(mut job) = lane.with(|queue, now, _| queue.abandon(lane.time(now), claim)) {
            job.visit.abandoned = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Wake, Waker};

    use futures_util::FutureExt;
    use futures_util::future::join_all;
    use stormbreak_scenario::{BackendSpec, Client, Scenario, ServiceTime};
    use stormbreak_service::Metrics;
    use stormbreak_service::log::Log;
    use tokio::time::timeout;

    use super::*;
    use crate::capacity::Capacity;

    fn one_worker(value: Duration, abandoned: Abandoned) -> Arc<Lane> {
        let mut scenario = Scenario::new("test", Duration::ZERO, vec![Client::steady("web", 0.0)]);
        scenario.backend = BackendSpec {
            workers: Some(1),
            service_time: ServiceTime::Constant { value },
            abandoned,
            ..BackendSpec::default()
        };
        let log = Log::to(std::io::sink()).unwrap();
        let register = Register::new("test", None, &log, &Metrics::default());
        let engine = Engine {
            origin: Instant::now(),
            seed: 0,
            forwards: false,
            lifecycle: Lifecycle::default(),
            tasks: TaskTracker::new(),
        };
        let lane = Lane::new(register, &scenario.topology().services[0], 0, None, &engine);
        lane.start();
        lane
    }

    #[tokio::test(start_paused = true)]
    async fn a_delay_holds_back_the_answer_and_not_the_worker() {
        let lane = one_worker(Duration::from_secs(1), Abandoned::Serve);
        let slow_answers = Fault {
            to: Duration::from_secs(60),
            delay: Some(Duration::from_secs(10)),
            ..Fault::default()
        };
        (lane.set_faults(&Arc::default(), None, vec![slow_answers])).send();
        let start = Instant::now();
        join_all((0..3).map(|_| lane.serve(Label::default()))).await;
        assert_eq!(start.elapsed().as_secs(), 13);
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_is_not_held_for_a_caller_that_has_gone_nor_given_early_at_the_stop() {
        let lane = one_worker(Duration::ZERO, Abandoned::Serve);
        let slow_answers = Fault {
            to: Duration::from_secs(60),
            delay: Some(Duration::from_secs(3600)),
            ..Fault::default()
        };
        (lane.set_faults(&Arc::default(), None, vec![slow_answers])).send();
        let (second, tasks) = (Duration::from_secs(1), lane.engine.tasks.len());
        assert!(timeout(second, lane.serve(Label::default())).await.is_err());
        tokio::time::sleep(second).await;
        assert_eq!(lane.engine.tasks.len(), tasks);

        let stop = lane.engine.lifecycle.stop(second);
        let (fate, ()) = tokio::join!(biased; lane.serve(Label::default()), stop);
        assert!(matches!(fate, Fate::Dropped));
    }

    #[tokio::test(start_paused = true)]
    async fn a_ticket_of_a_replaced_backend_drops_nothing_in_the_new_one() {
        let lane = one_worker(Duration::from_secs(1), Abandoned::Drop);
        let mut old = Box::pin(lane.serve(Label::default()));
        assert!(old.as_mut().now_or_never().is_none());
        lane.drop_all_work();
        let mut new = Box::pin(lane.serve(Label::default()));
        assert!(new.as_mut().now_or_never().is_none());
        drop(old);
        assert!(matches!(new.await, Fate::Success));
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

    #[tokio::test(start_paused = true)]
    async fn an_upstream_that_hangs_is_not_waited_for_long_once_the_caller_has_gone() {
        let (lane, start) = (one_worker(Duration::ZERO, Abandoned::Serve), Instant::now());
        let job = Job {
            visit: lane.greet(Label::default()),
            step: None,
            behalf: None,
            reply: oneshot::channel().0,
        };
        (lane.go_on(job, 0, None, Some(ABANDONED_WAIT), std::future::pending())).await;
        assert_eq!(start.elapsed(), ABANDONED_WAIT);
    }

    /// Notes, each time that it is woken, whether the lane's lock was free.
    struct Probe(Arc<Lane>, Mutex<Vec<bool>>);

    impl Wake for Probe {
        fn wake(self: Arc<Self>) {
            let is_free = self.0.queue.try_lock().is_ok();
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
                "replaced" => lane.set_faults(&limited, None, Vec::new()).send(),
                _ => lane.drop_all_work(),
            }
            assert_eq!(*probe.1.lock().unwrap(), [true], "{end}");
        }
    }
}
