//! Single changes that make a system stable at its load, each confirmed in the simulator.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stormbreak::unstable::{BudgetRule, Resolved, resolve};
use stormbreak::{Budget, Settings, Share};
use stormbreak_scenario::{Abandoned, BackendSpec, Driver, HopPolicy, Lane, Order};
use stormbreak_sim::SimError;

use super::dimensions::Dimensions;
use super::experiment::{Engine, Shock};
use super::mean_field::{MeanField, obstacle};
use super::reach::Reach;
use super::search::last_passing;
use super::simulated::Simulated;
use super::subject::Subject;

/// The share of a setting to which it is searched.
const RESOLUTION: f64 = 0.1;

/// To leave a margin, a remedy has to drain a full queue within this many seconds, stretched...
pub(super) const WITHIN_S: u32 = 60;

/// ...at this share more than the scenario's load, or halfway to capacity if that is less.
pub(super) const EXTRA_LOAD: f64 = 0.05;

/// The most services of a graph that are changed, each by itself.
const MOST_SERVICES: usize = 2;

/// The same for hops.
const MOST_HOPS: usize = 4;

/// One change to the callers or a service.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "change", content = "to", rename_all = "snake_case")]
pub enum Change {
    /// At most this many attempts a call.
    MaxAttempts(u32),
    /// The library's token-bucket budget.
    TokenBucket,
    /// A ratio budget of this many retries for 100 calls.
    RatioBudgetPercent(u32),
    /// A queue of this length.
    Queue(u32),
    /// This many workers.
    Workers(u32),
    /// The service drops work whose caller has given up.
    DropAbandoned,
    /// The service serves first attempts before retries.
    FreshFirst,
}

/// A change under which a full queue drains at the scenario's load. Unless it names a service or a
/// hop, it is for every service, or every hop that is not pinned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remedy {
    /// What to change.
    #[serde(flatten)]
    pub change: Change,
    /// The one service of a graph to change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// The one hop of a graph to change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hop: Option<HopEnds>,
    /// Seconds that the full queue then takes to drain, in the slowest of three runs.
    pub recovery_s: f64,
}

/// Names a hop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HopEnds {
    /// The client or service that calls.
    pub from: String,
    /// The service that is called.
    pub to: String,
}

/// Where a change is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Everywhere,
    Service(usize),
    Hop(usize),
}

impl Place {
    /// A service that lists one callee twice has two hops of one name, which change together.
    fn has_hop(self, lane: &Lane, index: usize) -> bool {
        let hops = &lane.topology.hops;
        match self {
            Self::Everywhere => hops[index].mode.is_none(),
            Self::Hop(it) => (&hops[it].from, hops[it].to) == (&hops[index].from, hops[index].to),
            Self::Service(_) => false,
        }
    }

    fn apply(self, change: Change, lane: &mut Lane) {
        for index in 0..lane.hops.len() {
            if self.has_hop(lane, index) {
                change.apply_to_hop(&mut lane.hops[index]);
            }
        }
        for (index, service) in lane.topology.services.iter_mut().enumerate() {
            if [Self::Everywhere, Self::Service(index)].contains(&self) {
                change.apply_to_service(&mut service.spec);
            }
        }
    }
}

impl Change {
    fn apply_to_hop(self, hop: &mut HopPolicy) {
        let settings = hop.settings.clone();
        let budget = match self {
            Self::TokenBucket => Budget::token_bucket(),
            Self::RatioBudgetPercent(percent) => Budget::ratio(Share::percent(percent.into())),
            Self::MaxAttempts(most)
                if resolve(&settings).is_ok_and(|it| it.max_attempts > most) =>
            {
                return hop.settings = settings.max_attempts(most);
            }
            _ => return,
        };
        hop.driver = Driver::Library;
        hop.settings = settings.overlay(&Settings::new().budget(budget));
    }

    fn apply_to_service(self, spec: &mut BackendSpec) {
        match self {
            Self::Queue(length) => spec.queue = Some(length),
            Self::Workers(count) => spec.workers = Some(count),
            Self::DropAbandoned => spec.abandoned = Abandoned::Drop,
            Self::FreshFirst => spec.order = Order::FreshFirst,
            Self::MaxAttempts(_) | Self::TokenBucket | Self::RatioBudgetPercent(_) => {}
        }
    }
}

/// A change to try.
enum Candidate {
    Switch(Change),
    /// A number to turn from its `safest` setting towards one that is known or likely to fail.
    Dial {
        change: fn(u32) -> Change,
        safest: f64,
        failing: f64,
    },
}

