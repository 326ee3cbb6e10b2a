//! Single changes that make a system stable at its load, each confirmed in the simulator.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stormbreak::unstable::{BudgetRule, Resolved, resolve};
use stormbreak::{Budget, Settings, Share};
use stormbreak_scenario::{Abandoned, Driver, Lane, Order};
use stormbreak_sim::SimError;

use super::experiment::{Engine, Shock};
use super::mean_field::{MeanField, obstacle};
use super::search::last_passing;
use super::simulated::Simulated;
use super::subject::{Dimensions, Subject};

/// The share of a setting to which it is searched.
const RESOLUTION: f64 = 0.1;

/// To leave a margin, a remedy has to drain a full queue within this many seconds...
pub(super) const WITHIN_S: u32 = 60;

/// ...at this share more than the scenario's load, or halfway to capacity if that is less.
pub(super) const EXTRA_LOAD: f64 = 0.05;

/// One change to the callers or the backend.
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
    /// The backend drops work whose caller has given up.
    DropAbandoned,
    /// The backend serves first attempts before retries.
    FreshFirst,
}

/// A change under which a full queue drains at the scenario's load.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remedy {
    /// What to change.
    #[serde(flatten)]
    pub change: Change,
    /// Seconds that the full queue then takes to drain, in the slowest of three runs.
    pub recovery_s: f64,
}

impl Change {
    fn apply(self, lane: &mut Lane) {
        let backend = &mut lane.topology.backend_mut().spec;
        let mut with_budget = |budget| {
            lane.driver = Driver::Library;
            lane.settings = lane
                .settings
                .clone()
                .overlay(&Settings::new().budget(budget));
        };
        match self {
            Self::TokenBucket => with_budget(Budget::token_bucket()),
            Self::RatioBudgetPercent(percent) => {
                with_budget(Budget::ratio(Share::percent(percent.into())))
            }
            Self::MaxAttempts(most) => lane.settings = lane.settings.clone().max_attempts(most),
            Self::Queue(length) => backend.queue = Some(length),
            Self::Workers(count) => backend.workers = Some(count),
            Self::DropAbandoned => backend.abandoned = Abandoned::Drop,
            Self::FreshFirst => backend.order = Order::FreshFirst,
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

/// The changes that make `subject` stable, each at the mildest setting found to work.
pub(super) fn remedies(
    subject: &Subject,
    dimensions: &Dimensions,
    seed: u64,
) -> Result<Vec<Remedy>, SimError> {
    let confirm = |change| confirm(subject, change, seed);
    let mildest = |candidate: Candidate| match candidate {
        Candidate::Switch(change) => confirm(change),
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
                tried.push((next, remedy.is_some()));
                best = remedy.unwrap_or(best);
                remedy.is_some()
            });
            Some(best)
        }
    };
    let candidates = candidates(subject, &resolve(&subject.lane.settings)?, dimensions);
    Ok(candidates.into_par_iter().filter_map(mildest).collect())
}

fn confirm(subject: &Subject, change: Change, seed: u64) -> Option<Remedy> {
    let mut changed = subject.clone();
    change.apply(&mut changed.lane);
    let dimensions = changed.dimensions().ok()??;
    let halfway = f64::midpoint(subject.load, dimensions.capacity);
    let load = halfway.min(subject.load * (1.0 + EXTRA_LOAD));
    let shock = Shock {
        horizon: WITHIN_S,
        ..Shock::worst(&dimensions)
    };
    // The model leaves out chance, so it catches a setting that only escapes by luck.
    if obstacle(&changed).ok()?.is_none() {
        MeanField::new(&changed, &dimensions)
            .ok()?
            .recovery(load, shock)?;
    }
    let recovery_s = Simulated::new(&changed, dimensions, seed).slowest_recovery(load, shock)?;
    Some(Remedy { change, recovery_s })
}

fn candidates(subject: &Subject, policy: &Resolved, dimensions: &Dimensions) -> Vec<Candidate> {
    let backend = subject.lane.backend();
    let attempts = f64::from(policy.attempt_limit());
    let workers = backend.workers.map_or(1.0, f64::from);
    let dial = |change, safest: f64, failing| Candidate::Dial {
        change,
        safest: safest.ceil(),
        failing,
    };
    let mut candidates = Vec::new();
    if attempts > 1.0 {
        // Each attempt adds the load once more, so more than fill the capacity are no use.
        let too_many = attempts.min((dimensions.capacity / subject.load).ceil() + 1.0);
        candidates.push(dial(Change::MaxAttempts, 1.0, too_many));
        if !matches!(policy.budget, BudgetRule::TokenBucket { .. }) {
            candidates.push(Candidate::Switch(Change::TokenBucket));
        }
        // A budget past the headroom can escape while it happens to be spent, which is only luck.
        let headroom = (100.0 * (dimensions.capacity / subject.load - 1.0)).min(100.0);
        if headroom >= 2.0 {
            candidates.push(dial(Change::RatioBudgetPercent, headroom / 8.0, headroom));
        }
    }
    // A queue does harm when its wait outlasts the callers' patience.
    let served_in_time = dimensions.capacity * dimensions.patience.min(dimensions.worst_stall);
    let too_long = backend
        .queue
        .map_or(f64::INFINITY, f64::from)
        .min(2.0 * served_in_time);
    if too_long > 1.0 {
        candidates.push(dial(Change::Queue, too_long / 8.0, too_long));
    }
    if backend.abandoned == Abandoned::Serve {
        candidates.push(Candidate::Switch(Change::DropAbandoned));
    }
    if backend.order != Order::FreshFirst && attempts > 1.0 {
        candidates.push(Candidate::Switch(Change::FreshFirst));
    }
    let for_every_attempt =
        workers * subject.load * attempts.clamp(2.0, 10.0) / dimensions.capacity;
    candidates.push(dial(
        Change::Workers,
        1.5 * for_every_attempt.max(workers),
        workers,
    ));
    candidates
}
