//! One item of a scenario's `modes` list.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stormbreak::Settings;

use super::spelling::{self, is_default};
use super::{BackendOverrides, RetryOn, ServiceSpec};
use crate::modes::NamedMode;

/// A mode to compare: a name from the registry, or settings of the user's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModeEntry {
    /// The lane's name. If it is a mode's name, that mode is the preset.
    pub name: String,
    /// Settings laid over the scenario's limits.
    pub policy: Settings,
    /// The failures that are retried, where that is not left to the library.
    pub retry_on: Option<RetryOn>,
    /// Changes to the scenario's backend.
    pub backend: BackendOverrides,
    /// Settings for single hops, laid over those that they would have had.
    pub hops: Vec<HopEntry>,
    /// Changes to single services.
    pub services: Vec<ServiceSpec>,
}

/// Policy settings for one hop in one mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a hop such as {from: orders, to: db, policy: {mode: none}}")]
pub struct HopEntry {
    /// The client or service that calls.
    #[serde(deserialize_with = "spelling::text")]
    pub from: String,
    /// The service that is called.
    #[serde(deserialize_with = "spelling::text")]
    pub to: String,
    /// Settings laid over those that the hop would have had.
    #[schemars(with = "SettingsOrFiles")]
    pub policy: Settings,
    /// The failures that are retried, where that is not left to the library.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_on: Option<RetryOn>,
}

/// The files that hold a policy: the library's own settings, or another system's config.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyFiles {
    /// Their paths, from the scenario's folder.
    pub(crate) files: Vec<String>,
    /// Which policy is meant, where they hold several.
    #[serde(default, deserialize_with = "spelling::optional_text")]
    pub(crate) pick: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(
    dead_code,
    reason = "files are read in before a scenario is, so only the schema has this"
)]
enum SettingsOrFiles {
    Settings(Box<Settings>),
    Files(PolicyFiles),
}

impl ModeEntry {
    /// A mode from the registry, as it is.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// What a scenario compares unless it says otherwise.
    pub fn defaults() -> Vec<Self> {
        let entry = |mode: &NamedMode| Self::named(mode.to_string());
        NamedMode::COMPARED_BY_DEFAULT.iter().map(entry).collect()
    }

    pub(crate) fn is_only_a_name(&self) -> bool {
        *self == Self::named(&self.name)
    }
}

/// A mode with policy settings or changes to services of its own.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CustomMode {
    /// The name shown in reports. If it is a mode's name, that mode is the preset.
    #[serde(deserialize_with = "spelling::text")]
    name: String,
    /// Settings laid over the scenario's limits.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "SettingsOrFiles")]
    policy: Settings,
    /// The failures that are retried, where that is not left to the library.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_on: Option<RetryOn>,
    /// Changes to the scenario's backend.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "is_default")]
    backend: BackendOverrides,
    /// Settings for single hops.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "is_default")]
    hops: Vec<HopEntry>,
    /// Changes to single services.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "is_default")]
    services: Vec<ServiceSpec>,
}

impl Serialize for ModeEntry {
    fn serialize<S: Serializer>(&self, target: S) -> Result<S::Ok, S::Error> {
        if self.is_only_a_name() {
            return target.serialize_str(&self.name);
        }
        let custom = CustomMode {
            name: self.name.clone(),
            policy: self.policy.clone(),
            retry_on: self.retry_on,
            backend: self.backend.clone(),
            hops: self.hops.clone(),
            services: self.services.clone(),
        };
        custom.serialize(target)
    }
}

// Not `untagged`, whose only error is that no variant matched.
impl<'de> Deserialize<'de> for ModeEntry {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = ModeEntry;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a mode's name, or {name, policy, backend, hops, services}")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<ModeEntry, E> {
        Ok(ModeEntry::named(name))
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<ModeEntry, M::Error> {
        let custom = CustomMode::deserialize(MapAccessDeserializer::new(map))?;
        Ok(ModeEntry {
            name: custom.name,
            policy: custom.policy,
            retry_on: custom.retry_on,
            backend: custom.backend,
            hops: custom.hops,
            services: custom.services,
        })
    }
}

impl JsonSchema for ModeEntry {
    fn schema_name() -> Cow<'static, str> {
        "ModeEntry".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let names: Vec<String> = NamedMode::all().map(|mode| mode.to_string()).collect();
        json_schema!({
            "anyOf": [
                {"type": "string", "examples": names},
                generator.subschema_for::<CustomMode>(),
            ],
        })
    }
}
