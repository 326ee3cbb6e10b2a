//! resilience4j's settings in Spring Boot's YAML, nested as its annotations are: the retry around
//! the breaker, the time limiter and the bulkhead.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use stormbreak::unstable::{GateRule, Resolved, duration, resolve};
use stormbreak::{BackoffKind, Gate, Mode, Settings, Share};
use stormbreak_scenario::{RetryOn, bounds};

use super::pick::Candidate;
use super::section::{Section, loose};
use super::spring::{self, lay_over};
use super::{Reading, millis, plain};

const ROOT: &str = "resilience4j";
const MODULES: [&str; 6] = [
    "retry",
    "circuitbreaker",
    "bulkhead",
    "timelimiter",
    "ratelimiter",
    "thread-pool-bulkhead",
];
/// The longest line of `baseConfig`s.
const MOST_ANCESTORS: usize = 32;
/// Keys that change nothing that a caller does.
const HARMLESS: [&str; 9] = [
    "baseConfig",
    "registerHealthIndicator",
    "allowHealthIndicatorToFail",
    "eventConsumerBufferSize",
    "writableStackTraceEnabled",
    "automaticTransitionFromOpenToHalfOpenEnabled",
    "failAfterMaxAttempts",
    "cancelRunningFuture",
    "fairCallHandlingEnabled",
];

pub(super) fn knows(document: &Value) -> bool {
    let mut keys = document.as_object().into_iter().flat_map(Map::keys);
    keys.any(|key| key.split('.').next() == Some(ROOT))
}

pub(super) fn read(documents: &[Value]) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for (profile, properties) in spring::profiles(documents)? {
        let root = Section::new(&properties[ROOT], "");
        let mut names: Vec<&str> = Vec::new();
        for name in MODULES
            .iter()
            .flat_map(|it| instances(&root.section(it)))
            .flat_map(Map::keys)
        {
            names.extend((!names.contains(&&**name)).then_some(&**name));
        }
        let names = if names.is_empty() {
            vec![None]
        } else {
            names.into_iter().map(Some).collect()
        };
        candidates.extend(names.into_iter().map(|name| Candidate {
            names: vec![
                    profile
                        .as_deref()
                        .into_iter()
                        .chain(name.or(Some("default")))
                        .collect::<Vec<_>>()
                        .join("/"),
                ],
            reading: read_instance(&root, name, spring::other_clients(&properties).collect()),
        }));
    }
    Ok(candidates)
}

fn instances<'a>(module: &Section<'a>) -> Option<&'a Map<String, Value>> {
    module
        .get("instances")
        .as_object()
        .or(module.get("backends").as_object())
}

/// An instance's keys in one module, over those that it inherits. Null if it is not listed there.
/// With no `name`, it is the module's default.
fn inherited(module: &Section, name: Option<&str>) -> Result<Value> {
    let configs = module.section("configs");
    let own = match name {
        Some(name) => instances(module).and_then(|all| all.get(name)),
        None => Some(configs.get("default")).filter(|it| !it.is_null()),
    };
    let Some(own) = own else {
        return Ok(Value::Null);
    };
    let mut line = vec![own];
    while let Some(base) = Section::new(line[line.len() - 1], "").text("baseConfig") {
        let base = spring::placeholder(&base).map_or(&*base, |it| it.1);
        if line.len() > MOST_ANCESTORS {
            bail!("`baseConfig: {base}` leads back to itself");
        }
        if configs.get(base).is_null() && base != "default" {
            bail!("`baseConfig: {base}` names no config");
        }
        line.push(configs.get(base));
    }
    line.push(configs.get("default"));
    let mut merged = json!({});
    line.into_iter()
        .rev()
        .for_each(|it| lay_over(&mut merged, it));
    Ok(merged)
}

