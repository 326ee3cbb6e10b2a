//! The mean-field model: requests as a fluid, with no chance in it.
//!
//! In a first-in, first-out queue an attempt's wait is known when it arrives. That gives the share
//! of attempts that time out, and so the retries that will arrive one timeout and one backoff later.

use stormbreak::unstable::{BudgetRule, GateRule, HedgeAfter, resolve};
use stormbreak_scenario::{Abandoned, Driver, Order};
use stormbreak_sim::SimError;

use super::experiment::{Engine, HOLD_S, HORIZON_S, Shock};
use super::idle::ServiceTimes;
use super::reach::Reach;
use super::schedule::{MOST_STAGES, Retry, Stage, stages};
use super::subject::Subject;

/// Bounds on the time step in seconds before they are stretched. It is otherwise a twentieth of a timeout.
const STEP: (f64, f64) = (0.005, 0.05);

#[derive(Debug)]
pub(super) struct MeanField<'a> {
    subject: &'a Subject,
    times: ServiceTimes,
    capacity: f64,
    step: f64,
    stretch: f64,
    /// Every caller's stages, one caller after another, each with its share of new calls.
    stages: Vec<(Stage, f64)>,
}

/// What the model cannot express about `subject`, if anything.
pub(super) fn obstacle(subject: &Subject) -> Result<Option<&'static str>, SimError> {
    if subject.is_graph() {
        return Ok(Some("the mean-field model has only one queue"));
    }
    let backend = subject.lane.backend();
    let mut obstacles = vec![
        (
            subject
                .lane
                .hops
                .iter()
                .any(|hop| hop.retry_on.is_some_and(|it| !(it.error && it.timeout))),
            "only some failures are retried",
        ),
        (subject.loops(), "a loop's calls wait for each other"),
        (backend.shield.is_on(), "a shield keeps state"),
        (backend.rate_limit.is_some(), "a rate limit keeps state"),
        (
            backend.abandoned == Abandoned::Drop,
            "the backend drops abandoned work",
        ),
        (
            backend.order != Order::Fifo,
            "the queue is not first in, first out",
        ),
    ];
    for ((settings, driver), _) in subject.callers() {
        let policy = resolve(settings)?;
        obstacles.extend([
            (driver != Driver::Library, "a controller keeps state"),
            (
                policy.hedge != HedgeAfter::Never,
                "a hedged call has several attempts in flight",
            ),
            (policy.gate != GateRule::None {}, "a gate keeps state"),
            (policy.budget != BudgetRule::None {}, "a budget keeps state"),
            (
                policy.attempt_limit() > MOST_STAGES,
                "a call may make too many attempts to follow",
            ),
        ]);
    }
    Ok(obstacles
        .into_iter()
        .find_map(|(applies, why)| applies.then_some(why)))
}

impl<'a> MeanField<'a> {
    /// The model of a subject that has no [`obstacle`].
    pub(super) fn new(subject: &'a Subject, reach: Reach) -> Result<Self, SimError> {
        let (dimensions, stretch) = (reach.dimensions, f64::from(reach.stretch));
        let mut all = Vec::new();
        for ((settings, _), share) in subject.callers() {
            let new_calls = std::iter::once(share).chain(std::iter::repeat(0.0));
            all.extend(stages(&settings.build()?).into_iter().zip(new_calls));
        }
        Ok(Self {
            subject,
            times: ServiceTimes::sample(&subject.lane.backend().service_time),
            capacity: dimensions.capacity,
            step: (dimensions.patience / 20.0).clamp(STEP.0 * stretch, STEP.1 * stretch),
            stretch,
            stages: all,
        })
    }

