//! The rules that a scenario's values must keep, alone and together.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use stormbreak::unstable::duration::format;

use super::{BackendSpec, Bursts, Client, Fault, Scenario, ServiceTime};
use crate::bounds;
use crate::error::Flaw;
use crate::key_path::KeyPath;
use crate::modes::canonical;

type Checked = Result<(), Flaw>;

/// Returns a flaw at `$at` unless `$holds`.
macro_rules! require {
    ($holds:expr, $at:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Flaw { at: $at.clone(), message: format!($($message)+) });
        }
    };
}

impl Scenario {
    pub(crate) fn first_flaw(&self) -> Checked {
        let root = KeyPath::default();
        check_name(&self.name, &root.key("name"))?;
        let at = root.key("duration");
        require!(!self.duration.is_zero(), at, "must be above zero");
        check_duration(self.duration, &at)?;
        check_backend(&self.backend, &root.key("backend"))?;
        check_faults(&self.faults, &root.key("faults"))?;
        if let Err(error) = self.policy.settings().build() {
            return Err(Flaw::in_settings(root.key("policy"), &error));
        }
        let limits = self.policy;
        for (key, limit) in [
            ("base", Some(limits.base)),
            ("cap", Some(limits.cap)),
            ("attempt_timeout", limits.attempt_timeout),
            ("deadline", limits.deadline),
        ] {
            check_duration(limit.unwrap_or_default(), &root.key("policy").key(key))?;
        }
        self.check_modes(&root.key("modes"))?;
        self.check_clients(&root.key("clients"))
    }

    fn check_modes(&self, at: &KeyPath) -> Checked {
        require!(
            !self.modes.is_empty(),
            at,
            "is empty; name a mode, or leave the key out for the usual ones"
        );
        check_count(self.modes.len(), bounds::MODES, at)?;
        let mut names = HashSet::new();
        for (index, entry) in self.modes.iter().enumerate() {
            let at = at.index(index);
            check_name(&entry.name, &at)?;
            let mode = self.resolve_entry(entry, &at)?;
            require!(
                names.insert(canonical(&mode.name)),
                at,
                "`{}` is listed twice; remove one or give it another name",
                mode.name
            );
            check_backend(&self.backend.with(&entry.backend), &at.key("backend"))?;
        }
        Ok(())
    }

    fn check_clients(&self, at: &KeyPath) -> Checked {
        require!(
            !self.clients.is_empty(),
            at,
            "is empty; add a client such as {{name: web, rate: 200}}"
        );
        check_count(self.clients.len(), bounds::CLIENTS, at)?;
        let mut names = HashSet::new();
        let mut instances = 0;
        for (index, client) in self.clients.iter().enumerate() {
            let at = at.index(index);
            check_name(&client.name, &at.key("name"))?;
            require!(
                names.insert(&client.name),
                at.key("name"),
                "two clients are named `{}`; rename one",
                client.name
            );
            instances += u64::from(client.instances);
            require!(
                client.instances >= 1 && instances <= bounds::INSTANCES,
                at.key("instances"),
                "must be at least 1, and the limit for all clients together is {}",
                bounds::INSTANCES
            );
            check_load(client, self.duration, &at)?;
            if let Some(Err(error)) = client.mode.as_ref().map(|mode| self.resolve(mode)) {
                let (at, message) = (at.key("mode"), error.to_string());
                return Err(Flaw { at, message });
            }
        }
        let calls = self.topology().expected_calls();
        require!(
            calls <= bounds::CALLS,
            at,
            "would start {calls:.0} calls, and the limit is {}; lower a rate or `duration`",
            bounds::CALLS
        );
        Ok(())
    }
}

fn check_name(name: &str, at: &KeyPath) -> Checked {
    require!(
        !name.trim().is_empty()
            && name.chars().count() <= bounds::NAME_CHARS
            && !name.contains(char::is_control),
        at,
        "a name is 1 to {} characters on one line, with no control characters",
        bounds::NAME_CHARS
    );
    Ok(())
}

fn check_count(count: usize, most: usize, at: &KeyPath) -> Checked {
    require!(count <= most, at, "has {count} items; the limit is {most}");
    Ok(())
}

fn check_duration(duration: Duration, at: &KeyPath) -> Checked {
    require!(
        duration <= bounds::DURATION,
        at,
        "{} is past the limit of {}",
        format(duration),
        format(bounds::DURATION)
    );
    Ok(())
}

fn check_share(share: f64, at: &KeyPath) -> Checked {
    require!(
        (0.0..=1.0).contains(&share),
        at,
        "{share} is not a share from 0 to 1"
    );
    Ok(())
}