fn read_instance(root: &Section, name: Option<&str>, mut notes: Vec<String>) -> Result<Reading> {
    let mut values = Vec::new();
    for module in MODULES {
        let section = root.section(module);
        let mut value = inherited(&section, name).context(module)?;
        spring::without_placeholders(&mut value, &mut notes);
        if value.is_null() && section.section("configs").section("default").exists() {
            notes.push(format!(
                "`{module}` does not list it, so its default config is left out"
            ));
        }
        let orders = section.value.as_object().into_iter().flat_map(Map::keys);
        notes.extend(
            orders
                .filter(|it| loose(it).ends_with("aspectorder"))
                .map(|it| section.not_modelled(it)),
        );
        values.push(value);
    }
    let [retry, breaker, bulkhead, limiter, rate_limiter, pool] =
        std::array::from_fn(|index| Section::new(&values[index], MODULES[index]));
    let (mut settings, retry_on) = match retry.exists() {
        true => (
            read_retry(&retry, &mut notes)?,
            covered(&retry, "retryExceptions", &mut notes),
        ),
        false => (plain(Mode::None), RetryOn::ALL),
    };
    let unretried = [(retry_on.error, "a 503"), (retry_on.timeout, "a timeout")];
    notes.extend(unretried.iter().filter(|it| !it.0).map(|(_, failure)| {
        format!("it lists no exception for {failure}, so that is not retried; the HTTP client's own timeouts and lost connections are not modelled")
    }));
    match limiter.exists() {
        true => settings.attempt_timeout = Some(time(&limiter, "timeoutDuration", 1000)?),
        false => notes.push(
            "it has no time limiter, so no timeout; the HTTP client's own is not in this file"
                .to_owned(),
        ),
    }
    let mut applied = vec![&retry, &limiter];
    let gate = if breaker.exists() {
        applied.push(&breaker);
        notes.extend(
            bulkhead
                .exists()
                .then(|| "`bulkhead` is not modelled beside a circuit breaker".to_owned()),
        );
        Some((Mode::CircuitBreaker, read_breaker(&breaker, &mut notes)?))
    } else if bulkhead.exists() {
        applied.push(&bulkhead);
        Some((Mode::Bulkhead, read_bulkhead(&bulkhead)?))
    } else {
        None
    };
    if let Some((mode, gate)) = gate {
        (settings.mode, settings.gate) = (mode, resolve(&Settings::new().gate(gate))?.gate);
        let ignores_refusals = retry
            .words("ignoreExceptions")
            .iter()
            .any(|it| it.contains(ROOT));
        if retry.exists() && retry.words("retryExceptions").is_empty() && !ignores_refusals {
            notes.push("retries of calls that it refuses itself are not modelled; such a call fails at once".to_owned());
        }
    }
    applied
        .iter()
        .for_each(|it| it.note_rest(&HARMLESS, &mut notes));
    let others = [(rate_limiter, MODULES[4]), (pool, MODULES[5])].into_iter();
    notes.extend(
        others
            .filter(|it| it.0.exists())
            .map(|(_, module)| format!("`{module}` is not modelled")),
    );
    Ok(Reading {
        settings,
        retry_on,
        notes,
    })
}

/// Spring takes a bare number for milliseconds.
fn time(section: &Section, key: &str, usual_ms: u64) -> Result<Duration> {
    let parse = |text: &str| {
        duration::parse(text)
            .or(duration::parse(&format!("{text}ms")))
            .ok()
    };
    let written = section.parse(key, "a duration such as 500ms", parse)?;
    Ok(written.unwrap_or(Duration::from_millis(usual_ms)))
}

fn read_retry(retry: &Section, notes: &mut Vec<String>) -> Result<Resolved> {
    let base = time(retry, "waitDuration", 500)?;
    let attempts = retry
        .count("maxAttempts")?
        .or(retry.count("maxRetryAttempts")?);
    let multiplier = retry.number("exponentialBackoffMultiplier")?.unwrap_or(1.5);
    let longest = time(
        retry,
        "exponentialMaxWaitDuration",
        bounds::DURATION.as_secs() * 1000,
    )?;
    let (factor, cap) = if retry.flag("enableExponentialBackoff")? {
        (multiplier, longest)
    } else {
        (1.0, base)
    };
    let spread = retry.number("randomizedWaitFactor")?.unwrap_or(0.5);
    let is_random = retry.flag("enableRandomizedWait")? && spread > 0.0;
    if is_random && spread != 0.2 {
        notes.push(format!(
            "`randomizedWaitFactor` is {spread}, and is modelled as 0.2"
        ));
    }
    Ok(Resolved {
        max_attempts: attempts.unwrap_or(3),
        backoff: if is_random {
            BackoffKind::ProportionalJitter
        } else {
            BackoffKind::Exponential
        },
        base,
        factor,
        cap,
        ..plain(Mode::Exponential)
    })
}

fn read_breaker(breaker: &Section, notes: &mut Vec<String>) -> Result<Gate> {
    if breaker
        .text("slidingWindowType")
        .is_some_and(|it| loose(&it) == "timebased")
    {
        notes.push(
            "a `slidingWindowType` of time is not modelled; its size is taken to count calls"
                .to_owned(),
        );
    }
    let recorded = covered(breaker, "recordExceptions", notes);
    if !(recorded.error && recorded.timeout) {
        notes.push("a breaker that records only some failures is not modelled".to_owned());
    }
    let window = breaker.count("slidingWindowSize")?.unwrap_or(100);
    Ok(Gate::breaker()
        .failure_rate(Share::percent(
            breaker.number("failureRateThreshold")?.unwrap_or(50.0),
        ))
        .window(window)
        .min_calls(
            breaker
                .count("minimumNumberOfCalls")?
                .unwrap_or(100)
                .min(window),
        )
        .open_for(time(breaker, "waitDurationInOpenState", 60_000)?)
        .trial_calls(
            breaker
                .count("permittedNumberOfCallsInHalfOpenState")?
                .unwrap_or(10),
        ))
}

