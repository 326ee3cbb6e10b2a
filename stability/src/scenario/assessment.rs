//! Everything that `stability SCENARIO` reports, gathered in the shape of its JSON.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stormbreak_scenario::version::STABILITY;
use stormbreak_scenario::{Lane, Scenario};
use stormbreak_sim::{SimError, Simulation};

use super::demand::{Demand, looping_workers};
use super::dimensions::Dimensions;
use super::effort::MOST_COST;
use super::experiment::HORIZON_S;
use super::futility::Failing;
use super::map::RecoveryMap;
use super::mean_field::{self, MeanField};
use super::notes;
use super::remedy::{Remedy, remedies};
use super::search::{Finding, Verdict};
use super::simulated::Simulated;
use super::subject::Subject;
use super::unqueued;

/// The mean-field model stands if its safe rate is within this share of the simulator's.
const AGREEMENT: f64 = 0.1;

/// The stability of one scenario under each of several modes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    /// The format's version.
    pub version: u32,
    /// The scenario's name.
    pub scenario: String,
    /// The seed of the first simulated run of each experiment.
    pub seed: u64,
    /// The scenario's steady calls a second, over all clients.
    pub load: f64,
    /// One for each mode.
    pub modes: Vec<ModeAssessment>,
}

/// Where a mode's figures come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The mean-field model.
    MeanField,
    /// The search in the simulator.
    Simulator,
    /// Neither was needed, because no queue can form.
    NoQueue,
}

/// The stability of one mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModeAssessment {
    /// The mode's name.
    pub name: String,
    /// The answer.
    #[serde(flatten)]
    pub finding: Finding,
    /// What is added for several services.
    #[serde(flatten)]
    pub graph: Option<GraphFinding>,
    /// What is added for clients that loop.
    #[serde(flatten)]
    pub loops: Option<LoopFinding>,
    /// Calls a second at which first attempts alone saturate a service.
    pub capacity: Option<f64>,
    /// Seconds after a shock within which it must heal. Absent if that is the usual 300.
    #[serde(default = "usual_horizon", skip_serializing_if = "is_usual_horizon")]
    pub horizon_s: u32,
    /// Where the answer comes from.
    pub method: Method,
    /// What the mean-field model says, where it applies.
    pub mean_field: Option<Finding>,
    /// What the search in the simulator says.
    pub simulator: Option<Finding>,
    /// What a reader should know about the method, a sentence each.
    pub notes: Vec<String>,
    /// Changes that would make it stable.
    pub remedies: Vec<Remedy>,
    /// Time to recover, by the same method as the answer.
    pub map: Option<RecoveryMap>,
}

fn usual_horizon() -> u32 {
    HORIZON_S
}

fn is_usual_horizon(seconds: &u32) -> bool {
    *seconds == HORIZON_S
}

/// Where a graph is weakest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphFinding {
    /// The service that sets the capacity. Null if none has a limit.
    pub bottleneck: Option<String>,
    /// The service that stays down just past the safe load. Null if no queue sets that load.
    pub limiting_service: Option<String>,
    /// The service whose stall tips it soonest. Null if no stall does, or none is needed.
    pub tipping_service: Option<String>,
    /// Services that were not stalled, to bound the work.
    pub untried_services: Vec<String>,
}

/// The load as the workers of all loops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopFinding {
    /// Those of the scenario.
    pub workers: u64,
    /// Those at the safe load. Null if no queue can form.
    pub safe_workers: Option<u64>,
}

/// Why a scenario cannot be assessed. Each is the input's fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AssessmentError {
    /// The simulator cannot run it.
    #[error(transparent)]
    Simulator(#[from] SimError),
    /// It is too busy to simulate hundreds of times.
    #[error(
        "at capacity the mode `{0}` makes over {MOST_COST} requests a second, and no smaller copy \
         would behave alike; assess a part of the scenario, or give its services fewer workers"
    )]
    TooBusy(String),
}

