//! Scenarios with several services: what their keys come to, and how bad ones are refused.

use std::time::Duration;

use stormbreak::Mode;
use stormbreak::unstable::resolve;
use stormbreak_scenario::{Arrivals, Order, Policies, SECOND, Scenario, bounds, parse};

use crate::scenario;

const SHOP: &str = include_str!("../samples/services-v1.yaml");

fn shop_with(sets: &[&str]) -> Result<Scenario, String> {
    let sets: Vec<String> = sets.iter().map(|set| set.to_string()).collect();
    parse(SHOP, "test.yaml", &sets).map_err(|error| error.to_string())
}

#[test]
fn services_are_lowered_to_hops_with_the_clients_first() {
    let topology = scenario(SHOP).topology();
    let names: Vec<_> = (0..5).map(|hop| topology.hop_name(hop)).collect();
    let expected = "web.gateway jobs.orders gateway.orders gateway.reviews orders.db";
    assert_eq!(names.join(" "), expected);
    assert_eq!(
        topology.calls_by_hop(|_| 10.0),
        [10.0, 10.0, 10.0, 2.0, 40.0]
    );
    // A worker of `orders` is held for two calls of 20 ms.
    let rounded = |capacity: Option<f64>| capacity.map(f64::round);
    let capacities: Vec<_> = topology.capacities().into_iter().map(rounded).collect();
    assert_eq!(capacities, [None, Some(200.0), Some(50.0), None]);
    assert_eq!(scenario(SHOP).idle_settings(), [""; 0]);
    let yaml = serde_saphyr::to_string(&scenario(SHOP)).unwrap();
    assert_eq!(scenario(&yaml), scenario(SHOP));
}

#[test]
fn a_hop_runs_its_limits_then_its_mode_then_what_the_lane_gives_it() {
    let runs = |mode: &str, hop: usize| {
        let lane = scenario(SHOP).lane(mode).unwrap();
        let it = resolve(&lane.hops[hop].settings).unwrap();
        let millis = |limit: Option<Duration>| limit.map(|limit| limit.as_millis());
        (
            it.mode,
            it.max_attempts,
            millis(it.attempt_timeout),
            millis(it.deadline),
        )
    };
    let bucket = Mode::TokenBucket;
    assert_eq!(runs("token-bucket", 0), (bucket, 3, Some(2000), Some(3000)));
    assert_eq!(runs("token-bucket", 2), (bucket, 3, Some(1000), None));
    assert_eq!(
        runs("token-bucket", 3),
        (Mode::None, 3, Some(2000), Some(5000))
    );
    assert_eq!(runs("one-layer", 2), (Mode::None, 3, Some(1500), None));
    assert_eq!(
        runs("one-layer", 4),
        (Mode::FullJitter, 2, Some(1500), Some(5000))
    );

    let orders = &scenario(SHOP).lane("one-layer").unwrap().topology.services[1];
    let spec = &orders.spec;
    assert_eq!(
        (spec.workers, spec.queue, spec.order),
        (Some(8), None, Order::Lifo)
    );
    assert_eq!(orders.hops.len(), 1);
}

#[test]
fn routes_are_told_apart_as_the_http_adapters_would() {
    let are_one = |routes: [&str; 2]| {
        let [b, c] = routes;
        let yaml = format!(
            "{{duration: 1s, clients: [{{rate: 1, to: a}}], services: [{{name: a, calls: [{{to: b}}, {{to: c}}]}},
              {{name: b, host: api, route: '{b}'}}, {{name: c, host: api, route: '{c}'}}]}}"
        );
        let policies = Policies::new(&scenario(&yaml).lane("adaptive").unwrap()).unwrap();
        assert_eq!(policies.places_of(1), policies.places_of(2));
        policies.for_call(1, 0).1.endpoint == policies.for_call(2, 0).1.endpoint
    };
    assert!(are_one(["/users/17", "users/18?full=1"]));
    assert!(!are_one(["/users/17", "/orders/17"]));
}

#[test]
fn hops_to_one_host_whose_waits_differ_get_a_warning() {
    let sets = ["services.orders.host=api", "hops.gateway.reviews.mode=null"];
    assert_eq!(shop_with(&sets).unwrap().idle_settings(), [""; 0]);
    let slower = [sets[0], sets[1], "hops.gateway.reviews.policy.base=1s"];
    let warnings = shop_with(&slower).unwrap().idle_settings();
    assert!(
        warnings[0].contains("gateway.orders and gateway.reviews"),
        "{warnings:?}"
    );
}