    /// Books the retries of `offered` attempts of one stage, of which `accepted` join the queue.
    fn book_retries(
        &self,
        due: &mut Timetable,
        stage: usize,
        [offered, accepted]: [f64; 2],
        wait: f64,
    ) {
        let backend = self.subject.lane.backend();
        let Stage {
            patience,
            after_timeout,
            after_error,
        } = &self.stages[stage].0;
        let answered = accepted * self.times.share_under(patience - wait);
        let answer_time = wait + backend.service_time.mean_secs();
        due.book(stage + 1, offered - accepted, 0.0, after_error);
        due.book(
            stage + 1,
            answered * backend.failure_rate,
            answer_time,
            after_error,
        );
        due.book(stage + 1, accepted - answered, *patience, after_timeout);
    }
}

impl Engine for MeanField<'_> {
    const RESOLUTION: f64 = 0.002;

    fn recovery(&self, load: f64, shock: Shock) -> Option<f64> {
        let limit = self.subject.lane.backend().queue.map(f64::from);
        let mut due = Timetable::new(self.stages.len(), self.step, self.stretch);
        let (hold, settled) = (
            f64::from(HOLD_S) * self.stretch,
            shock.end() + f64::from(shock.settle),
        );
        let mut offered = vec![0.0; self.stages.len()];
        let (mut queue, mut last_backlog) = (0.0_f64, shock.end());
        let mut now = 0.0;
        while last_backlog - shock.end() <= f64::from(shock.horizon) {
            if now - last_backlog.max(settled) >= hold {
                return Some(last_backlog - shock.end());
            }
            let stalled = (shock.warm_up..shock.fault_end()).contains(&now);
            if (shock.fault_end()..shock.end()).contains(&now) {
                queue = limit.unwrap_or(queue);
            }
            for (stage, (_, new_calls)) in self.stages.iter().enumerate() {
                offered[stage] = due.take(stage) + new_calls * load * self.step;
            }
            let total: f64 = offered.iter().sum();
            let served = if stalled {
                0.0
            } else {
                self.capacity * self.step
            };
            let room = limit.map_or(total, |limit| (limit - queue + served).max(0.0));
            let admitted = if total > room { room / total } else { 1.0 };
            let wait = queue / self.capacity
                + if stalled {
                    shock.fault_end() - now
                } else {
                    0.0
                };
            for (stage, &attempts) in offered.iter().enumerate() {
                self.book_retries(&mut due, stage, [attempts, attempts * admitted], wait);
            }
            now += self.step;
            due.advance();
            // Turning work away counts as a backlog, since a queue of no length is always empty.
            if queue + total > served {
                last_backlog = last_backlog.max(now);
            }
            queue = (queue + total * admitted - served).max(0.0);
        }
        None
    }
}

/// Retries that have yet to arrive, by stage and by time step, in a ring.
struct Timetable {
    due: Vec<f64>,
    stages: usize,
    steps: usize,
    step: f64,
    now: usize,
}

impl Timetable {
    fn new(stages: usize, step: f64, stretch: f64) -> Self {
        let steps = ((f64::from(HORIZON_S) * stretch / step) as usize).next_power_of_two();
        Self {
            due: vec![0.0; stages * steps],
            stages,
            steps,
            step,
            now: 0,
        }
    }

    fn slot(&mut self, stage: usize, ahead: usize) -> &mut f64 {
        &mut self.due[((self.now + ahead) & (self.steps - 1)) * self.stages + stage]
    }

    fn take(&mut self, stage: usize) -> f64 {
        std::mem::take(self.slot(stage, 0))
    }

    fn advance(&mut self) {
        self.now += 1;
    }

    /// Books the retries of `failures` attempts that fail `delay` seconds from now.
    fn book(&mut self, stage: usize, failures: f64, delay: f64, retry: &Retry) {
        let each = failures * retry.share / retry.waits.len() as f64;
        if each > 0.0 {
            for wait in retry.waits {
                // Rounding to one step would bunch retries as the wait changes, and start ripples.
                let ahead = ((delay + wait) / self.step).clamp(1.0, (self.steps - 2) as f64);
                let step = ahead as usize;
                let late_share = ahead - step as f64;
                *self.slot(stage, step) += each * (1.0 - late_share);
                *self.slot(stage, step + 1) += each * late_share;
            }
        }
    }
}