impl Assessment {
    /// Assesses each of `lanes`.
    ///
    /// # Errors
    ///
    /// If the simulator cannot run one of them, or one is too busy.
    pub fn of(scenario: &Scenario, lanes: &[Lane], seed: u64) -> Result<Self, AssessmentError> {
        let blank = Self::blank(scenario, lanes, seed)?;
        let assess = |lane| ModeAssessment::of(&Subject::new(lane)?, seed);
        let modes = lanes.par_iter().map(assess).collect::<Result<_, _>>()?;
        Ok(Self { modes, ..blank })
    }

    /// An assessment of the right shape with no figures, for finding mistakes before the work.
    ///
    /// # Errors
    ///
    /// If the simulator cannot run one of `lanes`.
    pub fn blank(scenario: &Scenario, lanes: &[Lane], seed: u64) -> Result<Self, SimError> {
        let blank = |lane| {
            Simulation::new(lane, seed, ())?;
            let findings = Some(Finding::UNLIMITED);
            Ok(ModeAssessment {
                mean_field: findings,
                simulator: findings,
                ..ModeAssessment::unlimited(lane, Verdict::Stable)
            })
        };
        Ok(Self {
            version: STABILITY.newest,
            scenario: scenario.name.clone(),
            seed,
            load: Demand::of(&scenario.topology()).load,
            modes: lanes.iter().map(blank).collect::<Result<_, SimError>>()?,
        })
    }
}

impl ModeAssessment {
    fn unlimited(lane: &Lane, verdict: Verdict) -> Self {
        let workers = lane.topology.loads.iter().map(looping_workers);
        let workers = workers.map(u64::from).sum();
        Self {
            name: lane.name.clone(),
            finding: Finding {
                verdict,
                ..Finding::UNLIMITED
            },
            graph: lane.topology.is_graph().then(GraphFinding::default),
            loops: (workers > 0).then_some(LoopFinding {
                workers,
                safe_workers: None,
            }),
            capacity: None,
            horizon_s: HORIZON_S,
            method: Method::NoQueue,
            mean_field: None,
            simulator: None,
            notes: vec![notes::unlimited(lane, verdict)],
            remedies: Vec::new(),
            map: None,
        }
    }

    /// No shock is tried, since there is no healthy state to return to.
    fn futile(subject: &Subject, dimensions: Option<&Dimensions>) -> Self {
        let blank = Self::unlimited(&subject.lane, Verdict::Overloaded);
        Self {
            finding: Finding::FUTILE,
            graph: subject.is_graph().then(|| GraphFinding {
                bottleneck: dimensions.map(|it| subject.name_of(it.bottleneck).to_owned()),
                ..GraphFinding::default()
            }),
            loops: blank.loops.map(|loops| LoopFinding {
                safe_workers: Some(0),
                ..loops
            }),
            capacity: dimensions.map(|it| it.capacity),
            method: Method::Simulator,
            simulator: Some(Finding::FUTILE),
            notes: Vec::new(),
            ..blank
        }
    }

    fn of(subject: &Subject, seed: u64) -> Result<Self, AssessmentError> {
        let (dimensions, failing) = (Dimensions::of(subject)?, Failing::worst(subject)?);
        let mut mode = match dimensions.as_ref() {
            any if failing.is_some_and(|it| it.is_futile()) => Self::futile(subject, any),
            Some(dimensions) => Self::searched(subject, dimensions, seed)?,
            None => Self::unlimited(&subject.lane, unqueued::verdict(subject, seed)?),
        };
        (mode.notes).splice(..0, failing.map(|it| notes::on_failing(subject, it)));
        Ok(mode)
    }

