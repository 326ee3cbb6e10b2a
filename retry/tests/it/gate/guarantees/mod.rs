//! What the adaptive gate promises, over generated histories. A miss names its seed.
//!
//! The shield promises the same, so what is tested is a [`Subject`].

mod history;

use std::ops::Range;

use history::History;
use stormbreak::Mode;

use super::traffic::{Answer, Flow, Trace, Traffic, each, ensure, limits};

const HISTORIES: u64 = 200;

/// Something that may hold calls.
pub(crate) struct Subject {
    pub(crate) seeds: Range<u64>,
    pub(crate) run: fn(&Traffic) -> Trace,
    /// At least one history in this many must set it to work.
    pub(crate) works_in: u64,
}

impl Subject {
    fn histories(&self) -> u64 {
        self.seeds.end - self.seeds.start
    }
}

/// Makes a test of each promise that does not depend on the subject's kind.
macro_rules! promises_of {
    ($subject:expr) => {
        $crate::gate::guarantees::promises_of!(
            $subject;
            it_lets_go_once_the_destination_is_well,
            it_holds_nothing_until_an_attempt_has_failed,
            it_holds_nothing_for_timeouts_beside_a_steady_flow_of_prompt_answers,
            it_holds_nothing_for_cutoffs_far_shorter_than_the_usual_latency,
            it_never_holds_a_known_route_or_host_that_never_fails
        );
    };
    ($subject:expr; $($promise:ident),*) => {
        $(#[test]
        fn $promise() {
            $crate::gate::guarantees::$promise(&$subject);
        })*
    };
}
pub(crate) use promises_of;

mod kept {
    promises_of!(super::Subject {
        seeds: 0..super::HISTORIES,
        run: |traffic| traffic.through_core(stormbreak::Mode::Adaptive),
        works_in: 4,
    });
}

pub(crate) fn never_holds(trace: &Trace, flow: usize) -> Result<(), String> {
    let holds: Vec<_> = trace.holds.iter().filter(|it| it.flow == flow).collect();
    ensure(holds.is_empty(), || {
        format!("{} holds, the first {:.2?}", holds.len(), holds[0])
    })
}

/// A promise about a gate at work says nothing if the histories never set it to work.
#[track_caller]
fn assert_exercised(subject: &Subject, histories_with_holds: u64) {
    let enough = histories_with_holds >= subject.histories() / subject.works_in;
    assert!(enough, "only {histories_with_holds} histories held a call");
}

pub(crate) fn it_lets_go_once_the_destination_is_well(subject: &Subject) {
    let mut exercised = 0;
    each(subject.seeds.clone(), |seed| {
        let mut history = History::new(seed);
        let well_from = history.between(5.0, 60.0);
        let mut flows = Vec::new();
        for route in 0..history.pick([1, 1, 2, 3]) {
            let mut flow = history.troubled(route, 0.0..well_from);
            let (rate, resumes) = (history.between(1.0, 20.0), history.pick([0.0, 0.0, 25.0]));
            let resumes = well_from + resumes;
            flow = flow.rate(rate, 0.0..well_from);
            flow = flow.rate(rate, resumes..resumes + 15.0);
            // Bursts find a limit that a trickle of calls would never touch.
            for _ in 0..6 {
                flow = flow.burst(25, well_from + history.between(10.0, 250.0));
            }
            flows.push(flow.cancelled_after(history.pick([0.3, 4.0, 1000.0, 1000.0])));
        }
        let mut traffic = Traffic::new(history.settings(), flows).workers(history.pick([1, 4]));
        for _ in 0..history.pick([0, 0, 1, 4]) {
            traffic = traffic.update(history.between(1.0, well_from), history.settings());
        }
        let trace = (subject.run)(&traffic);
        exercised += u64::from(!trace.holds.is_empty());

        let last_failure = trace.failures.last().copied().unwrap_or(0.0);
        let free_from = f64::min(
            well_from + 10.0 + 10.0 * trace.slowest,
            last_failure + 120.0,
        );
        let late = trace.holds.iter().rfind(|hold| hold.to > free_from);
        ensure(late.is_none(), || {
            format!("{late:.2?} is past {free_from:.2}; {history}")
        })
    });
    assert_exercised(subject, exercised);
}

pub(crate) fn it_holds_nothing_until_an_attempt_has_failed(subject: &Subject) {
    let mut without_failure = 0;
    each(subject.seeds.clone(), |seed| {
        let mut history = History::new(seed);
        let routes = 0..history.pick([1, 2, 3]);
        let flows: Vec<_> = routes.map(|route| history.erratic(route)).collect();
        let settings = match history.pick([true, false]) {
            true => history.settings(),
            false => limits(None, None),
        };
        let traffic = Traffic::new(settings, flows).workers(history.pick([2, 20]));
        let trace = (subject.run)(&traffic);
        without_failure += u64::from(trace.failures.is_empty());
        let first_failure = trace.failures.first().copied().unwrap_or(f64::INFINITY);
        let early = trace.holds.iter().find(|hold| hold.from < first_failure);
        ensure(early.is_none(), || format!("{early:.2?}; {history}"))
    });
    assert!(
        without_failure >= subject.histories() / 4,
        "{without_failure}"
    );
}