#[test]
fn a_curve_holds_each_rate_until_the_next() {
    let sets = ["clients.web.spikes=[{from: 8s, to: 22s, times: 3}]"];
    let topology = shop_with(&sets).unwrap().topology();
    let expected = [
        (0, 5, 0.0),
        (5, 8, 300.0),
        (8, 10, 600.0),
        (10, 20, 0.0),
        (20, 30, 700.0),
    ];
    for (from, to, calls) in expected {
        let starts = (0..20).flat_map(|seed| Arrivals::new(&topology, seed));
        let within =
            starts.filter(|it| it.hop == 0 && (from * SECOND..to * SECOND).contains(&it.at));
        let mean = within.count() as f64 / 20.0;
        assert!((mean - calls).abs() <= 0.05 * calls, "{from}s: {mean}");
    }
    assert_eq!(topology.loads[0].expected_calls(topology.duration), 1600.0);
}

#[test]
fn set_names_a_service_or_a_hop() {
    let changed = shop_with(&[
        "services.db.workers=4",
        "services.gateway.calls.reviews.times=3",
        "hops.orders.db.policy.deadline=1s",
        "hops.web.gateway.instances=7",
        "modes.token-bucket.hops.web.gateway.policy.mode=none",
        "modes.one-layer.hops.orders.db.policy.max_attempts=9",
        "modes.one-layer.services.db.queue=5",
    ]);
    let changed = changed.unwrap();
    let topology = changed.lane("one-layer").unwrap().topology;
    assert_eq!(topology.services[3].spec.workers, Some(4));
    assert_eq!(topology.services[3].spec.queue, Some(5));
    assert_eq!((topology.hops[3].times, topology.hops[0].instances), (3, 7));
    assert_eq!(
        topology.hops[4].limits.deadline,
        Some(Duration::from_secs(1))
    );
    let settings =
        |mode, hop: usize| resolve(&changed.lane(mode).unwrap().hops[hop].settings).unwrap();
    assert_eq!(settings("token-bucket", 0).mode, Mode::None);
    let own = settings("one-layer", 4);
    assert_eq!((own.mode, own.max_attempts), (Mode::FullJitter, 9));

    for (set, words) in [
        ("hops.order.db.times=2", "did you mean `orders.db`?"),
        ("services.bd.workers=2", "no item named `bd`"),
        ("services.orders.calls.2={to: db}", "positions count from 0"),
        (
            "modes.token-bucket.hops.web.db.policy.mode=none",
            "no hop `web.db`",
        ),
        (
            "modes.one-layer.services.order.queue=1",
            "did you mean `orders`?",
        ),
        ("backend.workers=2", "`backend` or `services`, not both"),
    ] {
        let error = shop_with(&[set]).unwrap_err();
        assert!(error.contains(words) && error.contains(set), "{error}");
    }
}

