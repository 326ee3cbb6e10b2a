//! What a decision is worth.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use stormbreak_dirb::{Feature, Windows};
use stormbreak_scenario::Scenario;

use crate::contender::Contender;
use crate::episode::Step;

/// A retry is worth sending if more than this share of them rescue a call.
const RETRY_COST: f64 = 0.02;
/// Enough to settle ties in favour of leaving the budget alone.
const MOVE_COST: f64 = 0.0002;

/// How a step is scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reward {
    /// Calls that succeeded, less a small cost for each retry.
    Calls,
    /// The weighted sum that DIRB was published with, which scores attempts.
    Published,
}

/// Scores the steps of runs of one scenario on one seed.
#[derive(Debug, Clone)]
pub(crate) struct Scorer {
    reward: Reward,
    calls_per_step: f64,
    /// What the rule earned at each step of the same run.
    par: Vec<f64>,
    last: Option<Last>,
}

#[derive(Debug, Clone, Copy)]
struct Last {
    position: [usize; 3],
    pressure: f32,
    /// For each knob, the grid steps of its latest move.
    moves: [isize; 3],
}

impl Scorer {
    pub(crate) fn new(
        reward: Reward,
        scenario: &Scenario,
        seed: u64,
        windows: Windows,
    ) -> Result<Self> {
        let par = match reward {
            Reward::Calls => Contender::Rule(windows)
                .play(scenario, seed, None, ())?
                .0
                .iter()
                .map(earned)
                .collect(),
            Reward::Published => Vec::new(),
        };
        let steps = scenario.duration.div_duration_f64(windows.decision());
        Ok(Self {
            reward,
            calls_per_step: (scenario.topology().expected_calls() / steps).max(1.0),
            par,
            last: None,
        })
    }

    /// Starts a run from its first step, which no decision led to.
    pub(crate) fn begin(&mut self, first: &Step) {
        self.last = Some(Last::after(first, [0; 3]));
    }

    /// Scores the decision that led to `step`.
    pub(crate) fn score(&mut self, step: &Step) -> f64 {
        let last = self.last.unwrap_or(Last::after(step, [0; 3]));
        let (from, to) = (last.position, position(step));
        let moves = [0, 1, 2].map(|knob| to[knob] as isize - from[knob] as isize);
        let moved = moves.iter().map(|steps| steps.abs()).sum::<isize>() as f64;
        let reversed = moves
            .iter()
            .zip(last.moves)
            .any(|(now, before)| now * before < 0);
        let latest = [0, 1, 2].map(|knob| {
            if moves[knob] == 0 {
                last.moves[knob]
            } else {
                moves[knob]
            }
        });
        self.last = Some(Last::after(step, latest));

        match self.reward {
            // No action changes par, so subtracting it leaves the best policy as it was. It makes
            // rewards comparable from one incident to the next: above 0 is better than the rule.
            Reward::Calls => {
                let par = self.par.get(step.number).copied().unwrap_or(0.0);
                (earned(step) - par) / self.calls_per_step - MOVE_COST * moved
            }
            Reward::Published => {
                published(step, last.pressure) - 0.05 * moved - 0.04 * f64::from(reversed)
            }
        }
    }
}

impl Last {
    fn after(step: &Step, moves: [isize; 3]) -> Self {
        let pressure = step.features.unwrap_or_default()[Feature::RetryPressure];
        Self {
            position: position(step),
            pressure,
            moves,
        }
    }
}

fn position(step: &Step) -> [usize; 3] {
    step.budget
        .map(stormbreak_dirb::grid_position)
        .unwrap_or_default()
}

fn earned(step: &Step) -> f64 {
    step.tally.succeeded() - RETRY_COST * step.tally.retries()
}

/// The published reward without its two terms for moving the budget.
fn published(step: &Step, pressure_before: f32) -> f64 {
    let (tally, features) = (&step.tally, step.features.unwrap_or_default());
    let feature = |feature: Feature| f64::from(features[feature]);
    let queue_full =
        (step.turned_away as f64 / tally.attempts().max(1.0)).min(tally.failed_share());
    let (timed_out, refused) = (tally.timed_out_share(), tally.refused_share());
    let tail = feature(Feature::TailLatency).min(3.0);
    let overload = timed_out.max(queue_full).max(tail / 3.0).max(refused);
    2.2 * tally.success_rate() + 0.35 * feature(Feature::SuccessChange).max(0.0)
        - tally.retry_ratio() * (0.45 + 0.85 * overload)
        - 0.65 * timed_out
        - 0.50 * queue_full
        - 0.20 * (tally.failed_share() - queue_full)
        - 0.25 * tail
        - 0.25 * refused
        - 0.20 * (feature(Feature::BudgetUse) - 0.85).max(0.0)
        - 0.08 * (feature(Feature::RetryPressure) - f64::from(pressure_before)).max(0.0)
}

