//! Mode names, the order in which settings win, and who shares a policy's state.

use std::time::Duration;

use stormbreak::unstable::{BudgetRule, resolve};
use stormbreak::{Mode, Settings};
use stormbreak_scenario::{Driver, ModeEntry, NamedMode, Order, Peer};

use crate::{SAMPLE, sample_with, scenario};

#[test]
fn every_mode_is_found_by_its_name_in_any_spelling() {
    for mode in NamedMode::all() {
        assert_eq!(
            mode.to_string().to_uppercase().replace('-', "_").parse(),
            Ok(mode)
        );
    }
    assert_eq!("no-retry".parse(), Ok(NamedMode::Library(Mode::None)));
    assert_eq!("backoff".parse(), Ok(NamedMode::Peer(Peer::Backoff)));
}

#[test]
fn an_entrys_keys_win_over_the_scenarios_limits_which_win_over_the_preset() {
    let sample = scenario(SAMPLE);
    let budgeted = sample.lane("budgeted").unwrap();
    let settings = resolve(&budgeted.settings).unwrap();
    assert_eq!(
        (settings.max_attempts, settings.cap),
        (2, Duration::from_secs(2))
    );
    assert_eq!(
        (budgeted.backend().queue, budgeted.backend().order),
        (None, Order::FreshFirst)
    );

    let dirb = sample.lane("dirb").unwrap();
    assert_eq!(
        (dirb.driver, dirb.backend().queue),
        (Driver::Dirb, Some(200))
    );
    let budget = resolve(&dirb.settings).unwrap().budget;
    assert_eq!(
        budget,
        BudgetRule::Concurrency {
            percent: 20.0,
            min_concurrency: 3
        }
    );
}

#[test]
fn chosen_modes_replace_the_scenarios_and_an_own_policy_joins_them_as_mine() {
    let sample = scenario(SAMPLE);
    let names = |modes: &[&str], own: Option<&Settings>| {
        let modes: Vec<String> = modes.iter().map(|mode| mode.to_string()).collect();
        let mine = own.cloned().map(|policy| ModeEntry {
            policy,
            ..ModeEntry::named("mine")
        });
        let lanes = sample
            .lanes(&modes, mine.as_ref())
            .map_err(|error| error.to_string())?;
        Ok::<_, String>(lanes.into_iter().map(|lane| lane.name).collect::<Vec<_>>())
    };
    let own = Settings::new();
    assert_eq!(
        names(&[], Some(&own)).unwrap(),
        ["none", "budgeted", "dirb", "mine"]
    );
    assert_eq!(
        names(&["Full_Jitter", "full-jitter"], None).unwrap(),
        ["full-jitter"]
    );
    assert_eq!(
        names(&["mine", "none"], Some(&own)).unwrap(),
        ["mine", "none"]
    );
    assert!(
        names(&["budgetted"], None)
            .unwrap_err()
            .contains("did you mean `budgeted`?")
    );
}

#[test]
fn instances_have_their_own_state_unless_the_policy_is_shared() {
    let states_used = |shared: &str| {
        let sets = [
            shared,
            "clients.2={name: app, rate: 1}",
            "clients.cron.instances=2",
        ];
        let sample = sample_with(&sets).unwrap();
        let lane = sample.lane("dirb").unwrap();
        let policies = stormbreak_scenario::Policies::new(&lane).unwrap();
        [(0, 0), (0, 3), (1, 0), (1, 1), (2, 0)].map(|(hop, instance)| {
            let policy = policies.for_call(hop, instance).0;
            let index = policies
                .all()
                .iter()
                .position(|it| std::ptr::eq(it, policy))
                .unwrap();
            let (settings, driver) = lane.policy_of(hop as usize);
            assert_eq!(&policies.all()[index].settings(), settings);
            assert_eq!(driver == Driver::Library, hop == 1, "only cron is pinned");
            index
        })
    };
    assert_eq!(states_used("shared_policy=false"), [0, 3, 4, 5, 6]);
    assert_eq!(states_used("shared_policy=true"), [0, 0, 1, 2, 0]);
}

#[test]
fn another_crate_cannot_be_told_to_hedge() {
    let hedge = Settings::new().hedge(stormbreak::Hedge::at_percentile(95.0));
    let error = scenario(SAMPLE).custom_lane("backoff", &hedge).unwrap_err();
    assert!(error.to_string().contains("cannot hedge"), "{error}");
}
