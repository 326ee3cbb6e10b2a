//! The version that both JSON outputs carry.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const CURRENT: u32 = 1;

/// Written as the current format version. Reading refuses a newer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version;

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(CURRENT)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            CURRENT => Ok(Self),
            other => Err(D::Error::custom(format!(
                "this stability result has version {other}, but this release reads version {CURRENT}"
            ))),
        }
    }
}
