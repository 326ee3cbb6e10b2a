//! How values are written in a scenario file. The library owns the spelling of durations and
//! shares; these adapters apply it to fields.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use stormbreak::unstable;
pub(super) use stormbreak::unstable::duration;

pub(super) fn one() -> u32 {
    1
}

/// A key left empty means the same as a key left out.
pub(super) fn or_default<'de, D, T>(source: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Any scalar as text, because YAML reads `name: 2024` as a number.
pub(super) fn text<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    match Value::deserialize(source)? {
        Value::String(text) => Ok(text),
        Value::Null => Ok(String::new()),
        scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(scalar.to_string()),
        Value::Array(_) | Value::Object(_) => Err(D::Error::custom(
            "expected a single value; put text that holds a colon or brackets in quotes",
        )),
    }
}

pub(super) fn optional_text<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<String>, D::Error> {
    Ok(Some(text(from)?).filter(|text| !text.is_empty()))
}

/// A duration with its unit.
#[derive(Clone, Copy)]
pub(super) struct DurationText(pub(super) Duration);

impl Serialize for DurationText {
    fn serialize<S: Serializer>(&self, target: S) -> Result<S::Ok, S::Error> {
        duration::serialize(&self.0, target)
    }
}

impl<'de> Deserialize<'de> for DurationText {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        duration::deserialize(source).map(Self)
    }
}

impl JsonSchema for DurationText {
    fn schema_name() -> Cow<'static, str> {
        "DurationWithUnit".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": "^\\s*[0-9.]+\\s*[a-zA-Zµμ]",
            "examples": ["250us", "50ms", "1.5s", "2m"],
        })
    }
}

/// A share from 0 to 1, or a percentage.
#[derive(Clone, Copy)]
pub(super) struct ShareText(f64);

impl<'de> Deserialize<'de> for ShareText {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        unstable::share::deserialize(source).map(Self)
    }
}

impl JsonSchema for ShareText {
    fn schema_name() -> Cow<'static, str> {
        "ShareOrPercentage".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "anyOf": [
                {"type": "number", "minimum": 0, "maximum": 1},
                {"type": "string", "pattern": "^\\s*[0-9.]+\\s*%?\\s*$"},
            ],
            "examples": [0.3, "30%"],
        })
    }
}

pub(super) fn optional_share<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    Ok(Option::<ShareText>::deserialize(from)?.map(|share| share.0))
}

/// A duration, or `none` for no limit.
pub(super) mod limit {
    use stormbreak::unstable::duration::limit as spelled;

    use super::{Deserializer, Duration, Serializer};

    pub(crate) fn serialize<S>(value: &Option<Duration>, to: S) -> Result<S::Ok, S::Error>
    where
        S: Serializer,
    {
        spelled::serialize(&Some(*value), to)
    }

    pub(crate) fn deserialize<'de, D>(from: D) -> Result<Option<Duration>, D::Error>
    where
        D: Deserializer<'de>,
    {
        spelled::deserialize(from).map(Option::flatten)
    }
}
