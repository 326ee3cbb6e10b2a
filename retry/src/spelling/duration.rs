//! How durations are spelled in files: always with a unit.

use std::time::Duration;

use serde::{Deserializer, Serializer};

use super::scalar::Scalar;

/// Reads `250us`, `50ms`, `1.5s` or `2m`, and other libraries' `.01s`, `100 milliseconds` or
/// `PT0.5S`. The error shows the right spelling.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text
        .parse::<f64>()
        .is_ok_and(|number| number.is_finite() && number >= 0.0)
    {
        return Err(format!(
            "the duration {text} needs a unit, such as {text}s or {text}ms"
        ));
    }
    let sum = match text.strip_prefix("PT") {
        // After ISO 8601's `T`, an `M` is a minute.
        Some(time) => sum_of_terms(&time.to_lowercase()),
        None => sum_of_terms(text.strip_prefix('+').unwrap_or(text)),
    };
    sum.ok_or_else(|| format!("{text:?} is not a duration; write it like 250us, 50ms, 1.5s or 2m"))
}

/// Adds up `1m 30s`. Left to humantime, a sum just past `Duration::MAX` would panic.
fn sum_of_terms(mut text: &str) -> Option<Duration> {
    let mut sum = Duration::ZERO;
    loop {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let end = rest.find(|it: char| !it.is_alphabetic());
        let (unit, rest) = rest.split_at(end.unwrap_or(rest.len()));
        sum = sum.checked_add(term(number.trim(), unit)?)?;
        text = rest;
        if text.is_empty() {
            return Some(sum);
        }
    }
}

/// One number and its unit, in the forms that humantime knows.
fn term(number: &str, unit: &str) -> Option<Duration> {
    let number = number.strip_suffix('.').unwrap_or(number);
    let zero = if number.starts_with('.') { "0" } else { "" };
    let lowercase = unit.to_lowercase();
    let unit = match lowercase.as_str() {
        // To humantime, `M` is a month.
        "m" => unit,
        "nanosecond" | "nanoseconds" => "ns",
        // The first is the Greek letter, which looks like the micro sign.
        "\u{3bc}s" | "micros" | "microsecond" | "microseconds" => "us",
        "millisecond" | "milliseconds" => "ms",
        other => other,
    };
    humantime::parse_duration(&format!("{zero}{number}{unit}")).ok()
}

/// Spells `duration` so that [`parse`] reads it back exactly.
pub fn format(duration: Duration) -> String {
    match duration.subsec_nanos() {
        0 => format!("{}s", duration.as_secs()),
        // `Debug` picks the unit and keeps every digit.
        _ => format!("{duration:?}").replace('µ', "u"),
    }
}

fn visitor<T>(parse: fn(&str) -> Result<T, String>) -> Scalar<T> {
    Scalar {
        expecting: "a duration with a unit, such as 50ms or 1.5s",
        null: Some("none"),
        parse,
    }
}

/// For `#[serde(with)]`.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    deserializer.deserialize_any(visitor(parse))
}

/// For `#[serde(with)]`.
pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format(*duration))
}

/// For `#[serde(default, with)]` on a key that may be absent.
pub mod optional {
    use super::{Deserializer, Duration, Serializer};

    /// Reads a key that is present.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
        super::deserialize(input).map(Some)
    }

    /// Writes the duration, or null.
    pub fn serialize<S: Serializer>(value: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(duration) => super::serialize(duration, out),
            None => out.serialize_none(),
        }
    }
}

/// A limit that may be absent, or switched off with `none`, which formats without null can spell.
pub mod limit {
    use super::{Deserializer, Duration, Serializer, parse, visitor};

    type Limit = Option<Option<Duration>>;

    /// Reads a duration, or `none` or null for no limit.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Limit, D::Error> {
        let limit = visitor(|text| {
            (!text.eq_ignore_ascii_case("none"))
                .then(|| parse(text))
                .transpose()
        });
        input.deserialize_any(limit).map(Some)
    }

    /// Writes a duration, or `none`.
    pub fn serialize<S: Serializer>(value: &Limit, out: S) -> Result<S::Ok, S::Error> {
        match value.flatten() {
            Some(duration) => super::serialize(&duration, out),
            None => out.serialize_str("none"),
        }
    }
}
