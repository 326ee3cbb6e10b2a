//! A run's events, written as the agents would log them, read back as the same figures and series.

use std::collections::HashMap;

use stormbreak_measure::event::{Event, Outcome, Sink};
use stormbreak_measure::line::{self, AttemptOutcome, CallOutcome, RequestOutcome, Timestamp};
use stormbreak_measure::parse::Parser;
use stormbreak_measure::{Frame, Outline, Recorder};
use stormbreak_scenario::Scenario;

use crate::{changed, events, scenario};

const MODE: &str = "full-jitter";
const TANGLE: &str = r#"
version: 1
name: tangle
duration: 3s
services:
  - name: "<gate> \"é\""
    abandoned: drop
    calls: [{to: db, times: 2, optional: true}, {to: rare, share: 0.2, mode: none}, {to: db, share: 0.5}]
  - {name: db, workers: 2, queue: 3, failure_rate: 0.2, service_time: {kind: exponential, mean: 20ms}}
  - {name: rare, rate_limit: {per_second: 5}, calls: [{to: db}, {to: idle, share: 0}]}
  - {name: idle}
clients:
  - {name: web, rate: 40, to: "<gate> \"é\""}
  - {name: batch, rate: 10, to: db}
policy: {max_attempts: 3, attempt_timeout: 100ms}
"#;

/// The event as a log can hold it, with no time finer than a microsecond.
fn coarse(mut event: Event) -> Event {
    let times = match &mut event {
        Event::Arrived { at, .. } | Event::Waited { duration: at, .. } => vec![at],
        Event::AttemptEnded { at, latency, .. } => vec![at, latency],
        Event::CallEnded { start, end, .. } | Event::CallCancelled { start, end, .. } => {
            vec![start, end]
        }
        Event::Served { .. } | Event::Drew { .. } => vec![],
    };
    times.into_iter().for_each(|time| *time -= *time % 1_000);
    event
}

fn at(nanos: u64) -> Timestamp {
    Timestamp::from_micros(1_772_366_400_000_000 + (nanos / 1_000) as i64)
}

#[derive(Default)]
struct Log(Vec<u8>);

impl Log {
    fn write(&mut self, nanos: u64, hop: Option<line::Ends<'_>>, body: impl line::Body) {
        line::encode(&mut self.0, at(nanos), &line::OnHop { hop, body }).expect("a line");
        self.0.push(b'\n');
    }

    /// No figure depends on which request was served or which call drew, so each goes to the next.
    fn traffic(&mut self, outline: &Outline, events: &[Event]) {
        let (mut served, mut drawn) = (HashMap::new(), HashMap::new());
        for event in events {
            match *event {
                Event::Served { hop, abandoned } => {
                    served.entry(hop).or_insert(vec![]).push(abandoned)
                }
                Event::Drew { hop, key } => drawn.entry(hop).or_insert(vec![]).push(key.0),
                _ => {}
            }
        }
        for event in events {
            let hop = &outline.hops[event.hop() as usize];
            let ends = (outline.is_graph())
                .then(|| line::Ends::new(Some(&hop.from), &outline.services[hop.to].name));
            let (lane, client, call) = (MODE.into(), (&*hop.from).into(), "c".into());
            match *event {
                Event::Arrived {
                    at,
                    hop,
                    attempt,
                    queue_depth,
                } => {
                    let abandoned = served.get_mut(&hop).and_then(Vec::pop);
                    // Waste is logged in two ways, which must count alike.
                    let backlog = abandoned == Some(true) && attempt > 1;
                    let request = line::Request {
                        lane,
                        call: Some(call),
                        attempt: Some(attempt),
                        queue_depth,
                        latency_us: 0,
                        outcome: match abandoned {
                            None => RequestOutcome::RateLimited,
                            Some(_) if backlog => RequestOutcome::Dropped,
                            Some(_) => RequestOutcome::Success,
                        },
                        abandoned: abandoned == Some(true) && !backlog,
                        backlog,
                    };
                    self.write(at, ends, request);
                }
                Event::AttemptEnded {
                    at,
                    attempt,
                    latency,
                    outcome,
                    ..
                } => {
                    let outcome = match outcome {
                        Outcome::Success => AttemptOutcome::Success,
                        Outcome::Timeout => AttemptOutcome::TimedOut,
                        Outcome::Cancelled => AttemptOutcome::Cancelled,
                        _ => AttemptOutcome::Failure,
                    };
                    let (latency_us, status) = (latency / 1_000, None);
                    self.write(
                        at,
                        ends,
                        line::Attempt {
                            lane,
                            client,
                            call,
                            attempt,
                            latency_us,
                            outcome,
                            status,
                        },
                    );
                }
                Event::Waited {
                    duration, attempt, ..
                } => {
                    let wait_us = duration / 1_000;
                    self.write(
                        0,
                        ends,
                        line::Wait {
                            lane,
                            call,
                            attempt,
                            wait_us,
                        },
                    );
                }
                Event::CallEnded {
                    start,
                    end,
                    hop,
                    attempts,
                    succeeded,
                    stop,
                } => {
                    let stop = stop.map_or(line::CANCELLED, |stop| stop.as_str());
                    let call = line::Call {
                        lane,
                        client,
                        call,
                        start: at(start),
                        attempts,
                        outcome: if succeeded {
                            CallOutcome::Success
                        } else {
                            CallOutcome::Failure
                        },
                        stop: (!succeeded).then_some(stop.into()),
                        key: drawn.get_mut(&hop).and_then(Vec::pop),
                    };
                    self.write(end, ends, call);
                }
                Event::CallCancelled {
                    start,
                    end,
                    attempts,
                    ..
                } => {
                    let call = line::Call {
                        lane,
                        client,
                        call,
                        start: at(start),
                        attempts,
                        outcome: CallOutcome::Cancelled,
                        stop: Some(line::CANCELLED.into()),
                        key: None,
                    };
                    self.write(end, ends, call);
                }
                Event::Served { .. } | Event::Drew { .. } => {}
            }
        }
    }
}

