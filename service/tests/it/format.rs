use serde::Deserialize;
use stormbreak_service::log::format::{self, Body, Header, Kind};

fn rewritten<'a, B: Body + Deserialize<'a>>(line: &'a str, header: Header) -> String {
    let body: B = serde_json::from_str(line).unwrap();
    let mut out = Vec::new();
    format::encode(&mut out, header.timestamp, &body).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_line_of_the_version_1_sample_is_read_whole() {
    for line in include_str!("../samples/log-v1.jsonl").lines() {
        let header: Header = serde_json::from_str(line).unwrap();
        let again = match header.event {
            Kind::Run => rewritten::<format::Run>(line, header),
            Kind::Policy => rewritten::<format::Policy>(line, header),
            Kind::Budget => rewritten::<format::Budget>(line, header),
            Kind::Disturbance => rewritten::<format::Disturbance>(line, header),
            Kind::DisturbanceEnd => rewritten::<format::DisturbanceEnd>(line, header),
            Kind::Request => rewritten::<format::Request>(line, header),
            Kind::Attempt => rewritten::<format::Attempt>(line, header),
            Kind::Wait => rewritten::<format::Wait>(line, header),
            Kind::Call => rewritten::<format::Call>(line, header),
            Kind::Listening => rewritten::<format::Listening>(line, header),
            Kind::Note => rewritten::<format::Note>(line, header),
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
