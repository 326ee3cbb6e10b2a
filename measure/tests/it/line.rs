use serde::Deserialize;
use stormbreak_measure::Outline;
use stormbreak_measure::line::{self, Body, Header, Kind};

fn rewritten<'a, B: Body + Deserialize<'a>>(line: &'a str, header: Header) -> String {
    let body: B = serde_json::from_str(line).unwrap();
    let mut out = Vec::new();
    line::encode(&mut out, header.timestamp, &body).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_line_of_the_version_1_sample_is_read_whole() {
    for line in include_str!("../samples/log-v1.jsonl").lines() {
        let header: Header = serde_json::from_str(line).unwrap();
        let again = match header.event {
            Kind::Run => rewritten::<line::Run>(line, header),
            Kind::Policy => rewritten::<line::Policy>(line, header),
            Kind::Budget => rewritten::<line::Budget>(line, header),
            Kind::Disturbance => rewritten::<line::Disturbance>(line, header),
            Kind::DisturbanceEnd => rewritten::<line::DisturbanceEnd>(line, header),
            Kind::Request => rewritten::<line::Request>(line, header),
            Kind::Attempt => rewritten::<line::Attempt>(line, header),
            Kind::Wait => rewritten::<line::Wait>(line, header),
            Kind::Call => rewritten::<line::Call>(line, header),
            Kind::Listening => rewritten::<line::Listening>(line, header),
            Kind::Service => rewritten::<line::Service>(line, header),
            Kind::Hop => rewritten::<line::Hop>(line, header),
            Kind::Note => rewritten::<line::Note>(line, header),
            Kind::Unknown => panic!("unknown event in {line}"),
        };
        assert_eq!(again, line);
    }
}

#[test]
fn an_event_from_a_later_release_is_not_an_error() {
    let line = r#"{"version":1,"timestamp":"2026-03-01T12:00:00Z","event":"hedge"}"#;
    let header: Header = serde_json::from_str(line).unwrap();
    assert_eq!(header.event, Kind::Unknown);
}

#[test]
fn a_line_that_names_a_hop_is_of_version_2() {
    let line = concat!(
        r#"{"version":2,"timestamp":"2026-03-01T12:00:00.000000Z","event":"wait","#,
        r#""hop":["orders","payments"],"lane":"none","call":"c","attempt":1,"wait_us":5}"#
    );
    let header = serde_json::from_str(line).unwrap();
    assert_eq!(rewritten::<line::OnHop<line::Wait>>(line, header), line);
}

#[test]
fn only_what_version_1_would_misread_takes_version_2() {
    fn version<'a, B: Body + Deserialize<'a>>(fields: &'a str) -> u32 {
        let body: B = serde_json::from_str(fields).unwrap();
        let mut out = Vec::new();
        line::encode(&mut out, line::Timestamp::from_micros(0), &body).unwrap();
        serde_json::from_slice::<Header>(&out).unwrap().version
    }
    for (outcome, expected) in [("queue_full", 1), ("rate_limited", 2)] {
        let fields =
            format!(r#"{{"lane":"a","queue_depth":0,"latency_us":0,"outcome":"{outcome}"}}"#);
        assert_eq!(version::<line::OnHop<line::Request>>(&fields), expected);
    }
    assert_eq!(version::<line::Disturbance>(r#"{"slowdown":2}"#), 1);
    for fields in [
        r#"{"service":"db"}"#,
        r#"{"workers":1}"#,
        r#"{"delay_us":1}"#,
    ] {
        assert_eq!(version::<line::Disturbance>(fields), 2);
    }
    assert_eq!(version::<line::DisturbanceEnd>("{}"), 1);
    assert_eq!(version::<line::DisturbanceEnd>(r#"{"service":"db"}"#), 2);
}

#[test]
fn one_backend_needs_no_outline_until_a_client_has_its_own_policy() {
    let mut outline = Outline::of_clients(&["web".to_owned()]);
    assert_eq!(line::outline(None, &outline).count(), 0);
    outline.hops[0].policy = Some(serde_json::json!({}));
    assert_eq!(line::outline(None, &outline).count(), 2);
}
