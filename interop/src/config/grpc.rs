//! gRPC's service config. A scenario's error is `UNAVAILABLE`, and its rate limit is
//! `RESOURCE_EXHAUSTED`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stormbreak::unstable::{BudgetRule, HedgeAfter, Resolved};
use stormbreak::{BackoffKind, Mode};
use stormbreak_scenario::RetryOn;

use super::pick::Candidate;
use super::section::Section;
use super::{Reading, plain, proto_duration};

/// A client takes any greater `maxAttempts` for this.
const MOST_ATTEMPTS: u32 = 5;
/// Stands for hedges that are all sent at once.
const AT_ONCE: Duration = Duration::from_micros(1);

pub(super) fn knows(document: &Value) -> bool {
    let config = Section::new(document, "");
    ["methodConfig", "retryThrottling"]
        .iter()
        .any(|key| config.section(key).exists())
}

pub(super) fn read(documents: &[Value]) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for config in documents.iter().map(|it| Section::new(it, "")) {
        let name = |name: &Section| {
            let parts = ["service", "method"]
                .into_iter()
                .filter_map(|key| name.text(key));
            let parts: Vec<String> = parts.filter(|it| !it.is_empty()).collect();
            Some(parts.join("/"))
                .filter(|it| !it.is_empty())
                .unwrap_or("default".into())
        };
        candidates.extend(config.list("methodConfig").iter().map(|method| Candidate {
            names: method.list("name").iter().map(name).collect(),
            reading: read_method(method, &config),
        }));
    }
    Ok(candidates)
}

/// The name of the entry that holds for `method`: its own, or else its service's.
pub(super) fn covering<'a>(method: &'a str, candidates: &[Candidate]) -> &'a str {
    let is_listed = |name: &str| {
        candidates
            .iter()
            .flat_map(|it| &it.names)
            .any(|it| it == name)
    };
    let method = method.trim_matches('/');
    match method.split_once('/') {
        Some((service, _)) if !is_listed(method) && is_listed(service) => service,
        _ => method,
    }
}

fn required<T>(key: &str, value: Result<Option<T>>) -> Result<T> {
    value?.with_context(|| format!("`{key}` is missing, and gRPC requires it"))
}

fn read_method(method: &Section, config: &Section) -> Result<Reading> {
    let throttling = config.section("retryThrottling");
    let (retry, hedging) = (
        method.section("retryPolicy"),
        method.section("hedgingPolicy"),
    );
    ensure!(
        !(retry.exists() && hedging.exists()),
        "a method has `retryPolicy` or `hedgingPolicy`, not both"
    );
    let (mut settings, mut notes, mut codes) = (plain(Mode::None), Vec::new(), Vec::new());
    if retry.exists() {
        codes = retry.words("retryableStatusCodes");
        ensure!(
            !codes.is_empty(),
            "`retryableStatusCodes` is missing, and gRPC requires it"
        );
        settings = Resolved {
            max_attempts: attempts(&retry, &mut notes)?,
            backoff: BackoffKind::ProportionalJitter,
            base: required("initialBackoff", retry.duration("initialBackoff"))?,
            cap: required("maxBackoff", retry.duration("maxBackoff"))?,
            factor: required("backoffMultiplier", retry.number("backoffMultiplier"))?,
            ..plain(Mode::Exponential)
        };
        if settings.factor < 1.0 {
            settings.factor = 1.0;
            notes.push(
                "waits that shrink are not modelled; they stay at `initialBackoff`".to_owned(),
            );
        }
    } else if hedging.exists() {
        codes = hedging.words("nonFatalStatusCodes");
        let delay = hedging.duration("hedgingDelay")?.unwrap_or_default();
        settings = Resolved {
            max_attempts: attempts(&hedging, &mut notes)?,
            hedge: HedgeAfter::Delay(delay.max(AT_ONCE)),
            ..plain(Mode::Immediate)
        };
        notes.push(
            "`hedgingPolicy` runs as the library's hedging, which holds back in an overload"
                .to_owned(),
        );
    }
    if throttling.exists() && settings.mode != Mode::None {
        settings.mode = Mode::GrpcThrottle;
        settings.budget = BudgetRule::GrpcThrottle {
            max_tokens: required("maxTokens", throttling.number("maxTokens"))?,
            token_ratio: required("tokenRatio", throttling.number("tokenRatio"))?,
        };
        throttling.note_rest(&[], &mut notes);
    }
    settings.deadline = method.duration("timeout")?.filter(|it| !it.is_zero());
    let has = |name: &str, number: &str| {
        codes
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name) || it == number)
    };
    let retry_on = RetryOn {
        error: has("UNAVAILABLE", "14"),
        // The timeout is the whole call's, so no time is left after it.
        timeout: false,
        rate_limit: has("RESOURCE_EXHAUSTED", "8"),
    };
    if retry.exists() && !retry_on.error {
        notes.push(
            "it does not retry UNAVAILABLE, which is what a scenario's errors are".to_owned(),
        );
    }
    [retry, hedging]
        .iter()
        .for_each(|it| it.note_rest(&[], &mut notes));
    let balancing = [
        "loadBalancingConfig",
        "loadBalancingPolicy",
        "healthCheckConfig",
    ];
    config.note_rest(&balancing, &mut notes);
    if method.flag("waitForReady")? {
        notes.push(method.not_modelled("waitForReady"));
    }
    method.note_rest(
        &["name", "maxRequestMessageBytes", "maxResponseMessageBytes"],
        &mut notes,
    );
    Ok(Reading {
        settings,
        retry_on,
        notes,
    })
}

fn attempts(policy: &Section, notes: &mut Vec<String>) -> Result<u32> {
    let written = policy.count("maxAttempts")?;
    ensure!(
        written.is_none_or(|it| it >= 2),
        "`maxAttempts` counts the first, and must be at least 2"
    );
    notes.extend(match written {
        Some(..=MOST_ATTEMPTS) => None,
        Some(_) => Some(format!("gRPC cuts `maxAttempts` to {MOST_ATTEMPTS}")),
        None => Some(format!(
            "`maxAttempts` is missing, so it is taken to be gRPC's most, {MOST_ATTEMPTS}. gRPC itself \
             requires it, and a generated client may retry until the timeout"
        )),
    });
    Ok(written.unwrap_or(MOST_ATTEMPTS).min(MOST_ATTEMPTS))
}

/// gRPC has no timeout for one attempt.
pub(super) fn write(settings: &Resolved) -> Value {
    let mut method = json!({"name": [{}]});
    let attempts = settings.attempt_limit().min(MOST_ATTEMPTS);
    if let Some(limit) = settings.deadline.or(settings.longest_call()) {
        method["timeout"] = proto_duration(limit).into();
    }
    if attempts > 1 {
        method["retryPolicy"] = json!({
            "maxAttempts": attempts,
            "initialBackoff": proto_duration(settings.base),
            "maxBackoff": proto_duration(settings.cap),
            "backoffMultiplier": settings.factor,
            "retryableStatusCodes": ["UNAVAILABLE"],
        });
    }
    let mut config = json!({"methodConfig": [method]});
    if let BudgetRule::GrpcThrottle {
        max_tokens,
        token_ratio,
    } = settings.budget
    {
        config["retryThrottling"] =
            json!({"maxTokens": max_tokens as u32, "tokenRatio": token_ratio});
    }
    config
}
