//! Which services there are, how long their work takes, and who calls whom.

use stormbreak_scenario::{
    BACKEND, CallSpec, Client, HopLimits, Limits, MixturePart, Scenario, ServiceSpec, ServiceTime,
    Waiting,
};

use super::Scale;
use super::draw::{Draw, seconds};

/// Attempts multiply at each layer, so a deeper graph could take minutes to simulate.
const DEEPEST: usize = 4;
/// Likewise for the attempts of one call in a graph.
const MOST_ATTEMPTS: u32 = 4;

/// Adds the services, and the clients with a rate of 1 in all.
pub(super) fn draw(draw: &mut Draw, scenario: &mut Scenario, scale: Scale) {
    match draw.count(0..=19) {
        0..=7 => scenario
            .services
            .push(service(draw, BACKEND, scale.typical)),
        8..=11 => return routes(draw, scenario, scale),
        _ => graph(draw, scenario, scale),
    }
    let entry = &scenario.services[0].name;
    scenario.clients.push(client("web", 1.0, entry));
}

fn client(name: &str, rate: f64, to: &str) -> Client {
    Client {
        to: Some(to.to_owned()),
        ..Client::steady(name, rate)
    }
}

fn service(draw: &mut Draw, name: &str, typical: f64) -> ServiceSpec {
    let usual = service_time(draw, typical);
    let service_time = if draw.chance(0.15) {
        let (share, slower) = (draw.scaled(0.01, 0.3), draw.scaled(3.0, 30.0));
        let part = |share, service_time| MixturePart {
            share,
            service_time,
        };
        let slow = part(share, service_time(draw, typical * slower));
        let parts = vec![part(1.0 - share, usual), slow];
        ServiceTime::Mixture { parts }
    } else {
        usual
    };
    ServiceSpec {
        name: name.to_owned(),
        service_time: Some(service_time),
        ..ServiceSpec::default()
    }
}

fn service_time(draw: &mut Draw, typical: f64) -> ServiceTime {
    let time = seconds(typical);
    match draw.count(0..=3) {
        0 => ServiceTime::Constant { value: time },
        1 => ServiceTime::Exponential { mean: time },
        _ => ServiceTime::Lognormal {
            median: time,
            sigma: draw.between(0.2, 1.6),
        },
    }
}

/// The limits of a hop that is given `factor` times as long as the clients are.
fn scaled_limits(limits: &Limits, factor: f64) -> HopLimits {
    let scaled = |limit: std::time::Duration| Some(seconds(limit.as_secs_f64() * factor));
    HopLimits {
        attempt_timeout: limits.attempt_timeout.map(scaled),
        deadline: limits.deadline.map(scaled),
        ..HopLimits::default()
    }
}

/// One process calls several routes of one host, or tenants that it cannot tell apart.
fn routes(draw: &mut Draw, scenario: &mut Scenario, scale: Scale) {
    let are_tenants = draw.chance(0.3);
    let weights: Vec<f64> = (0..draw.count(2..=4))
        .map(|_| draw.scaled(0.02, 1.0))
        .collect();
    for (index, weight) in weights.iter().enumerate() {
        let name = format!("route-{index}");
        let slower = match index == 0 || are_tenants {
            true => 1.0,
            false => draw.scaled(0.03, 10.0),
        };
        scenario.services.push(ServiceSpec {
            host: Some("api".to_owned()),
            route: are_tenants.then(|| "/tenants".to_owned()),
            ..service(draw, &name, scale.typical * slower)
        });
        let share = weight / weights.iter().sum::<f64>();
        let mut caller = client(&format!("caller-{index}"), share, &name);
        if slower > 1.0 || (slower < 1.0 && draw.chance(0.5)) {
            caller.policy = scaled_limits(&scenario.policy, slower);
        }
        scenario.clients.push(caller);
    }
    scenario.shared_policy = true;
}

/// Mostly chains, with some branches, fans and diamonds. A service calls only later ones.
fn graph(draw: &mut Draw, scenario: &mut Scenario, scale: Scale) {
    scenario.policy.max_attempts = scenario.policy.max_attempts.min(MOST_ATTEMPTS);
    let count = draw.count(2..=7) as usize;
    let nesting = draw.chance(0.7).then(|| draw.between(0.4, 0.9));
    let mut depths: Vec<usize> = Vec::new();
    for index in 0..count {
        let (name, share_of_work) = (format!("service-{index}"), draw.scaled(0.2, 1.5));
        let mut new = service(draw, &name, scale.typical * share_of_work / count as f64);
        new.host = (index > 0 && draw.chance(0.15)).then(|| "shared".to_owned());
        let callers = callers(draw, &depths);
        let depth = callers.iter().map(|&it| depths[it] + 1).max().unwrap_or(0);
        for caller in callers {
            let mut call = CallSpec::to(&name);
            if let Some(nesting) = nesting {
                call.policy = scaled_limits(&scenario.policy, nesting.powi(depth as i32));
            }
            add_call(draw, &mut scenario.services[caller], call);
        }
        scenario.services.push(new);
        depths.push(depth);
    }
}

/// Who calls the service that comes after those at `depths`.
fn callers(draw: &mut Draw, depths: &[usize]) -> Vec<usize> {
    let free: Vec<usize> = (0..depths.len())
        .filter(|&it| depths[it] + 1 < DEEPEST)
        .collect();
    let Some(&last) = free.last() else {
        return Vec::new();
    };
    let other = free[draw.place(free.len())];
    match draw.count(0..=9) {
        0..=5 => vec![last],
        6 if other != last => vec![other, last],
        _ => vec![other],
    }
}

fn add_call(draw: &mut Draw, caller: &mut ServiceSpec, mut call: CallSpec) {
    if caller.calls.is_none() {
        caller.parallel = draw.chance(0.3).then_some(true);
        caller.waiting = draw.chance(0.4).then_some(Waiting::Release);
        caller.instances = draw.chance(0.6).then(|| draw.scaled(2.0, 50.0) as u32);
    }
    if draw.chance(0.15) {
        let most = if caller.parallel.is_some() { 12 } else { 3 };
        call.times = draw.count(2..=most);
    }
    call.share = draw.chance(0.2).then(|| draw.scaled(0.02, 0.9));
    call.optional = draw.chance(0.12);
    call.mode = draw.chance(0.05).then(|| "full-jitter".to_owned());
    caller.calls.get_or_insert_default().push(call);
}
