//! What goes wrong, where and when.

use stormbreak_scenario::{Fault, Scenario, Spike};

use super::Scale;
use super::draw::{Draw, seconds};

/// Adds a disturbance early in the run, and sometimes another halfway through.
pub(super) fn draw(draw: &mut Draw, scenario: &mut Scenario, scale: Scale) {
    disturb(draw, scenario, scale, 8.0 * scale.timeout);
    if draw.chance(0.3) {
        disturb(draw, scenario, scale, 0.54 * scale.length);
    }
}

/// Adds at most one disturbance, which starts at `earliest` seconds or a little later.
fn disturb(draw: &mut Draw, scenario: &mut Scenario, scale: Scale, earliest: f64) {
    let start = earliest + draw.between(0.0, 4.0) * scale.timeout;
    let length = draw.scaled(2.0, 20.0) * scale.timeout;
    let (from, to) = (seconds(start), seconds(start + length));
    let service = &scenario.services[draw.place(scenario.services.len())];
    let client = draw.place(scenario.clients.len());
    let client = &mut scenario.clients[client];
    let window = Fault {
        from,
        to,
        ..Fault::default()
    };
    let mut fault = match draw.count(0..=15) {
        0 | 1 if client.rate.is_some() || client.curve.is_some() => {
            let times = draw.between(1.5, 5.0);
            return client.spikes.push(Spike { from, to, times });
        }
        _ if scenario.faults.iter().any(|fault| fault.to > from) => return,
        2 | 3 => Fault::failing(from, to, 1.0),
        4..=6 => Fault::failing(from, to, draw.between(0.1, 0.9)),
        7..=9 => Fault::slow(from, to, draw.scaled(2.0, 10.0)),
        10 => Fault::slow(from, scenario.duration * 2, draw.scaled(1.5, 5.0)),
        11 => Fault::slow(from, to, draw.scaled(30.0, 1_000.0)),
        12 | 13 => Fault {
            workers: Some(
                (f64::from(service.workers.flatten().unwrap_or(0)) * draw.between(0.0, 0.6)) as u32,
            ),
            ..window
        },
        14 => Fault {
            delay: Some(seconds(scale.timeout * draw.scaled(0.1, 3.0))),
            ..window
        },
        _ => return,
    };
    fault.service = Some(service.name.clone());
    scenario.faults.push(fault);
}