fn read_bulkhead(bulkhead: &Section) -> Result<Gate> {
    let gate = Gate::limit(bulkhead.count("maxConcurrentCalls")?.unwrap_or(25));
    Ok(match time(bulkhead, "maxWaitDuration", 0)? {
        Duration::ZERO => gate.max_waiting(0),
        wait => gate.max_wait(wait),
    })
}

/// The failures that the classes under `key` cover, less those under `ignoreExceptions`.
fn covered(section: &Section, key: &str, notes: &mut Vec<String>) -> RetryOn {
    let mut of_list = |key: &str, otherwise: &str| {
        let known = section.words(key).into_iter().map(|class| {
            let failures = thrown_as(class.rsplit(['.', '$']).next().unwrap_or_default());
            notes.extend(
                failures
                    .is_none()
                    .then(|| format!("`{class}` in `{key}` is unknown, and taken to {otherwise}")),
            );
            failures
        });
        known.collect::<Vec<_>>()
    };
    let (listed, ignored) = (
        of_list(key, "cover errors"),
        of_list("ignoreExceptions", "cover no failure"),
    );
    let covers = |failure: fn(RetryOn) -> bool| {
        (listed.is_empty() || listed.iter().any(|it| failure(it.unwrap_or(ERROR))))
            && !ignored.iter().flatten().any(|&it| failure(it))
    };
    RetryOn {
        error: covers(|it| it.error),
        timeout: covers(|it| it.timeout),
        rate_limit: covers(|it| it.rate_limit),
    }
}

const ERROR: RetryOn = RetryOn {
    error: true,
    ..RetryOn::NONE
};

/// The failures that reach a caller as a class of this name.
fn thrown_as(class: &str) -> Option<RetryOn> {
    Some(match class {
        "Throwable" | "Exception" => RetryOn::ALL,
        "RuntimeException"
        | "RestClientException"
        | "HttpStatusCodeException"
        | "FeignException"
        | "WebClientResponseException"
        | "StatusRuntimeException" => RetryOn {
            rate_limit: true,
            ..ERROR
        },
        "HttpServerErrorException" | "FeignServerException" | "ServiceUnavailable" => ERROR,
        "HttpClientErrorException" | "FeignClientException" | "TooManyRequests" => RetryOn {
            rate_limit: true,
            ..RetryOn::NONE
        },
        "TimeoutException" => RetryOn {
            timeout: true,
            ..RetryOn::NONE
        },
        // A scenario's connections never fail, and only the time limiter times a call out.
        "IOException"
        | "ConnectException"
        | "SocketTimeoutException"
        | "ResourceAccessException"
        | "CallNotPermittedException"
        | "BulkheadFullException" => RetryOn::NONE,
        _ => return None,
    })
}

/// resilience4j has no deadline for a whole call.
pub(super) fn write(settings: &Resolved, name: &str) -> Value {
    let time = |time| format!("{}ms", millis(time));
    let mut modules = Map::new();
    let mut add = |module: &str, keys: Value| {
        modules.insert(module.to_owned(), json!({"instances": {name: keys}}))
    };
    let mut retry = json!({
        "maxAttempts": settings.attempt_limit(),
        "waitDuration": time(settings.base),
        "enableExponentialBackoff": true,
        "exponentialBackoffMultiplier": settings.factor,
        "exponentialMaxWaitDuration": time(settings.cap),
        "enableRandomizedWait": true,
        "randomizedWaitFactor": 0.2,
    });
    let refusal = match settings.gate {
        GateRule::Breaker(rule) => {
            let keys = json!({
                "failureRateThreshold": rule.failure_rate * 100.0,
                "slidingWindowSize": rule.window,
                "minimumNumberOfCalls": rule.min_calls,
                "waitDurationInOpenState": time(rule.open_for),
                "permittedNumberOfCallsInHalfOpenState": rule.trial_calls,
            });
            add("circuitbreaker", keys);
            Some("circuitbreaker.CallNotPermittedException")
        }
        GateRule::Limit(rule) => {
            // There the time limiter runs while a call waits, which ours does not, so none waits.
            add(
                "bulkhead",
                json!({"maxConcurrentCalls": rule.max_in_flight, "maxWaitDuration": "0ms"}),
            );
            Some("bulkhead.BulkheadFullException")
        }
        GateRule::None {} | GateRule::Adaptive(_) => None,
    };
    if let Some(class) = refusal {
        retry["ignoreExceptions"] = json!([format!("io.github.resilience4j.{class}")]);
    }
    add("retry", retry);
    if let Some(limit) = settings.attempt_timeout.or(settings.deadline) {
        add("timelimiter", json!({"timeoutDuration": time(limit)}));
    }
    json!({ROOT: modules})
}
