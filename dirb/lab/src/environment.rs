//! The simulator as a learner sees it: observe, choose, be rewarded.

use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng};
use stormbreak_dirb::{ActionSpace, Features};
use stormbreak_measure::Knobs;
use stormbreak_scenario::Scenario;
use stormbreak_scenario::random::Generator;

use crate::episode::Episode;
use crate::reward::Scorer;
use crate::settings::TrainSettings;
use crate::{incidents, seeds};

/// Each incident is played this often, so that its plays can be judged against each other.
const PLAYS: u32 = 6;
/// The share of incidents that start from a random budget, closed ones among them.
const ODD_STARTS: f64 = 0.3;

/// A problem made of episodes.
pub(crate) trait Environment {
    /// Starts an episode and gives its first observation.
    fn reset(&mut self) -> Result<Features>;

    /// Acts on one choice for each head.
    fn step(&mut self, choices: &[usize]) -> Result<Transition>;
}

pub(crate) struct Transition {
    pub(crate) features: Features,
    pub(crate) reward: f64,
    /// Whether the episode ends here.
    pub(crate) last: bool,
    /// The same for steps that met the same outside events, and differ only by the choices made.
    pub(crate) moment: (u64, usize),
}

/// An endless, seeded series of random incidents.
pub(crate) struct Incidents<'a> {
    settings: &'a TrainSettings,
    random: Generator,
    incident: Incident,
    episode: Option<Episode<()>>,
    budget: Knobs,
}

struct Incident {
    scenario: Scenario,
    seed: u64,
    start: Knobs,
    scorer: Scorer,
    plays: u32,
}

impl Incident {
    fn draw(settings: &TrainSettings, random: &mut Generator) -> Result<Self> {
        let mut scenario = incidents::draw(random);
        scenario.duration = scenario.duration.max(2 * settings.windows.decision());
        let seed = seeds::for_training(random.random());
        let scorer = Scorer::new(settings.reward, &scenario, seed, settings.windows)?;
        Ok(Self {
            scenario,
            seed,
            start: starting_budget(settings.space, random),
            scorer,
            plays: 0,
        })
    }
}

impl<'a> Incidents<'a> {
    pub(crate) fn new(settings: &'a TrainSettings, seed: u64) -> Result<Self> {
        let mut random = Generator::seed_from_u64(seed);
        let incident = Incident::draw(settings, &mut random)?;
        Ok(Self {
            settings,
            random,
            incident,
            episode: None,
            budget: settings.space.start(),
        })
    }
}

fn starting_budget(space: ActionSpace, random: &mut Generator) -> Knobs {
    if !random.random_bool(ODD_STARTS) {
        return space.start();
    }
    let choices: Vec<usize> = space
        .heads()
        .iter()
        .map(|&size| random.random_range(0..size))
        .collect();
    space.knobs(&choices, space.start())
}

impl Environment for Incidents<'_> {
    fn reset(&mut self) -> Result<Features> {
        if self.incident.plays == PLAYS {
            self.incident = Incident::draw(self.settings, &mut self.random)?;
        }
        self.incident.plays += 1;
        self.budget = self.incident.start;
        let Incident {
            scenario,
            seed,
            scorer,
            ..
        } = &mut self.incident;
        let episode = Episode::new(
            scenario,
            *seed,
            Some(self.budget.budget()),
            self.settings.windows,
            (),
        )?;
        let first = self.episode.insert(episode).advance()?.0;
        scorer.begin(&first);
        Ok(first.features.unwrap_or_default())
    }

    fn step(&mut self, choices: &[usize]) -> Result<Transition> {
        let episode = self
            .episode
            .as_mut()
            .context("no episode has been started")?;
        self.budget = self.settings.space.knobs(choices, self.budget);
        episode.set(self.budget)?;
        let (step, _) = episode.advance()?;
        Ok(Transition {
            features: step.features.unwrap_or_default(),
            moment: (self.incident.seed, step.number),
            reward: self.incident.scorer.score(&step),
            last: step.until + self.settings.windows.decision() > self.incident.scenario.duration,
        })
    }
}