    fn searched(
        subject: &Subject,
        dimensions: &Dimensions,
        seed: u64,
    ) -> Result<Self, AssessmentError> {
        let mut simulator = Simulated::new(subject, dimensions, seed);
        if simulator.effort.cost > MOST_COST {
            return Err(AssessmentError::TooBusy(subject.lane.name.clone()));
        }
        let (simulated, tipping) = search(&mut simulator, subject);
        let (effort, factor, reach) = (&simulator.effort, simulator.factor, simulator.reach);
        let safe_rate = simulated.safe_rate.filter(|_| subject.is_graph());
        let limiting = safe_rate.map(|safe| simulator.limiting_service(safe));
        let mut notes =
            Vec::from_iter(notes::on_optional(subject, dimensions, simulated, limiting));
        notes.extend(notes::on_load(subject));
        notes.extend(notes::on_services(subject, reach));
        notes.extend(notes::on_reach(reach));
        notes.extend(notes::on_effort(subject, effort, factor));
        let suspects = &effort.suspects;
        let model = match mean_field::obstacle(subject)? {
            Some(why) => {
                notes.push(format!("Only the simulator was used, because {why}."));
                None
            }
            None => Some(MeanField::new(subject, reach)?),
        };
        let predicted = model
            .as_ref()
            .map(|model| Finding::search(model, subject, reach, suspects).0);
        let differs = predicted.is_some_and(|predicted| !agree(&predicted, &simulated));
        // The larger a system, the more it is like a fluid and the less like its small, noisy copy.
        // It is still never called stable against the simulator.
        let is_bolder = predicted.is_some_and(|it| it.verdict == Verdict::Stable)
            && simulated.verdict != Verdict::Stable;
        let model_stands = !differs || (factor > 1.0 && !is_bolder);
        let answer = model.zip(predicted).filter(|_| model_stands);
        let (method, finding) = match &answer {
            Some((_, predicted)) => (Method::MeanField, *predicted),
            None => (Method::Simulator, simulated),
        };
        notes.extend(differs.then(|| {
            format!(
                "The two methods differ, and the {method} answer is the one to trust at this size."
            )
        }));
        let stalled = tipping.unwrap_or(suspects[0]);
        let survey = || match &answer {
            Some((model, _)) => RecoveryMap::survey(model, reach, stalled),
            None => RecoveryMap::survey(&simulator, reach, stalled),
        };
        let (map, remedies) = rayon::join(
            || effort.is_thorough().then(survey),
            || match finding.verdict {
                Verdict::Stable | Verdict::Undecided => Ok(Vec::new()),
                _ => remedies(subject, dimensions, &simulator, seed),
            },
        );
        let name = |service: usize| subject.name_of(service).to_owned();
        Ok(Self {
            name: subject.lane.name.clone(),
            finding,
            graph: subject.is_graph().then(|| GraphFinding {
                bottleneck: Some(name(dimensions.bottleneck)),
                limiting_service: limiting.map(name),
                tipping_service: tipping.map(name),
                untried_services: effort.untried.iter().copied().map(name).collect(),
            }),
            loops: subject.loops().then(|| LoopFinding {
                workers: subject.workers_at(subject.demand.load),
                safe_workers: finding.safe_rate.map(|safe| match safe > 0.0 {
                    true => subject.workers_at(safe),
                    false => 0,
                }),
            }),
            capacity: Some(dimensions.capacity),
            horizon_s: reach.horizon_s(),
            method,
            mean_field: predicted,
            simulator: Some(simulated),
            notes,
            remedies: remedies?,
            map: map.map(|map| RecoveryMap {
                service: subject.is_graph().then(|| name(stalled)),
                ..map
            }),
        })
    }
}

/// Searches on the likeliest services, and calls it stable only once the others have healed too.
fn search(simulator: &mut Simulated, subject: &Subject) -> (Finding, Option<usize>) {
    let on_suspects = |it: &Simulated| Finding::search(it, subject, it.reach, &it.effort.suspects);
    let (mut finding, tipping) = on_suspects(simulator);
    if finding.verdict == Verdict::Stable {
        if simulator.finds_another_suspect(subject.demand.load) {
            return on_suspects(simulator);
        }
        if !simulator.effort.untried.is_empty() {
            finding.verdict = Verdict::Undecided;
        }
    }
    (finding, tipping)
}

fn agree(predicted: &Finding, simulated: &Finding) -> bool {
    let close =
        |(predicted, simulated): (f64, f64)| (predicted - simulated).abs() <= AGREEMENT * simulated;
    predicted.verdict == simulated.verdict
        && predicted
            .safe_rate
            .zip(simulated.safe_rate)
            .is_none_or(close)
}
