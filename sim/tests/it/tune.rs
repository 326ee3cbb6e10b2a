//! The search for a policy.

use stormbreak::{Mode, Settings};
use stormbreak_measure::require::Requirement;
use stormbreak_scenario::{Scenario, builtin};
use stormbreak_sim::{SimError, Tuned, Tuning, run_many};

use crate::{changed, means};

fn tune(scenarios: &[Scenario], modes: &[Mode], limits: &[&str]) -> Result<Tuned, SimError> {
    let limits = limits.iter().map(|limit| limit.parse::<Requirement>());
    let tuning = Tuning {
        scenarios,
        modes,
        limits: &limits.collect::<Result<Vec<_>, _>>()?,
        seed: 1,
        confirming_runs: 6,
    };
    tuning.run()
}

#[test]
fn it_finds_the_most_attempts_that_the_limit_allows() {
    // Half of all attempts fail, so 2, 3 and 4 attempts amplify by 1.5, 1.75 and 1.875.
    let flaky = [changed(
        "flaky",
        &["backend.failure_rate=50%", "clients.caller.bursts.size=60"],
    )];
    let tuned = tune(
        &flaky,
        &[Mode::None, Mode::Immediate],
        &["mine.amplification<=1.82"],
    );
    let best = tuned.unwrap().best;
    assert!(best.keeps_limits());
    assert_eq!(
        best.settings,
        flaky[0].lane("immediate").unwrap().settings.max_attempts(3)
    );
}

#[test]
fn the_winner_beats_its_preset_and_a_service_loads_it_unchanged() {
    let scenarios = [builtin("storm").unwrap(), builtin("flaky").unwrap()];
    let modes = [Mode::FullJitter, Mode::GrpcThrottle];
    let best = tune(&scenarios, &modes, &["mine.amplification<=1.5"])
        .unwrap()
        .best;
    assert!(best.keeps_limits());
    let presets = scenarios
        .iter()
        .map(|each| means(each, "grpc-throttle", 6).success_rate.unwrap());
    assert!(best.success_rate() > presets.sum::<f64>() / 2.0 + 0.02);

    let printed = serde_json::to_string(&best.settings).unwrap();
    let policy = serde_json::from_str::<Settings>(&printed)
        .unwrap()
        .build()
        .unwrap();
    assert_eq!(policy.settings(), best.settings);
    for (scenario, confirmed) in scenarios.iter().zip(&best.summaries) {
        let seed = confirmed.seed.unwrap();
        assert!(seed > 4, "seeds 1 to 4 were the search's");
        let lane = scenario.custom_lane("mine", &policy.settings()).unwrap();
        let again = run_many(&[lane], seed, confirmed.runs).unwrap();
        assert_eq!(again[0].summary, confirmed.modes[0]);
    }
}

#[test]
fn limits_that_nothing_keeps_give_the_nearest_miss() {
    let flaky = [builtin("flaky").unwrap()];
    let limits = ["mine.amplification<=1", "mine.success_rate>=0.9"];
    let best = tune(&flaky, &[Mode::None], &limits).unwrap().best;
    assert_eq!(best.broken_limits.len(), 1);
    assert!(best.broken_limits[0].starts_with("mine.success_rate>=0.9 on flaky: 0."));

    let typo = tune(&flaky, &[Mode::None], &["mine.amplificaton<=1"]).unwrap_err();
    assert!(
        typo.to_string().contains("did you mean `amplification`"),
        "{typo}"
    );
}
