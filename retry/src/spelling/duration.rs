//! How durations are spelled in files: always with a unit.

use std::time::Duration;

use serde::{Deserializer, Serializer};

use super::scalar::Scalar;

/// Reads `250us`, `50ms`, `1.5s` or `2m`. The error shows the right spelling.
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
    humantime::parse_duration(text)
        .map_err(|_| format!("{text:?} is not a duration; write it like 250us, 50ms, 1.5s or 2m"))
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
