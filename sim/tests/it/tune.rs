//! The search for a policy.

use std::time::Duration;

use stormbreak::unstable::{Resolved, resolve};
use stormbreak::{Mode, Settings};
use stormbreak_measure::require::Requirement;
use stormbreak_scenario::{Scenario, builtin};
use stormbreak_sim::{SimError, Standing, Tuned, Tuning, run_many};

use crate::{changed, means, scenario};

fn tune(scenarios: &[Scenario], modes: &[Mode], limits: &[&str]) -> Result<Tuned, SimError> {
    let limits = limits.iter().map(|limit| limit.parse::<Requirement>());
    let tuning = Tuning {
        scenarios,
        modes,
        limits: &limits.collect::<Result<Vec<_>, _>>()?,
        seed: 1,
        confirming_runs: 6,
        express: None,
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
    let best = tuned.unwrap().one_policy;
    assert!(best.keeps_limits());
    assert_eq!(
        best.mode.policy,
        flaky[0].lane("immediate").unwrap().settings.max_attempts(3)
    );
}

#[test]
fn the_winner_beats_its_preset_and_a_service_loads_it_unchanged() {
    let scenarios = [builtin("storm").unwrap(), builtin("flaky").unwrap()];
    let modes = [Mode::FullJitter, Mode::GrpcThrottle];
    let best = tune(&scenarios, &modes, &["mine.amplification<=1.5"])
        .unwrap()
        .one_policy;
    assert!(best.keeps_limits());
    let presets = scenarios
        .iter()
        .map(|each| means(each, "grpc-throttle", 6).success_rate.unwrap());
    assert!(best.standing.success_rate > presets.sum::<f64>() / 2.0 + 0.02);

    let printed = serde_json::to_string(&best.mode.policy).unwrap();
    let policy = serde_json::from_str::<Settings>(&printed)
        .unwrap()
        .build()
        .unwrap();
    assert_eq!(policy.settings(), best.mode.policy);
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
    let best = tune(&flaky, &[Mode::None], &limits).unwrap().one_policy;
    assert_eq!(best.standing.broken_limits.len(), 1);
    assert!(best.standing.broken_limits[0].starts_with("mine.success_rate>=0.9 on flaky: 0."));

    let typo = tune(&flaky, &[Mode::None], &["mine.amplificaton<=1"]).unwrap_err();
    assert!(
        typo.to_string().contains("did you mean `amplification`"),
        "{typo}"
    );
}

/// `db` fails by chance and has room. It also fails outright for a while, when layers multiply its load.
const CHAIN: &str = "
duration: 4s
services:
  - {name: api, calls: [{to: db, policy: {attempt_timeout: 50ms, deadline: 400ms}}]}
  - {name: db, failure_rate: 30%, service_time: {kind: constant, value: 2ms}}
faults: [{service: db, from: 1s, to: 2500ms, failure_rate: 100%}]
clients: [{name: web, rate: 50, to: api}]
policy: {max_attempts: 3, base: 1ms, cap: 2ms, attempt_timeout: 450ms, deadline: 500ms}
";

/// What each hop of `scenario` runs under the recommended mode.
fn advised(scenario: &Scenario, tuned: &Tuned) -> Vec<Resolved> {
    let hops = scenario
        .lane_of(&tuned.best().mode)
        .expect("a valid mode")
        .hops;
    (hops
        .iter()
        .map(|hop| resolve(&hop.settings).expect("valid settings")))
    .collect()
}

fn timeouts(settings: &Resolved) -> [u128; 2] {
    [settings.attempt_timeout, settings.deadline]
        .map(|it| it.as_ref().map_or(0, Duration::as_millis))
}

#[test]
fn one_layer_retries_where_that_beats_one_policy_on_the_same_seeds() {
    let chain = [scenario(CHAIN)];
    let limit = "mine.worst_amplification<=2";
    let tuned = tune(&chain, &[Mode::None, Mode::Immediate], &[limit]).unwrap();
    assert!(tuned.recommends_by_hop());
    let hops = advised(&chain[0], &tuned);
    assert_eq!(hops.iter().filter(|it| it.attempt_limit() > 1).count(), 1);
    assert_eq!(
        [timeouts(&hops[0]), timeouts(&hops[1])],
        [[450, 500], [50, 400]]
    );

    let [own, rival] = [tuned.best(), &tuned.one_policy].map(|trial| &trial.summaries[0]);
    assert_eq!((own.seed, own.runs), (rival.seed, rival.runs));
    assert!(own.seed > Some(4), "seeds 1 to 4 were the search's");
    let score = |it: &Standing| it.success_rate - 0.01 * it.load;
    let expected = score(&tuned.best().standing) - score(&tuned.one_policy.standing);
    let gain = tuned.by_hop.as_ref().unwrap().gain.unwrap();
    assert!(
        (gain.score - expected).abs() < 1e-9 && expected > 0.01,
        "{gain:?}"
    );
    assert_eq!(
        Some(tuned.best().standing.load),
        own.modes[0].worst_amplification
    );
}

#[test]
fn the_answer_does_not_depend_on_the_cores() {
    let on = |cores| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build();
        let search = || tune(&[scenario(CHAIN)], &[Mode::None, Mode::Immediate], &[]);
        format!("{:?}", pool.unwrap().install(search).unwrap())
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn one_policy_is_recommended_where_hops_need_no_difference() {
    let healthy = [scenario(
        "duration: 1s
services: [{name: api, calls: [{to: db}]}, {name: db}]
clients: [{name: web, rate: 20, to: api}]",
    )];
    let tuned = tune(&healthy, &[Mode::None, Mode::Immediate], &[]).unwrap();
    assert_eq!(tuned.by_hop.as_ref().unwrap().gain.unwrap().score, 0.0);
    assert!(tuned.best().mode.hops.is_empty());
}

#[test]
fn clients_of_one_backend_keep_their_own_timeouts() {
    let shared = [scenario(
        "duration: 1s
backend: {failure_rate: 30%}
clients:
  - {name: pages, rate: 50, policy: {attempt_timeout: 100ms, deadline: 300ms}}
  - {name: jobs, rate: 50}",
    )];
    let hops = advised(&shared[0], &tune(&shared, &[Mode::Immediate], &[]).unwrap());
    assert_eq!(
        [timeouts(&hops[0]), timeouts(&hops[1])],
        [[100, 300], [2_000, 30_000]]
    );
}

#[test]
fn pinned_hops_are_left_alone_even_beside_a_twin() {
    let twins = CHAIN.replace("calls: [", "calls: [{to: db, mode: exponential}, ");
    let twins = [scenario(&twins)];
    let tuned = tune(&twins, &[Mode::None, Mode::Immediate], &[]).unwrap();
    let pinned = twins[0].lane("none").unwrap().hops.remove(1);
    for trial in [&tuned.one_policy, &tuned.by_hop.unwrap().trial] {
        assert_eq!(twins[0].lane_of(&trial.mode).unwrap().hops[1], pinned);
    }

    let all = CHAIN.replace("to: api", "to: api, mode: none");
    let all = [scenario(&all.replace("to: db,", "to: db, mode: none,"))];
    let error = tune(&all, &[Mode::None], &[]).unwrap_err();
    assert_eq!(error, SimError::EveryHopPinned);
}

#[test]
fn a_deep_chain_is_tuned_in_groups_and_its_storms_lose() {
    let instant = "service_time: {kind: constant, value: 0s}";
    let layer = |at| {
        format!(
            "  - {{name: s{at}, {instant}, calls: [{{to: s{}}}]}}\n",
            at + 1
        )
    };
    let layers: String = (0..15).map(layer).collect();
    let deep = [scenario(&format!(
        "duration: 1s
services:
{layers}  - {{name: s15, failure_rate: 40%}}
faults: [{{service: s15, from: 500ms, to: 700ms, failure_rate: 100%}}]
clients: [{{name: web, rate: 30, to: s0}}]
policy: {{max_attempts: 3}}"
    ))];
    let tuned = tune(&deep, &[Mode::Immediate], &[]).unwrap();
    let by_hop = tuned.by_hop.as_ref().unwrap();
    assert_eq!((by_hop.hops, by_hop.groups), (16, 5));
    let retrying = |hop: &&Resolved| hop.attempt_limit() > 1;
    let retrying = advised(&deep[0], &tuned).iter().filter(retrying).count();
    assert!((1..=2).contains(&retrying), "{retrying} layers retry");
    assert!(tuned.best().standing.success_rate > tuned.one_policy.standing.success_rate + 0.1);
}