pub(crate) fn it_holds_nothing_for_timeouts_beside_a_steady_flow_of_prompt_answers(
    subject: &Subject,
) {
    each(subject.seeds.clone(), |seed| {
        let mut history = History::new(seed);
        let (timeout, rate) = (history.between(0.5, 3.0), history.between(20.0, 60.0));
        let latency = timeout * history.between(0.005, 0.1);
        let (share, from) = (history.between(0.05, 1.0), history.pick([0.0, 3.0]));
        let end = from + 5.0 * timeout;
        let good = Flow::to("/query", move |host| host.around(latency, 0.3)).rate(rate, 0.0..end);
        let hung = Flow::to("/query", |_| Answer::NEVER).rate(rate * share, from..end);
        let traffic = Traffic::new(limits(timeout, 5.0 * timeout), [good, hung]);
        never_holds(&(subject.run)(&traffic), 0).map_err(|held| {
            let hung = rate * share;
            format!("{held}; {rate:.0}/s take {latency:.3} s, {hung:.0}/s hang {timeout:.1} s")
        })
    });
}

pub(crate) fn it_holds_nothing_for_cutoffs_far_shorter_than_the_usual_latency(subject: &Subject) {
    each(subject.seeds.clone(), |seed| {
        let mut history = History::new(seed);
        let (latency, rate) = (history.between(0.05, 0.4), history.between(2.0, 40.0));
        let (cutoff, hasty_rate) = (history.between(0.02, 0.2), history.between(2.0, 80.0));
        let to = |path| Flow::to(path, move |host| host.around(latency, 0.15));
        let usual = to("/query").rate(rate, 0.0..12.0);
        let deadline = history.pick([latency * cutoff, 5.0]);
        let hasty = to(history.pick(["/query", "/suggest"])).limits(latency * cutoff, deadline);
        let traffic = Traffic::new(limits(1.0, 5.0), [usual, hasty.rate(hasty_rate, 3.0..12.0)]);
        never_holds(&(subject.run)(&traffic), 0).map_err(|held| {
            format!(
                "{held}; {rate:.0}/s take {latency:.2} s, {hasty_rate:.0}/s get {cutoff:.2} of it"
            )
        })
    });
}

#[test]
fn it_sends_hardly_more_futile_retries_than_the_token_bucket() {
    each(0..HISTORIES, |seed| {
        let mut history = History::new(seed);
        let (routes, length) = (history.pick([1, 2, 4]), history.between(10.0, 100.0));
        let mut flows = Vec::new();
        for route in 0..routes {
            let calls = history.between(600.0, 1200.0) / routes as f64;
            flows.push(history.doomed(route).rate(calls / length, 0.0..length));
        }
        let traffic = Traffic::new(history.settings(), flows);
        let [gated, plain] = [Mode::Adaptive, Mode::TokenBucket].map(|mode| {
            let trace = traffic.through_core(mode);
            // Calls that may wait for ever go on probing, slowly, once the load has ended.
            let under_load = trace.attempts.iter().filter(|at| **at < length);
            under_load.count() as f64 / trace.calls as f64
        });
        ensure(gated <= plain + 0.05, || {
            format!("amplification {gated:.3}, token-bucket {plain:.3}; {length:.0} s; {history}")
        })
    });
}

pub(crate) fn it_never_holds_a_known_route_or_host_that_never_fails(subject: &Subject) {
    let mut exercised = 0;
    each(subject.seeds.clone(), |seed| {
        let mut history = History::new(seed);
        let url = history.pick([
            "http://api/well",
            "http://api/well",
            "http://other/routea/a",
        ]);
        let (latency, rate) = (history.between(0.002, 0.1), history.between(0.1, 20.0));
        let well = Flow::to_each(|_| url.to_owned(), move |host| host.around(latency, 0.1));
        let well = well.burst(1, 0.0).burst(1, 0.5).rate(rate, 1.0..35.0);
        let mut flows = vec![well.burst(history.pick([0, 40]), history.between(5.0, 30.0))];
        for route in 0..history.pick([1, 1, 2]) {
            let troubled = history.troubled(route, 1.0..30.0);
            flows.push(troubled.rate(history.between(3.0, 40.0), 0.0..30.0));
        }
        let traffic = Traffic::new(history.settings(), flows).workers(history.pick([1, 4]));
        let trace = (subject.run)(&traffic);
        exercised += u64::from(!trace.holds.is_empty());
        never_holds(&trace, 0)
            .map_err(|held| format!("{held}; {url} at {rate:.1}/s takes {latency:.3} s; {history}"))
    });
    assert_exercised(subject, exercised);
}