fn check_backend(backend: &BackendSpec, at: &KeyPath) -> Checked {
    require!(
        backend.workers != Some(0),
        at.key("workers"),
        "must be at least 1; leave it out for no limit"
    );
    check_share(backend.failure_rate, &at.key("failure_rate"))?;
    let at = at.key("service_time");
    let (key, scale) = backend.service_time.scale();
    check_duration(scale, &at.key(key))?;
    if let ServiceTime::Lognormal { sigma, .. } = backend.service_time {
        require!(
            (0.0..=bounds::SIGMA).contains(&sigma),
            at.key("sigma"),
            "must be from 0 to {}, not {sigma}",
            bounds::SIGMA
        );
    }
    Ok(())
}

fn check_window(window: &Range<Duration>, at: &KeyPath) -> Checked {
    require!(
        window.start < window.end,
        at.key("to"),
        "{} is not after `from`, {}; both count from the start of the load",
        format(window.end),
        format(window.start)
    );
    check_duration(window.end, &at.key("to"))
}

/// Two windows that set the same thing at the same time contradict each other.
fn check_apart(mut windows: Vec<(usize, Range<Duration>)>, key: &str, at: &KeyPath) -> Checked {
    windows.sort_by_key(|(_, window)| window.start);
    for ((earlier_index, earlier), (index, later)) in windows.iter().zip(windows.iter().skip(1)) {
        require!(
            earlier.end <= later.start,
            at.index(*index),
            "overlaps {} from {} to {}, and both set `{key}`; end one where the other starts",
            at.index(*earlier_index),
            format(later.start),
            format(earlier.end.min(later.end))
        );
    }
    Ok(())
}

fn check_faults(faults: &[Fault], at: &KeyPath) -> Checked {
    check_count(faults.len(), bounds::WINDOWS, at)?;
    let (mut failing, mut slow) = (Vec::new(), Vec::new());
    for (index, fault) in faults.iter().enumerate() {
        let (at, window) = (at.index(index), fault.from..fault.to);
        check_window(&window, &at)?;
        require!(
            fault.failure_rate.is_some() || fault.slowdown.is_some(),
            at,
            "changes nothing; add `failure_rate` or `slowdown`"
        );
        if let Some(failure_rate) = fault.failure_rate {
            check_share(failure_rate, &at.key("failure_rate"))?;
            failing.push((index, window.clone()));
        }
        if let Some(slowdown) = fault.slowdown {
            require!(
                slowdown > 0.0 && slowdown <= bounds::SLOWDOWN,
                at.key("slowdown"),
                "must be above 0 and at most {}; 4 makes service take four times as long",
                bounds::SLOWDOWN
            );
            slow.push((index, window));
        }
    }
    check_apart(failing, "failure_rate", at)?;
    check_apart(slow, "slowdown", at)
}

fn check_load(client: &Client, duration: Duration, at: &KeyPath) -> Checked {
    require!(
        client.rate.is_some() || client.bursts.is_some(),
        at,
        "makes no calls; add `rate` or `bursts`"
    );
    require!(
        client.rate.is_none() || client.bursts.is_none(),
        at.key("bursts"),
        "a client has `rate` or `bursts`, not both; remove one, or make two clients"
    );
    if let Some(bursts) = client.bursts {
        require!(
            client.spikes.is_empty(),
            at.key("spikes"),
            "spikes multiply a `rate`, and this client has `bursts`; remove them"
        );
        check_bursts(bursts, duration, &at.key("bursts"))?;
    }
    client
        .rate
        .map_or(Ok(()), |rate| check_rate(client, rate, at))
}

fn check_rate(client: &Client, rate: f64, at: &KeyPath) -> Checked {
    require!(
        rate > 0.0 && rate <= bounds::RATE,
        at.key("rate"),
        "must be above 0, and the limit is {} calls a second",
        bounds::RATE
    );
    let at = at.key("spikes");
    check_count(client.spikes.len(), bounds::WINDOWS, &at)?;
    let mut windows = Vec::new();
    for (index, spike) in client.spikes.iter().enumerate() {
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
    check_apart(windows, "times", &at)
}

fn check_bursts(bursts: Bursts, duration: Duration, at: &KeyPath) -> Checked {
    require!(bursts.count >= 1, at.key("count"), "must be at least 1");
    require!(
        (1..=bounds::IN_FLIGHT).contains(&(bursts.size as usize)),
        at.key("size"),
        "must be at least 1, and the limit is {} calls in flight",
        bounds::IN_FLIGHT
    );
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