fn dial(change: fn(u32) -> Change, safest: f64, failing: f64) -> Candidate {
    Candidate::Dial {
        change,
        safest: safest.ceil(),
        failing,
    }
}

/// The changes that make `subject` stable, each at the mildest setting found to work.
pub(super) fn remedies(
    subject: &Subject,
    dimensions: &Dimensions,
    simulator: &Simulated,
    seed: u64,
) -> Result<Vec<Remedy>, SimError> {
    let mildest = |(place, candidate): (Place, Candidate)| {
        let confirm = |change| confirm(subject, &simulator.effort.suspects, place, change, seed);
        match candidate {
            Candidate::Switch(change) => confirm(change),
            Candidate::Dial { change, safest, .. } if !simulator.effort.is_thorough() => {
                confirm(change(safest as u32))
            }
            Candidate::Dial {
                change,
                safest,
                failing,
            } => {
                let mut best = confirm(change(safest as u32))?;
                let mut tried = vec![(best.change, true)];
                last_passing(safest, failing, RESOLUTION, |setting| {
                    let next = change(setting.round() as u32);
                    if let Some(&(_, worked)) = tried.iter().find(|(earlier, _)| *earlier == next) {
                        return worked;
                    }
                    let remedy = confirm(next);
                    let worked = remedy.is_some();
                    tried.push((next, worked));
                    if let Some(remedy) = remedy {
                        best = remedy;
                    }
                    worked
                });
                Some(best)
            }
        }
    };
    let mut candidates = Vec::new();
    for place in places(subject, dimensions, simulator) {
        let mut here = on_hops(subject, dimensions, place)?;
        here.extend(on_services(subject, simulator.reach, place)?);
        candidates.extend(here.into_iter().map(|candidate| (place, candidate)));
    }
    Ok(candidates.into_par_iter().filter_map(mildest).collect())
}

fn confirm(
    subject: &Subject,
    suspects: &[usize],
    place: Place,
    change: Change,
    seed: u64,
) -> Option<Remedy> {
    let mut changed = subject.clone();
    place.apply(change, &mut changed.lane);
    let dimensions = Dimensions::of(&changed).ok()??;
    let halfway = f64::midpoint(subject.demand.load, dimensions.ceiling);
    let load = halfway.min(subject.demand.load * (1.0 + EXTRA_LOAD));
    let simulator = Simulated::new(&changed, &dimensions, seed);
    let mut recovery_s = 0.0;
    let reach = simulator.reach;
    if reach.is_cut_short() {
        return None;
    }
    for shock in suspects.iter().flat_map(|&service| reach.trials(service)) {
        let shock = Shock {
            horizon: WITHIN_S * reach.stretch,
            ..shock
        };
        // The model leaves out chance, so it catches a setting that only escapes by luck.
        if obstacle(&changed).ok()?.is_none() {
            MeanField::new(&changed, reach)
                .ok()?
                .recovery(load, shock)?;
        }
        recovery_s = simulator.slowest_recovery(load, shock)?.max(recovery_s);
    }
    let (service, hop) = match place {
        Place::Service(service) if subject.is_graph() => {
            (Some(subject.name_of(service).to_owned()), None)
        }
        Place::Hop(hop) => {
            let hop = &subject.lane.topology.hops[hop];
            let (from, to) = (hop.from.clone(), subject.name_of(hop.to).to_owned());
            (None, Some(HopEnds { from, to }))
        }
        _ => (None, None),
    };
    Some(Remedy {
        change,
        service,
        hop,
        recovery_s,
    })
}

/// Everywhere, the services that stay down, and in a graph the hops nearest above those.
fn places(subject: &Subject, dimensions: &Dimensions, simulator: &Simulated) -> Vec<Place> {
    let mut places = vec![Place::Everywhere];
    if !subject.is_graph() {
        places.push(Place::Service(0));
        return places;
    }
    if !simulator.effort.is_thorough() {
        return places;
    }
    let sticks = |&service: &usize| {
        dimensions.services[service].capacity.is_finite()
            && simulator.sticks(subject.demand.load, service)
    };
    // Past capacity every shock sticks, and only the bottleneck is to blame.
    let mut services = vec![dimensions.bottleneck];
    if subject.demand.load < dimensions.ceiling {
        let suspects = simulator.effort.suspects.iter().copied();
        services.splice(..0, suspects.filter(sticks).take(MOST_SERVICES));
        services.truncate(MOST_SERVICES);
        services.dedup();
    }
    places.extend(services.iter().copied().map(Place::Service));

    let (lane, mut hops, mut next) = (&subject.lane, Vec::<Place>::new(), 0);
    while let Some(&service) = services.get(next).filter(|_| hops.len() < MOST_HOPS) {
        for (index, hop) in lane.topology.hops.iter().enumerate() {
            let is_known = hops.iter().any(|known| known.has_hop(lane, index));
            if hop.to == service && subject.uses(index) && !is_known && hops.len() < MOST_HOPS {
                hops.push(Place::Hop(index));
                services.extend(hop.caller);
            }
        }
        next += 1;
    }
    places.extend(hops);
    places
}

