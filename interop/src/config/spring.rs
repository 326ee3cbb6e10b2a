//! Properties as Spring Boot binds them from YAML: dotted keys, any case, profiles and placeholders.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::section::{Section, loose};

/// The most parts in a dotted key, and the most profiles in a file.
const MOST: usize = 64;

/// The properties with no profile, and then with each profile that the documents name.
pub(super) fn profiles(documents: &[Value]) -> Result<Vec<(Option<String>, Value)>> {
    let documents: Vec<Value> = documents.iter().map(nested).collect();
    let profile = |document: &Value| {
        let spring = Section::new(&document["spring"], "");
        let newer = spring
            .section("config")
            .section("activate")
            .words("on-profile");
        [newer, spring.words("profiles")].concat()
    };
    let mut names = vec![None];
    for name in documents.iter().flat_map(profile).map(Some) {
        names.extend((!names.contains(&name)).then_some(name));
        ensure!(names.len() <= MOST, "the limit is {MOST} profiles");
    }
    let under = |name: Option<String>| {
        let mut merged = json!({});
        let active = documents.iter().filter(|it| {
            profile(it).is_empty() || name.iter().any(|name| profile(it).contains(name))
        });
        active.for_each(|it| lay_over(&mut merged, it));
        (name, merged)
    };
    Ok(names.into_iter().map(under).collect())
}

/// Merges mappings key by key, however each key is spelt. Anything else replaces.
pub(super) fn lay_over(base: &mut Value, later: &Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                let known = base
                    .keys()
                    .find(|it| loose(it) == loose(key))
                    .unwrap_or(key)
                    .clone();
                lay_over(base.entry(known).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (base, later) => *base = later.clone(),
    }
}

/// The two parts of `${NAME:1}`.
pub(super) fn placeholder(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("${")?.strip_suffix('}')?.split_once(':')
}

/// `value` with each `${NAME:1}` as `1`, and a note of it.
pub(super) fn without_placeholders(value: &mut Value, notes: &mut Vec<String>) {
    match value {
        Value::Object(entries) => {
            (entries.values_mut()).for_each(|it| without_placeholders(it, notes))
        }
        Value::String(text) => {
            if let Some((name, usual)) = placeholder(text) {
                notes.push(format!(
                    "`{name}` is taken to be unset, which gives {usual}"
                ));
                *text = usual.to_owned();
            }
        }
        _ => {}
    }
}

/// Notes on what Spring's own clients do, beside resilience4j.
pub(super) fn other_clients(properties: &Value) -> impl Iterator<Item = String> {
    let keys = [
        "spring.cloud.loadbalancer.retry",
        "spring.cloud.openfeign.client",
        "feign.client",
        "ribbon",
    ];
    let has = move |key: &&str| {
        key.split('.')
            .fold(properties, |it, part| &it[part])
            .is_object()
    };
    (keys.into_iter().filter(has)).map(|key| format!("`{key}` is not modelled"))
}

/// `value` with `a.b: 1` written as `a: {b: 1}`.
fn nested(value: &Value) -> Value {
    match value {
        Value::Object(entries) => {
            let mut merged = json!({});
            for (key, value) in entries {
                let parts = key.rsplitn(MOST, '.');
                lay_over(
                    &mut merged,
                    &parts.fold(nested(value), |inner, part| json!({part: inner})),
                );
            }
            merged
        }
        other => other.clone(),
    }
}
