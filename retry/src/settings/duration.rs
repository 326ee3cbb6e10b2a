//! How durations are spelled in files: always with a unit.

use std::fmt;
use std::time::Duration;

use serde::de::{Error, Visitor};
use serde::{Deserializer, Serializer};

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

/// Reads a duration, or with `may_be_off` also `none` or null.
struct DurationVisitor {
    may_be_off: bool,
}

impl Visitor<'_> for DurationVisitor {
    type Value = Option<Duration>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration with a unit, such as 50ms or 1.5s")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        if self.may_be_off && text.eq_ignore_ascii_case("none") {
            return Ok(None);
        }
        parse(text).map(Some).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        self.visit_str("none")
    }
}

/// For `#[serde(with)]`.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration = deserializer.deserialize_any(DurationVisitor { may_be_off: false })?;
    Ok(duration.unwrap_or_default())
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
    use super::{Deserializer, Duration, DurationVisitor, Serializer};

    type Limit = Option<Option<Duration>>;

    /// Reads a duration, or `none` or null for no limit.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Limit, D::Error> {
        input
            .deserialize_any(DurationVisitor { may_be_off: true })
            .map(Some)
    }

    /// Writes a duration, or `none`.
    pub fn serialize<S: Serializer>(value: &Limit, out: S) -> Result<S::Ok, S::Error> {
        match value.flatten() {
            Some(duration) => super::serialize(&duration, out),
            None => out.serialize_str("none"),
        }
    }
}
