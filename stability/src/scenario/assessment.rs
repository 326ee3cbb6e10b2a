//! Everything that `stability SCENARIO` reports, gathered in the shape of its JSON.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stormbreak_scenario::version::STABILITY;
use stormbreak_scenario::{Lane, Scenario};
use stormbreak_sim::{SimError, Simulation};

use super::experiment::HORIZON_S;
use super::map::RecoveryMap;
use super::mean_field::{self, MeanField};
use super::remedy::{Remedy, remedies};
use super::scale;
use super::search::{Finding, Verdict};
use super::simulated::Simulated;
use super::subject::{Dimensions, Subject};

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
    /// Attempts a second that the backend can get through.
    pub capacity: Option<f64>,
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

impl Assessment {
    /// Assesses each of `lanes`.
    ///
    /// # Errors
    ///
    /// If the simulator cannot run one of them.
    pub fn of(scenario: &Scenario, lanes: &[Lane], seed: u64) -> Result<Self, SimError> {
        let blank = Self::blank(scenario, lanes, seed)?;
        let assess = |lane| ModeAssessment::of(&Subject::new(lane), seed);
        let modes = lanes.par_iter().map(assess).collect::<Result<_, _>>()?;
        Ok(Self { modes, ..blank })
    }

    /// An assessment of the right shape with no figures, for finding mistakes before the work.
    ///
    /// # Errors
    ///
    /// As [`Self::of`].
    pub fn blank(scenario: &Scenario, lanes: &[Lane], seed: u64) -> Result<Self, SimError> {
        let blank = |lane| {
            Simulation::new(lane, seed, ())?;
            let findings = Some(Finding::UNLIMITED);
            Ok(ModeAssessment {
                mean_field: findings,
                simulator: findings,
                ..ModeAssessment::unlimited(lane)
            })
        };
        Ok(Self {
            version: STABILITY.newest,
            scenario: scenario.name.clone(),
            seed,
            load: scenario.topology().steady_rate(),
            modes: lanes.iter().map(blank).collect::<Result<_, SimError>>()?,
        })
    }
}

impl ModeAssessment {
    fn unlimited(lane: &Lane) -> Self {
        let cause = match lane.backend().workers {
            None => "The backend has unlimited workers",
            Some(_) => "Service takes no time",
        };
        Self {
            name: lane.name.clone(),
            finding: Finding::UNLIMITED,
            capacity: None,
            method: Method::NoQueue,
            mean_field: None,
            simulator: None,
            notes: vec![format!(
                "{cause}, so no queue can form and no load is unsafe. Set `backend.workers` and \
                 `backend.service_time` to find a limit."
            )],
            remedies: Vec::new(),
            map: None,
        }
    }

    fn of(subject: &Subject, seed: u64) -> Result<Self, SimError> {
        let Some(dimensions) = subject.dimensions()? else {
            return Ok(Self::unlimited(&subject.lane));
        };
        let mut notes = caveats(subject, &dimensions);
        let simulator = Simulated::new(subject, dimensions, seed);
        let simulated = Finding::search(&simulator, subject, &dimensions);
        let model = match mean_field::obstacle(subject)? {
            Some(why) => {
                notes.push(format!("Only the simulator was used, because {why}."));
                None
            }
            None => Some(MeanField::new(subject, &dimensions)?),
        };
        let predicted = model
            .as_ref()
            .map(|model| Finding::search(model, subject, &dimensions));
        let differs = predicted.is_some_and(|predicted| !agree(&predicted, &simulated));
        // The larger a system, the more it is like a fluid and the less like its small, noisy copy.
        let model_stands = !differs || scale::factor(subject, &dimensions) > 1.0;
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
        let (map, remedies) = rayon::join(
            || match &answer {
                Some((model, _)) => RecoveryMap::survey(model, dimensions.capacity),
                None => RecoveryMap::survey(&simulator, dimensions.capacity),
            },
            || match finding.verdict {
                Verdict::Stable => Ok(Vec::new()),
                Verdict::Vulnerable | Verdict::Overloaded => remedies(subject, &dimensions, seed),
            },
        );
        Ok(Self {
            name: subject.lane.name.clone(),
            finding,
            capacity: Some(dimensions.capacity),
            method,
            mean_field: predicted,
            simulator: Some(simulated),
            notes,
            remedies: remedies?,
            map: Some(map),
        })
    }
}

fn agree(predicted: &Finding, simulated: &Finding) -> bool {
    let close =
        |(predicted, simulated): (f64, f64)| (predicted - simulated).abs() <= AGREEMENT * simulated;
    predicted.verdict == simulated.verdict
        && predicted
            .safe_rate
            .zip(simulated.safe_rate)
            .is_some_and(close)
}

fn caveats(subject: &Subject, dimensions: &Dimensions) -> Vec<String> {
    let mut notes = Vec::new();
    if subject.load == 0.0 {
        notes.push(
            "There is no steady load, and a burst is a shock that passes. The safe load is for the \
             same clients calling steadily; `stormbreak sim` shows what a burst does."
                .to_owned(),
        );
    }
    match subject.lane.backend().queue {
        None => notes.push(format!(
            "The queue has no limit, so the backlog of a {:.0} s stall stands in for a full one.",
            dimensions.worst_stall
        )),
        Some(queue) if f64::from(queue) >= dimensions.capacity * f64::from(HORIZON_S) => notes
            .push(format!(
                "A full queue holds more than {HORIZON_S} s of work, even with no load."
            )),
        Some(_) => {}
    }
    if dimensions.idle_success < 0.5 {
        notes.push(format!(
            "Even an idle backend answers only {:.0}% of attempts well and in time, so healed does not mean healthy.",
            dimensions.idle_success * 100.0
        ));
    }
    let factor = scale::factor(subject, dimensions);
    if factor > 1.0 {
        notes.push(format!(
            "The simulator ran a copy {factor:.1} times smaller, at the same utilisation."
        ));
    }
    notes
}
