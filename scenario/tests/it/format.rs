//! What a scenario file may hold, and how it may be saved.

use std::time::Duration;

use stormbreak::{Budget, Mode, Settings, Share};
use stormbreak_scenario::{
    Abandoned, BackendOverrides, Bursts, Client, Fault, Limits, ModeEntry, Order, Scenario,
    ServiceTime, Spike, load, load_policy,
};

use crate::{SAMPLE, scenario};

const fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[test]
fn the_version_1_sample_opens_whole() {
    let sample = scenario(SAMPLE);
    assert_eq!((&*sample.name, sample.duration), ("checkout", secs(90)));
    assert_eq!(sample.about, "A café's checkout, with every key set.");
    assert!(sample.shared_policy);

    let backend = &sample.backend;
    assert_eq!(
        (backend.workers, backend.queue, backend.failure_rate),
        (Some(8), Some(200), 0.01)
    );
    assert_eq!(
        (backend.abandoned, backend.order),
        (Abandoned::Drop, Order::Lifo)
    );
    assert!(
        matches!(backend.service_time, ServiceTime::Lognormal { median, sigma }
        if median == millis(20) && (sigma - 0.98978).abs() < 1e-4)
    );
    let faults = [
        Fault::failing(secs(10), secs(20), 0.5),
        Fault::slow(secs(15), secs(25), 3.0),
    ];
    assert_eq!(sample.faults, faults);

    let web = Client {
        instances: 4,
        spikes: vec![Spike {
            from: secs(30),
            to: secs(40),
            times: 2.0,
        }],
        ..Client::steady("web", 120.0)
    };
    let cron = Client {
        mode: Some("immediate".into()),
        ..Client::bursty(
            "cron",
            Bursts {
                count: 3,
                size: 50,
                every: Some(secs(30)),
            },
        )
    };
    assert_eq!(sample.clients, [web, cron]);

    let limits = Limits {
        max_attempts: 4,
        base: Duration::from_micros(250),
        factor: 3.0,
        cap: secs(2),
        attempt_timeout: Some(millis(500)),
        deadline: None,
    };
    assert_eq!(sample.policy, limits);

    let budget = Budget::concurrency(Share::percent(10.0), 5);
    let budgeted = ModeEntry {
        name: "budgeted".into(),
        policy: Settings::new()
            .mode(Mode::EqualJitter)
            .max_attempts(2)
            .budget(budget),
        backend: BackendOverrides {
            shield: None,
            workers: Some(Some(16)),
            queue: Some(None),
            service_time: Some(ServiceTime::Exponential { mean: millis(10) }),
            failure_rate: Some(0.0),
            abandoned: Some(Abandoned::Serve),
            order: Some(Order::FreshFirst),
            rate_limit: None,
        },
        ..ModeEntry::default()
    };
    let mut dirb = ModeEntry::named("dirb");
    dirb.backend.service_time = Some(ServiceTime::Constant { value: millis(5) });
    assert_eq!(sample.modes, [ModeEntry::named("No_Retry"), budgeted, dirb]);
    assert_eq!(scenario(&serde_json::to_string(&sample).unwrap()), sample);
}

#[test]
fn absent_and_empty_keys_take_their_defaults() {
    let expected = Scenario::new("test", secs(5), vec![Client::steady("client-1", 2.0)]);
    assert_eq!(scenario("duration: 5s\nclients: [{rate: 2}]"), expected);
    let empty = "name:\nbackend:\nfaults:\npolicy:\nduration: 5s\nclients: [{rate: 2, spikes: }]";
    assert_eq!(scenario(empty), expected);
}

#[test]
fn names_that_yaml_could_take_for_other_things_stay_names() {
    let odd = scenario("{name: 2024, duration: 1s, clients: [{name: no, rate: 1}]}");
    assert_eq!((&*odd.name, &*odd.clients[0].name), ("2024", "no"));
}

#[test]
fn a_file_pasted_from_a_web_page_opens() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, SAMPLE.replace(' ', "\u{a0}")).unwrap();
    assert_eq!(
        load(file.path().to_str().unwrap(), &[]),
        Ok(scenario(SAMPLE))
    );
}

#[test]
fn anchors_and_merge_keys_work() {
    let twins = scenario("duration: 1s\nclients:\n- &a {name: a, rate: 7}\n- {<<: *a, name: b}");
    assert_eq!(twins.clients[1], Client::steady("b", 7.0));
}

#[test]
fn every_encoding_and_line_end_gives_the_same_scenario_and_the_same_line() {
    let encodings: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        |text| text.chars().map(|latin1| latin1 as u8).collect(),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.yaml");
    for encode in encodings {
        for line_end in ["\n", "\r\n", "\r"] {
            let saved = |text: &str| {
                std::fs::write(&path, encode(&text.replace('\n', line_end))).unwrap();
                load(path.to_str().unwrap(), &[])
            };
            assert_eq!(saved(SAMPLE), Ok(scenario(SAMPLE)));
            let error = saved(&SAMPLE.replace("queue: 200", "queue: x")).unwrap_err();
            assert!(error.to_string().contains("saved.yaml:8: "), "{error}");
        }
    }
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_policy_file_is_yaml_or_json_and_its_errors_have_a_line() {
    let folder = tempfile::tempdir().unwrap();
    let saved = |text: &str| {
        let path = folder.path().join("policy");
        std::fs::write(&path, text).unwrap();
        load_policy(&path).map_err(|error| error.to_string())
    };
    let expected = Ok(Settings::new().mode(Mode::FullJitter).cap(secs(1)));
    assert_eq!(saved("mode: full-jitter\ncap: 1s"), expected);
    assert_eq!(
        saved("{\n\t\"mode\": \"full-jitter\",\n\t\"cap\":\"1s\"\n}"),
        expected
    );
    let error = saved("cap: 1s\nmax_attempts: 0").unwrap_err();
    assert!(
        error.contains("policy:2: max_attempts: must be at least 1"),
        "{error}"
    );
}