fn assert_reads_back(scenario: &Scenario) {
    let frame = Frame {
        disturbances: Vec::new(),
        ..Frame::of_lane(&scenario.lane(MODE).expect("a known mode"))
    };
    let events: Vec<Event> = events(scenario, MODE, 1).into_iter().map(coarse).collect();
    let mut recorder = Recorder::new(&frame);
    events.iter().for_each(|&event| recorder.record(event));
    let expected = recorder.finish(MODE);

    let mut log = Log::default();
    log.traffic(&frame.outline, &events);
    for part in line::outline(Some(MODE), &frame.outline) {
        log.write(0, None, part);
    }
    let run = line::Run {
        lane: MODE.to_owned(),
        scenario: scenario.name.clone(),
        about: None,
        seed: 1,
        duration_us: line::micros(frame.duration),
        lanes: Vec::new(),
        clients: frame.clients.clone(),
    };
    log.write(0, None, run);
    let mut parser = Parser::default();
    parser.feed("a log", &log.0[..]).expect("a readable log");
    let results = parser.finish().expect("some traffic").results;

    assert_eq!(results.warnings, [""; 0], "{}", scenario.name);
    assert_eq!(
        results.summary.modes,
        [expected.summary],
        "{}",
        scenario.name
    );
    if frame.outline.is_graph() {
        assert_eq!(results.frame, frame);
        assert!(results.series == [expected.series], "{}", scenario.name);
    }
}

#[test]
fn a_log_gives_what_the_simulator_gave() {
    assert_reads_back(&scenario(TANGLE));
    for name in ["layers", "fan-out", "routes", "flaky"] {
        let mut short = changed(name, &[]);
        short.duration = std::time::Duration::from_secs(1);
        short.faults.clear();
        assert_reads_back(&short);
    }
}

#[test]
fn so_does_a_log_with_hedges() {
    let hedge = format!("modes: [{{name: {MODE}, policy: {{hedge: {{after: 20ms}}}}}}]");
    assert_reads_back(&scenario(&format!("{TANGLE}{hedge}")));
}

#[test]
fn so_does_the_log_of_a_graph_that_nobody_chose() {
    let is_small = |scenario: &Scenario| {
        let topology = scenario.topology();
        let calls = topology.calls_by_hop(|load| load.expected_calls(topology.duration));
        calls.iter().sum::<f64>() < 3_000.0
    };
    let graphs = (0..2_000)
        .map(stormbreak_sim::generate)
        .filter(Scenario::is_graph);
    let checked = graphs
        .filter(is_small)
        .take(6)
        .map(|it| assert_reads_back(&it));
    assert_eq!(checked.count(), 6);
}