impl fmt::Display for Reward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Calls => "calls",
            Self::Published => "published",
        })
    }
}

impl FromStr for Reward {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut rewards = [Self::Calls, Self::Published].into_iter();
        rewards
            .find(|reward| reward.to_string() == name)
            .ok_or("the rewards are calls and published")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use stormbreak::unstable::Time;
    use stormbreak_dirb::{Features, Window};
    use stormbreak_measure::Knobs;
    use stormbreak_measure::event::{Event, Outcome, Sink};
    use stormbreak_scenario::SECOND;

    use super::*;

    /// A step with this many attempts of each attempt number and outcome.
    fn step(budget: Knobs, attempts: &[(usize, u32, Outcome)], refused: usize) -> Step {
        let (mut window, start, second) = (
            Window::default(),
            Time::from_nanos(0),
            Duration::from_secs(1),
        );
        for &(count, attempt, outcome) in attempts {
            let ended = Event::AttemptEnded {
                at: 0,
                hop: 0,
                attempt,
                latency: SECOND,
                outcome,
            };
            (0..count).for_each(|_| window.record(ended));
        }
        let stop = Some(stormbreak::StopReason::BudgetExhausted);
        let refusal = Event::CallEnded {
            start: 0,
            end: 0,
            hop: 0,
            attempts: 1,
            succeeded: false,
            stop,
        };
        (0..refused).for_each(|_| window.record(refusal));
        let tally = window
            .telemetry(start + second, [])
            .tally(second, Duration::ZERO);
        Step {
            number: 0,
            until: second,
            budget: Some(budget),
            features: None,
            tally,
            turned_away: 0,
        }
    }

    fn scorer(reward: Reward) -> Scorer {
        Scorer {
            reward,
            calls_per_step: 100.0,
            par: vec![70.0],
            last: None,
        }
    }

    #[test]
    fn the_published_reward_matches_a_sum_done_on_paper() {
        let mut scorer = scorer(Reward::Published);
        scorer.begin(&step(Knobs::istio(20.0, 3), &[], 0));
        assert!((scorer.score(&step(Knobs::istio(50.0, 3), &[], 0)) + 0.1).abs() < 1e-9);

        let attempts = [
            (50, 1, Outcome::Success),
            (30, 1, Outcome::Failure),
            (20, 2, Outcome::Timeout),
        ];
        let mut features = Features::default();
        features.0[Feature::TailLatency as usize] = 1.5;
        features.0[Feature::SuccessChange as usize] = 0.5;
        features.0[Feature::BudgetUse as usize] = 1.0;
        features.0[Feature::RetryPressure as usize] = 2.0;
        let step = Step {
            features: Some(features),
            turned_away: 10,
            ..step(Knobs::istio(35.0, 3), &attempts, 5)
        };
        let expected = 1.1 + 0.175
            - 0.09
            - 0.085
            - 0.13
            - 0.05
            - 0.04
            - 0.375
            - 0.05
            - 0.03
            - 0.16
            - 0.05
            - 0.04;
        assert!((scorer.score(&step) - expected).abs() < 1e-9);
    }

    #[test]
    fn only_the_published_reward_punishes_retries_that_rescue_calls() {
        let firsts = [(70, 1, Outcome::Success), (30, 1, Outcome::Failure)];
        let retries = [(15, 2, Outcome::Success), (15, 2, Outcome::Failure)];
        let closed = step(Knobs::ISTIO_DEFAULT, &firsts, 30);
        let open = step(Knobs::ISTIO_DEFAULT, &[firsts, retries].concat(), 15);
        let gain = |reward| scorer(reward).score(&open) - scorer(reward).score(&closed);
        assert!(gain(Reward::Published) < 0.0);
        assert!((gain(Reward::Calls) - 0.144).abs() < 1e-9);
    }
}
