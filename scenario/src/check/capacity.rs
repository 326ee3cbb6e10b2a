//! The rules for one service's capacity, and for the faults that change it.

use std::collections::BTreeMap;

use super::values::{
    Checked, check_apart, check_count, check_duration, check_share, check_window, require,
};
use crate::bounds;
use crate::key_path::KeyPath;
use crate::model::{BackendSpec, Fault, ServiceTime};

pub(super) fn check_backend(backend: &BackendSpec, at: &KeyPath) -> Checked {
    require!(
        backend.workers != Some(0),
        at.key("workers"),
        "must be at least 1; leave it out for no limit"
    );
    check_share(backend.failure_rate, &at.key("failure_rate"))?;
    if let Some(limit) = backend.rate_limit {
        let at = at.key("rate_limit");
        require!(
            limit.per_second > 0.0 && limit.per_second <= bounds::RATE,
            at.key("per_second"),
            "must be above 0, and the limit is {} requests a second",
            bounds::RATE
        );
        let wait = limit.retry_after.unwrap_or_default();
        check_duration(wait, &at.key("retry_after"))?;
    }
    check_service_time(&backend.service_time, &at.key("service_time"))
}

fn check_service_time(time: &ServiceTime, at: &KeyPath) -> Checked {
    match *time {
        ServiceTime::Constant { value } => check_duration(value, &at.key("value")),
        ServiceTime::Exponential { mean } => check_duration(mean, &at.key("mean")),
        ServiceTime::Lognormal { median, sigma } => {
            check_duration(median, &at.key("median"))?;
            require!(
                (0.0..=bounds::SIGMA).contains(&sigma),
                at.key("sigma"),
                "must be from 0 to {}, not {sigma}",
                bounds::SIGMA
            );
            Ok(())
        }
        ServiceTime::Mixture { ref parts } => {
            let at = at.key("parts");
            check_count(parts.len(), bounds::WINDOWS, &at)?;
            parts.iter().enumerate().try_for_each(|(index, part)| {
                check_share(part.share, &at.index(index).key("share"))?;
                check_service_time(&part.service_time, &at.index(index).key("service_time"))
            })
        }
    }
}

/// `services` holds the place of the service that each fault strikes.
pub(super) fn check_faults(faults: &[Fault], services: &[usize], at: &KeyPath) -> Checked {
    let mut windows: BTreeMap<(usize, &str), Vec<_>> = BTreeMap::new();
    for (index, (fault, &service)) in faults.iter().zip(services).enumerate() {
        let (at, window) = (at.index(index), fault.from..fault.to);
        check_window(&window, &at)?;
        let keys = [
            ("failure_rate", fault.failure_rate.is_some()),
            ("slowdown", fault.slowdown.is_some()),
            ("workers", fault.workers.is_some()),
            ("delay", fault.delay.is_some()),
        ];
        require!(
            keys.iter().any(|(_, is_set)| *is_set),
            at,
            "changes nothing; add `failure_rate`, `slowdown`, `workers` or `delay`"
        );
        check_share(fault.failure_rate.unwrap_or(0.0), &at.key("failure_rate"))?;
        require!(
            (fault.slowdown).is_none_or(|times| times > 0.0 && times <= bounds::SLOWDOWN),
            at.key("slowdown"),
            "must be above 0 and at most {}; 4 makes service take four times as long",
            bounds::SLOWDOWN
        );
        check_duration(fault.delay.unwrap_or_default(), &at.key("delay"))?;
        for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
            let setting_it = windows.entry((service, key)).or_default();
            setting_it.push((index, window.clone()));
        }
    }
    (windows.into_iter()).try_for_each(|((_, key), windows)| check_apart(windows, key, at))
}
