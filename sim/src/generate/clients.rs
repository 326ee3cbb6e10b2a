//! How much the clients call, and in what rhythm.

use stormbreak_scenario::{Bursts, Client, CurvePoint, Loop, Scenario};

use super::draw::{Draw, seconds};
use super::{Scale, USUAL_LENGTH};

/// Bounds the requests of a healthy run, at all services, so that thousands can be simulated.
const MOST_REQUESTS: f64 = 300.0 * USUAL_LENGTH;
const LARGEST_BURST: f64 = 2_000.0;

/// Turns each client's share of the load into a load.
pub(super) fn draw(draw: &mut Draw, scenario: &mut Scenario, scale: Scale) {
    let topology = scenario.topology();
    let calls = topology.calls_by_hop(|load| load.peak_rate());
    let most = MOST_REQUESTS / calls.iter().sum::<f64>() / scale.length;
    let rate = (draw.scaled(20.0, 300.0) / scale.timeout).min(most);
    let usual = topology.usual_secs();
    let mut neighbour = None;
    for (client, hop) in scenario.clients.iter_mut().zip(&topology.hops) {
        let mut own = rate * client.rate.take().unwrap_or(1.0);
        if neighbour.is_none() && draw.chance(0.1) {
            let greedy = own * draw.between(0.1, 0.3);
            own -= greedy;
            neighbour = Some(Client {
                to: client.to.clone(),
                mode: Some("immediate".to_owned()),
                ..Client::steady("neighbour", greedy)
            });
        }
        match draw.count(0..=19) {
            0 | 1 => client.bursts = Some(bursts(draw, own, scale)),
            2 | 3 => client.curve = Some(curve(draw, own, scale)),
            4..=6 => client.looping = Some(pool(draw, own, usual[hop.to])),
            _ => client.rate = Some(own),
        }
        if !scenario.shared_policy && draw.chance(0.6) {
            client.instances = draw.scaled(2.0, 1001.0) as u32;
        }
    }
    scenario.clients.extend(neighbour);
}

fn bursts(draw: &mut Draw, rate: f64, scale: Scale) -> Bursts {
    let count = draw.scaled(2.0, 60.0) as u32;
    let every = scale.length / f64::from(count);
    Bursts {
        count,
        size: (rate * every).clamp(1.0, LARGEST_BURST) as u32,
        every: Some(seconds(every)),
    }
}

/// Busy and quiet spells, and some with no calls at all.
fn curve(draw: &mut Draw, peak: f64, scale: Scale) -> Vec<CurvePoint> {
    let count = draw.count(3..=12);
    let point = |index: u32| CurvePoint {
        at: seconds(scale.length) / count * index,
        rate: match index {
            0 => peak,
            _ if draw.chance(0.15) => 0.0,
            _ => peak * draw.between(0.1, 1.0),
        },
    };
    (0..count).map(point).collect()
}

/// Workers that make `rate` calls a second while a call takes `usual` seconds.
///
/// They pause for a tenth of that at least, which bounds how much faster they go when refused.
fn pool(draw: &mut Draw, rate: f64, usual: f64) -> Loop {
    let workers = (rate * usual * (1.0 + draw.scaled(0.1, 10.0))).ceil();
    Loop {
        workers: workers as u32,
        pause: seconds(workers / rate - usual),
    }
}