fn policies_at(subject: &Subject, place: Place) -> Result<Vec<Resolved>, SimError> {
    let lane = &subject.lane;
    let hops = (0..lane.hops.len()).filter(|&hop| place.has_hop(lane, hop));
    hops.map(|hop| Ok(resolve(&lane.hops[hop].settings)?))
        .collect()
}

fn most_attempts(policies: &[Resolved]) -> Option<f64> {
    (policies.iter().map(Resolved::attempt_limit).max()).map(f64::from)
}

fn on_hops(
    subject: &Subject,
    dimensions: &Dimensions,
    place: Place,
) -> Result<Vec<Candidate>, SimError> {
    let (policies, mut candidates) = (policies_at(subject, place)?, Vec::new());
    let Some(attempts) = most_attempts(&policies).filter(|&attempts| attempts > 1.0) else {
        return Ok(candidates);
    };
    let room = dimensions.ceiling / subject.demand.load;
    // Each attempt adds the load once more, so more than fill the capacity are no use.
    let too_many = attempts.min(room.ceil() + 1.0);
    candidates.push(dial(Change::MaxAttempts, 1.0, too_many));
    let has_bucket = |policy: &Resolved| matches!(policy.budget, BudgetRule::TokenBucket { .. });
    if !policies.iter().all(has_bucket) {
        candidates.push(Candidate::Switch(Change::TokenBucket));
    }
    // A budget past the headroom can escape while it happens to be spent, which is only luck.
    let headroom = (100.0 * (room - 1.0)).min(100.0);
    if headroom >= 2.0 && place == Place::Everywhere {
        candidates.push(dial(Change::RatioBudgetPercent, headroom / 8.0, headroom));
    }
    Ok(candidates)
}

fn on_services(subject: &Subject, reach: Reach, place: Place) -> Result<Vec<Candidate>, SimError> {
    let dimensions = reach.dimensions;
    let (services, mut candidates) = (&subject.lane.topology.services, Vec::new());
    let index = match place {
        Place::Service(index) if dimensions.services[index].queues() => index,
        Place::Everywhere if subject.is_graph() => {
            // A service that drops a request also stops its hops, so one with no limit counts too.
            let serves = (services.iter()).any(|it| it.spec.abandoned == Abandoned::Serve);
            candidates.extend(serves.then_some(Candidate::Switch(Change::DropAbandoned)));
            return Ok(candidates);
        }
        _ => return Ok(candidates),
    };
    let (spec, service) = (&services[index].spec, &dimensions.services[index]);
    let (attempts, most_counted) = if subject.is_graph() {
        (service.amplification, 100.0)
    } else {
        let of_mode = f64::from(resolve(&subject.lane.settings)?.attempt_limit());
        let policies = policies_at(subject, Place::Everywhere)?;
        (most_attempts(&policies).unwrap_or(of_mode), 10.0)
    };
    // A queue does harm when its wait outlasts the callers' patience.
    let served_in_time = service.throughput * service.patience.min(reach.worst_stall);
    let too_long = (service.full_queue.unwrap_or(f64::INFINITY)).min(2.0 * served_in_time);
    if too_long > 1.0 {
        candidates.push(dial(Change::Queue, too_long / 8.0, too_long));
    }
    if spec.abandoned == Abandoned::Serve {
        candidates.push(Candidate::Switch(Change::DropAbandoned));
    }
    if spec.order != Order::FreshFirst && attempts > 1.0 {
        candidates.push(Candidate::Switch(Change::FreshFirst));
    }
    let workers = spec.workers.map_or(1.0, f64::from);
    let requests = subject.demand.load * subject.requests_per_call[index];
    let for_every_attempt =
        workers * requests * attempts.clamp(2.0, most_counted) / service.throughput;
    let plenty = 1.5 * for_every_attempt.max(workers);
    candidates.push(dial(Change::Workers, plenty, workers));
    Ok(candidates)
}
