use std::time::Duration;

use stormbreak_dirb::{FEATURE_NAMES, Feature, Features, Observer, Window, Windows};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::Outcome;

use crate::{at, istio_policy, record, troubled_window};

fn observe(observer: &mut Observer, window: &Window, knobs: Knobs) -> Features {
    let policy = istio_policy();
    knobs.apply(&policy).unwrap();
    let telemetry = window.telemetry(at(10.0), [&policy]);
    observer
        .observe(&telemetry, &telemetry.budget().unwrap())
        .unwrap()
}

#[test]
fn every_feature_has_the_value_worked_out_on_paper() {
    let (window, mut observer) = (troubled_window(), Observer::new(Windows::default()));
    observe(&mut observer, &window, Knobs::istio(50.0, 8));
    let features = observe(&mut observer, &window, Knobs::istio(10.0, 5));
    let expected = [
        0.65,
        0.125,
        0.2,
        1.25,
        0.25,
        0.75,
        // Two thirds of the way through the bin from 939.5 to 1006.6 ms.
        0.9843,
        0.2,
        0.2,
        0.15,
        25.0 / 60.0 - 1.0,
        0.5,
        0.0,
        0.4,
        0.1,
        0.5,
        0.5,
        0.8,
    ];
    for ((name, value), expected) in FEATURE_NAMES.iter().zip(features.0).zip(expected) {
        assert!(
            (value - expected).abs() < 1e-3,
            "{name} is {value}, not {expected}"
        );
    }
}

#[test]
fn observation_and_delta_windows_are_independent() {
    let seconds = Duration::from_secs;
    let mut observer = Observer::new(Windows::new(seconds(5), seconds(2), seconds(3)).unwrap());
    let features = observe(&mut observer, &troubled_window(), Knobs::ISTIO_DEFAULT);
    assert_eq!(features[Feature::SuccessRate], 0.25);
    assert_eq!(features[Feature::SuccessChange], 0.125 - 1.0);
}

#[test]
fn a_window_that_telemetry_cannot_serve_is_refused_by_name() {
    let ms = Duration::from_millis;
    for (windows, name) in [
        (Windows::new(ms(0), ms(1000), ms(1000)), "decision"),
        (Windows::new(ms(1000), ms(1200), ms(1000)), "observation"),
        (Windows::new(ms(1000), ms(1000), ms(15_500)), "delta"),
    ] {
        assert!(windows.unwrap_err().to_string().contains(name));
    }
}

#[test]
fn old_attempts_fall_out_and_late_reports_do_not_displace_new_ones() {
    let mut window = troubled_window();
    record(&mut window, 33.0, 7, 0, 1, Outcome::Success);
    record(&mut window, 1.0, 100, 0, 1, Outcome::Failure);
    let all = |now| {
        window
            .telemetry(at(now), [])
            .tally(Duration::from_secs(30), Duration::ZERO)
    };
    assert_eq!(all(40.0).attempts(), 7.0);
    assert_eq!(all(40.0).success_rate(), 1.0);
    assert_eq!(all(70.0).attempts(), 0.0);
}

#[test]
fn telemetry_stays_small_however_many_clients_there_are() {
    let mut window = Window::default();
    (0..100_000).for_each(|client| record(&mut window, 0.0, 1, client, 1, Outcome::Success));
    let telemetry = window.telemetry(at(1.0), []);
    assert_eq!(
        telemetry
            .tally(Duration::from_secs(1), Duration::ZERO)
            .attempts(),
        100_000.0
    );
    assert!(serde_json::to_string(&telemetry).unwrap().len() < 4000);
}

#[test]
fn a_cancelled_attempt_is_load_but_no_failure() {
    let mut window = Window::default();
    record(&mut window, 1.0, 8, 0, 1, Outcome::Success);
    record(&mut window, 1.0, 3, 0, 2, Outcome::Cancelled);
    record(&mut window, 1.0, 2, 0, 2, Outcome::Success);
    record(&mut window, 1.0, 2, 0, 1, Outcome::Cancelled);
    let telemetry = window.telemetry(at(10.0), [&istio_policy()]);
    let tally = telemetry.tally(Duration::from_secs(30), Duration::ZERO);
    assert_eq!(tally.amplification(), 1.5);
    assert_eq!(
        [tally.success_rate(), tally.lowest_success_rate()],
        [1.0; 2]
    );
    assert_eq!([tally.failed_share(), tally.timed_out_share()], [0.0; 2]);
}
