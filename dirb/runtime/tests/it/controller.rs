use stormbreak::unstable::{Call, CallOptions, Next, Step};
use stormbreak::{Policy, Verdict};
use stormbreak_dirb::{ActionSpace, Controller, Decision, Fallback, Steering, Window};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::Outcome;

use crate::{at, istio_policy, record, sample_model, troubled_window};

/// How many of 20 calls that fail one after another may wait for a retry at once.
fn retries_allowed(policy: &Policy) -> usize {
    let mut calls: Vec<_> = (0..20)
        .map(|_| Call::new(policy, CallOptions::default()))
        .collect();
    let mut now = || at(0.0);
    let verdicts = calls.iter_mut().map(|call| {
        let Step::Send(attempt) = call.next(&mut now, std::task::Waker::noop) else {
            panic!("there is no gate to hold it");
        };
        call.finish(attempt, Verdict::transient(), &mut now)
    });
    let verdicts: Vec<_> = verdicts.collect();
    // A retry is sent, since one that is not is refunded.
    let granted = calls.iter_mut().zip(verdicts);
    let steps = granted.filter_map(|(call, next)| match next {
        Next::Retry { at } => Some(call.next(&mut || at, std::task::Waker::noop)),
        _ => None,
    });
    steps.filter(|step| matches!(step, Step::Send(_))).count()
}

#[test]
fn decisions_change_how_many_retries_every_policy_allows() {
    let yaml = "{duration: 1m, clients: [{rate: 1, instances: 2}, {rate: 1, mode: dirb}]}";
    let scenario = stormbreak_scenario::parse(yaml, "fleet", &[]).unwrap();
    let lane = scenario.lane("dirb").unwrap();
    let policies = stormbreak_scenario::Policies::new(&lane).unwrap();
    let mut steering = Steering::new(&lane, &policies);
    let allowed = || {
        policies
            .all()
            .iter()
            .map(retries_allowed)
            .collect::<Vec<_>>()
    };
    assert_eq!(allowed(), [3, 3, 3]);

    // Each group is judged by its own attempts alone, so the pinned one, with none, is idle.
    record(&mut steering, 2.0, 100, 0, 1, Outcome::Success);
    let [own, pinned] = &steering.decide(at(5.0))[..] else {
        panic!("there are two groups");
    };
    assert_eq!((own.pinned, own.decision.fallback), (false, None));
    assert_eq!(
        (pinned.pinned, pinned.decision.fallback),
        (true, Some(Fallback::Idle))
    );
    own.apply().unwrap();
    let chosen = istio_policy();
    own.decision.budget.apply(&chosen).unwrap();
    let chosen = retries_allowed(&chosen);
    assert_ne!(chosen, 3);
    assert_eq!(allowed(), [chosen, chosen, 3]);
}

#[test]
fn a_model_closes_the_budget_when_attempts_time_out() {
    let (policy, mut window) = (istio_policy(), Window::default());
    let mut controller = Controller::new(sample_model());
    for (now, outcome, allowed) in [(5.0, Outcome::Success, 8), (10.0, Outcome::Timeout, 0)] {
        record(&mut window, now - 3.0, 100, 0, 1, outcome);
        let decision = controller.decide(Some(&window.telemetry(at(now), [&policy])));
        decision.budget.apply(&policy).unwrap();
        assert_eq!(retries_allowed(&policy), allowed);
    }
}

#[test]
fn without_usable_telemetry_the_budget_is_istios_default() {
    let (window, policy) = (troubled_window(), istio_policy());
    let mut controller = Controller::new(sample_model());
    let fallback = |why| Decision {
        budget: Knobs::istio(20.0, 3),
        fallback: Some(why),
    };
    let fresh = window.telemetry(at(10.0), [&policy]);

    assert_eq!(controller.decide(Some(&fresh)).budget, Knobs::istio(0.0, 8));
    assert_eq!(controller.decide(Some(&fresh)), fallback(Fallback::Stale));
    assert_eq!(controller.decide(None), fallback(Fallback::Missing));
    let idle = window.telemetry(at(25.0), [&policy]);
    assert_eq!(controller.decide(Some(&idle)), fallback(Fallback::Idle));
    let bucket = window.telemetry(at(11.0), [&Policy::default()]);
    assert_eq!(
        controller.decide(Some(&bucket)),
        fallback(Fallback::OtherBudget)
    );
    assert_eq!(
        controller.decide(Some(&fresh)).fallback,
        None,
        "a restarted caller is fresh"
    );
}

#[test]
fn bucket_actions_reach_the_policy() {
    let policy = istio_policy();
    let knobs = ActionSpace::BucketEarn.knobs(&[0, 1, 4], ActionSpace::BucketEarn.start());
    knobs.apply(&policy).unwrap();
    let expected = Knobs::Bucket {
        refill_per_second: 0.0,
        capacity: 5.0,
        success_reward: 0.5,
    };
    assert_eq!(Knobs::of(&policy), Some(expected));
    assert_eq!(retries_allowed(&policy), 5);
    assert_eq!(
        Window::default()
            .telemetry(at(0.0), [&policy])
            .budget()
            .unwrap()
            .in_use,
        5.0
    );
}

#[test]
fn steps_are_bounded_and_stop_at_the_ends_of_the_grid() {
    let space = ActionSpace::BucketSteps;
    assert_eq!(space.knobs(&[2, 2], space.start()), space.start());
    let once = space.knobs(&[4, 0], space.start());
    assert_eq!(once.values(), [50.0, 5.0, 0.0]);
    assert_eq!(space.knobs(&[4, 0], once).values(), [100.0, 1.0, 0.0]);
}
