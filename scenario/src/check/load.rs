//! The rules for the load that a client offers.

use std::time::Duration;

use stormbreak::unstable::duration::format;

use super::values::{Checked, check_apart, check_count, check_duration, check_window, require};
use crate::bounds;
use crate::key_path::KeyPath;
use crate::model::{Bursts, Client, CurvePoint, Loop, Spike};

pub(super) fn check_load(client: &Client, duration: Duration, at: &KeyPath) -> Checked {
    let kinds = [
        ("rate", client.rate.is_some()),
        ("curve", client.curve.is_some()),
        ("bursts", client.bursts.is_some()),
        ("loop", client.looping.is_some()),
    ];
    let given: Vec<&str> = (kinds.iter().filter(|kind| kind.1).map(|kind| kind.0)).collect();
    require!(
        !given.is_empty(),
        at,
        "makes no calls; add `rate`, `curve`, `bursts` or `loop`"
    );
    require!(
        given.len() == 1,
        at.key(given[1]),
        "a client has `{}` or `{}`, not both; remove one, or make two clients",
        given[0],
        given[1]
    );
    let highest = match (client.rate, &client.curve) {
        (Some(rate), _) => {
            require!(
                rate > 0.0 && rate <= bounds::RATE,
                at.key("rate"),
                "must be above 0, and the limit is {} calls a second",
                bounds::RATE
            );
            rate
        }
        (_, Some(points)) => {
            check_curve(points, duration, &at.key("curve"))?;
            points.iter().map(|point| point.rate).fold(0.0, f64::max)
        }
        _ => {
            require!(
                client.spikes.is_empty(),
                at.key("spikes"),
                "spikes multiply a `rate`, and this client has `{}`; remove them",
                given[0]
            );
            0.0
        }
    };
    if let Some(bursts) = client.bursts {
        check_bursts(bursts, duration, &at.key("bursts"))?;
    }
    if let Some(pool) = client.looping {
        check_loop(pool, &at.key("loop"))?;
    }
    check_spikes(&client.spikes, highest, &at.key("spikes"))
}

fn check_curve(points: &[CurvePoint], duration: Duration, at: &KeyPath) -> Checked {
    check_count(points.len(), bounds::CURVE_POINTS, at)?;
    for (index, point) in points.iter().enumerate() {
        let at = at.index(index);
        check_duration(point.at, &at.key("at"))?;
        require!(
            index == 0 || points[index - 1].at < point.at,
            at.key("at"),
            "{} is not after the point before it; list them in order of time",
            format(point.at)
        );
        require!(
            (0.0..=bounds::RATE).contains(&point.rate),
            at.key("rate"),
            "must be 0 or more, and the limit is {} calls a second",
            bounds::RATE
        );
    }
    require!(
        (points.iter()).any(|point| point.rate > 0.0 && point.at < duration),
        at,
        "makes no calls within `duration`; add a point such as {{at: 0s, rate: 200}}"
    );
    Ok(())
}

fn check_spikes(spikes: &[Spike], rate: f64, at: &KeyPath) -> Checked {
    check_count(spikes.len(), bounds::WINDOWS, at)?;
    let mut windows = Vec::new();
    for (index, spike) in spikes.iter().enumerate() {
        let (at, window) = (at.index(index), spike.from..spike.to);
        check_window(&window, &at)?;
        require!(
            (0.0..=bounds::RATE).contains(&(rate * spike.times)),
            at.key("times"),
            "must be 0 or more, and keep the rate within the limit of {} calls a second",
            bounds::RATE
        );
        windows.push((index, window));
    }
    check_apart(windows, "times", at)
}

fn check_at_once(calls: u32, at: &KeyPath) -> Checked {
    require!(
        (1..=bounds::IN_FLIGHT).contains(&(calls as usize)),
        at,
        "must be at least 1, and the limit is {} calls in flight",
        bounds::IN_FLIGHT
    );
    Ok(())
}

fn check_loop(pool: Loop, at: &KeyPath) -> Checked {
    check_at_once(pool.workers, &at.key("workers"))?;
    check_duration(pool.pause, &at.key("pause"))
}

fn check_bursts(bursts: Bursts, duration: Duration, at: &KeyPath) -> Checked {
    require!(bursts.count >= 1, at.key("count"), "must be at least 1");
    check_at_once(bursts.size, &at.key("size"))?;
    let every = bursts.every.unwrap_or_default();
    check_duration(every, &at.key("every"))?;
    require!(
        bursts.count == 1 || !every.is_zero(),
        at.key("every"),
        "{} bursts need a time between them, such as `every: 100ms`",
        bursts.count
    );
    let last = every.saturating_mul(bursts.count - 1);
    require!(
        last < duration,
        at,
        "the last burst is at {}, but calls stop at {}; raise `duration` or lower `count`",
        format(last),
        format(duration)
    );
    Ok(())
}