#[test]
#[rustfmt::skip]
fn a_bad_graph_gets_the_line_and_the_cause() {
    for (from, to, line, words) in [
        ("{to: db, times: 2", "{to: gateway, times: 2", 18, "cycle, which no request could leave: gateway → orders → gateway"),
        ("{to: db, times: 2", "{to: orders, times: 2", 18, "orders → orders"),
        ("{to: reviews", "{to: review", 12, "unknown service `review`; did you mean `reviews`?"),
        ("{to: reviews", "{to: db", 19, "`reviews` is unreachable"),
        ("duration: 30s", "duration: 30s\nbackend: {}", 5, "`backend` or `services`, not both"),
        ("    to: gateway\n", "", 33, "needed where there are several services"),
        ("service: db, ", "", 30, "needed where there are several services"),
        ("service: db", "service: database", 30, "unknown service `database`"),
        ("service: orders", "service: db", 31, "both set `workers`"),
        ("name: reviews", "name: orders", 19, "two services are named `orders`"),
        ("name: jobs", "name: db", 23, "a client is named `db` too"),
        ("times: 2", "times: 0", 18, "at least 1"),
        ("times: 2", "times: 5000", 18, "the limit is 5000"),
        ("instances: 3", "instances: 60000", 7, "100000"),
        ("max_attempts: 2", "max_attempts: 0", 18, "at least 1"),
        ("max_attempts: 2", "mode: none", 18, "unknown key `mode`"),
        ("mode: none}\n  - name: orders", "mode: nome}\n  - name: orders", 12, "did you mean `none`?"),
        ("waiting: release", "waiting: async", 8, "unknown value `async`"),
        ("per_second: 50", "per_second: 0", 22, "above 0"),
        ("share: 10%", "share: 30%", 24, "add up to 100%"),
        ("mean: 110ms", "mean: 32days", 28, "past the limit"),
        ("at: 10s", "at: 5s", 35, "in order of time"),
        ("    loop:", "    rate: 5\n    loop:", 40, "`rate` or `loop`, not both"),
        ("workers: 4,", "workers: 0,", 39, "at least 1"),
        ("from: orders, to: db", "from: gateway, to: db", 46, "`gateway` does not call `db`"),
        ("{name: orders, queue", "{name: order, queue", 48, "unknown service `order`"),
        ("order: lifo", "calls: [{to: db}, {to: gateway}]", 48, "cycle"),
        ("order: lifo", "workers: 0", 48, "at least 1"),
        ("    hops:", "    backend: {queue: 1}\n    hops:", 45, "there are several services"),
        ("  - token-bucket", "  - dirb", 42, "`dirb` steers the callers of one service, and `shop` has 4"),
    ] {
        assert!(SHOP.contains(from), "{from}");
        let error = parse(&SHOP.replacen(from, to, 1), "test.yaml", &[]).expect_err(to).to_string();
        let is_right = error.starts_with(&format!("test.yaml:{line}: ")) && error.contains(words);
        assert!(is_right, "`{to}` gave: {error}");
    }
}

#[test]
fn set_reaches_a_service_whose_name_is_a_number() {
    let yaml = "{duration: 1s, services: [{name: 2024, calls: [{to: 7}]}, {name: 7}], clients: [{rate: 1, to: 2024}]}";
    let sets = ["services.7.workers=3", "hops.2024.7.times=2"].map(str::to_owned);
    let topology = parse(yaml, "test.yaml", &sets).unwrap().topology();
    assert_eq!(
        (topology.services[1].spec.workers, topology.hops[1].times),
        (Some(3), 2)
    );
}

#[test]
fn a_name_that_could_mean_two_hops_is_refused() {
    let twice = shop_with(&["services.orders.calls.1={to: db}", "hops.orders.db.times=3"]);
    assert!(
        twice
            .unwrap_err()
            .contains("name one by its position, 0 or 1")
    );
    let dotted = "{duration: 1s, services: [{name: b.c}, {name: c}],
        clients: [{name: a, rate: 1, to: b.c}, {name: a.b, rate: 1, to: c}]}";
    let error = parse(dotted, "test.yaml", &[]).unwrap_err().to_string();
    assert!(error.contains("would both be named `a.b.c`"), "{error}");
}

#[test]
fn the_largest_graphs_load_and_larger_ones_are_refused() {
    let load = |count: usize, callees: fn(usize) -> Vec<usize>| {
        let service = |index| {
            let callees = callees(index).into_iter().filter(|&it| it < count);
            let calls: Vec<_> = callees.map(|it| format!("{{to: s{it}}}")).collect();
            format!("  - {{name: s{index}, calls: [{}]}}\n", calls.join(", "))
        };
        let services: String = (0..count).map(service).collect();
        let yaml = format!("duration: 1s\nclients: [{{rate: 1, to: s0}}]\nservices:\n{services}");
        parse(&yaml, "test.yaml", &[])
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let (tree, chain) = (|it| vec![2 * it + 1, 2 * it + 2], |it| vec![it + 1]);
    assert_eq!(load(bounds::SERVICES, tree), Ok(()));
    assert!(
        load(bounds::SERVICES + 1, tree)
            .unwrap_err()
            .contains("the limit is 1000")
    );
    assert_eq!(load(bounds::DEPTH, chain), Ok(()));
    assert!(
        load(bounds::SERVICES, chain)
            .unwrap_err()
            .contains("the limit on depth is 500")
    );
    let doubling = load(100, |it| vec![it + 1, it + 1]).unwrap_err();
    assert!(
        doubling.contains("before any retry; the limit is 5000"),
        "{doubling}"
    );
}
