//! How each service answers while nothing queues and nothing is retried.

use std::time::Duration;

use stormbreak::unstable::{Resolved, resolve};
use stormbreak::{Budget, Gate};
use stormbreak_measure::event::{Event, Outcome, Sink};
use stormbreak_measure::statistics::mean;
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Driver, Lane, Load, SECOND, ServiceTime};
use stormbreak_sim::{SimError, Simulation};

use super::demand::requests_from;

/// Requests in the run that measures a graph, over all its services.
const MEASURED_REQUESTS: f64 = 200_000.0;

/// Seconds for which calls start in that run.
pub(super) const MEASURED_S: u64 = 100;

/// The quiet clients make up to this share of its calls, so that a busy one cannot crowd them out.
const QUIET_SHARE: f64 = 0.04;

/// Standard deviations by which a count of requests may fall short of the expected one by chance.
const CHANCE: f64 = 4.0;

/// One service with workers to spare.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Idle {
    /// The share of attempts that it answers well and in time.
    pub(super) success: f64,
    /// Mean seconds until an attempt is answered or given up.
    pub(super) attempt_secs: f64,
    /// Mean seconds for which a request waits for its hops.
    pub(super) waiting_secs: f64,
    /// The share of the requests meant for it that are never sent, as something fails before.
    pub(super) spared: f64,
}

/// Seconds for which a caller waits for one attempt.
pub(super) fn patience(policy: &Resolved) -> f64 {
    secs(policy.attempt_timeout).min(secs(policy.deadline))
}

/// A limit in seconds, which is infinite if there is none.
pub(super) fn secs(limit: Option<Duration>) -> f64 {
    limit.map_or(f64::INFINITY, |limit| limit.as_secs_f64())
}

/// `lane` with workers to spare and no rate limit, under a load that makes about `requests`.
pub(super) fn without_limits(lane: &Lane, shares: &[f64], requests: f64) -> Lane {
    let least = QUIET_SHARE / shares.len() as f64;
    let raised = |&share: &f64| if share > 0.0 { share.max(least) } else { 0.0 };
    let shares = || shares.iter().map(raised);
    let per_call: f64 = requests_from(&lane.topology, shares()).iter().sum();
    let steady = |share| Load::steady(share * (requests / per_call) / MEASURED_S as f64);
    let mut lane = lane.clone();
    lane.topology.duration = Duration::from_secs(MEASURED_S);
    lane.topology.loads = shares().map(steady).collect();
    for service in &mut lane.topology.services {
        (service.spec.workers, service.spec.rate_limit) = (None, None);
    }
    lane
}

impl Idle {
    /// A lone service, whose own times say all. Each client makes its share of the calls. With it
    /// comes the share of attempts that succeed on each hop.
    pub(super) fn worked_out(
        lane: &Lane,
        shares: &[f64],
    ) -> Result<(Vec<Self>, Vec<f64>), SimError> {
        let times = ServiceTimes::sample(&lane.backend().service_time);
        let (mut idle, mut hop_success) = (Self::default(), Vec::new());
        let unfailed = 1.0 - lane.backend().failure_rate;
        for (hop, share) in lane.hops.iter().zip(shares) {
            let patience = patience(&resolve(&hop.settings)?);
            hop_success.push(unfailed * times.share_under(patience));
            idle.success += share * times.share_under(patience);
            idle.attempt_secs += share * times.mean_cut_at(patience);
        }
        idle.success *= unfailed;
        Ok((vec![idle], hop_success))
    }

    /// Each service of a graph, from a run with no limits: an answer there depends on the timeouts
    /// and failures of all below it. With them comes the share of attempts that succeed on each hop.
    pub(super) fn measured(lane: &Lane, shares: &[f64]) -> Result<(Vec<Self>, Vec<f64>), SimError> {
        let mut lane = without_limits(lane, shares, MEASURED_REQUESTS);
        for hop in &mut lane.hops {
            let once = hop.settings.clone().max_attempts(1);
            hop.settings = once.budget(Budget::none()).gate(Gate::none());
            hop.driver = Driver::Library;
        }
        let hops = ByHop(vec![Attempts::default(); lane.hops.len()]);
        let mut simulation = Simulation::new(&lane, 0, hops)?;
        simulation.run_to_end()?;
        let (ByHop(hops), topology) = (simulation.into_sink(), &lane.topology);

        let mut received = vec![Attempts::default(); topology.services.len()];
        for (hop, sent) in topology.hops.iter().zip(&hops) {
            received[hop.to].add(*sent);
        }
        let calls = hops[..shares.len()].iter().map(|sent| sent.arrived);
        let meant = requests_from(topology, calls);
        let each = topology.services.iter().zip(received).zip(meant);
        let idle = each.map(|((service, received), meant)| {
            let missing = meant - received.arrived;
            let requests = received.count.max(1.0);
            let attempt_secs = received.secs / requests;
            let made = hops[service.hops.clone()].iter();
            let in_turn = made.map(|sent| sent.secs).sum::<f64>() / requests;
            let after_work = attempt_secs - service.spec.service_time.mean_secs();
            Self {
                success: received.success(),
                attempt_secs,
                waiting_secs: match service.parallel {
                    true => after_work.min(in_turn).max(0.0),
                    false => in_turn,
                },
                spared: match missing > CHANCE * meant.sqrt() {
                    true => missing / meant,
                    false => 0.0,
                },
            }
        });
        Ok((idle.collect(), hops.iter().map(Attempts::success).collect()))
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Attempts {
    arrived: f64,
    count: f64,
    succeeded: f64,
    secs: f64,
}

impl Attempts {
    /// A few lucky attempts must not set a standard that no run can meet.
    fn success(&self) -> f64 {
        self.succeeded / (self.count + 2.0)
    }

    fn add(&mut self, more: Self) {
        self.arrived += more.arrived;
        self.count += more.count;
        self.succeeded += more.succeeded;
        self.secs += more.secs;
    }
}

struct ByHop(Vec<Attempts>);

impl Sink for ByHop {
    fn record(&mut self, event: Event) {
        let sent = &mut self.0[event.hop() as usize];
        match event {
            Event::Arrived { .. } => sent.arrived += 1.0,
            Event::AttemptEnded {
                latency, outcome, ..
            } => {
                sent.count += 1.0;
                sent.succeeded += f64::from(outcome == Outcome::Success);
                sent.secs += latency as f64 / SECOND as f64;
            }
            _ => {}
        }
    }
}

/// A sorted sample of service times in seconds, which stands in for any distribution.
#[derive(Clone, Debug)]
pub(super) struct ServiceTimes(Vec<f64>);

impl ServiceTimes {
    pub(super) fn sample(distribution: &ServiceTime) -> Self {
        let mut generator = Stream::Service.generator(0, 0);
        let mut times: Vec<f64> = (0..8192)
            .map(|_| distribution.draw_secs(&mut generator))
            .collect();
        times.sort_by(f64::total_cmp);
        Self(times)
    }

    pub(super) fn share_under(&self, secs: f64) -> f64 {
        self.0.partition_point(|&time| time < secs) as f64 / self.0.len() as f64
    }

    fn mean_cut_at(&self, secs: f64) -> f64 {
        mean(self.0.iter().map(|time| time.min(secs))).unwrap_or(0.0)
    }
}
