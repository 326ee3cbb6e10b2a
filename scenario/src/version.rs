//! The version of every format that users keep, and the one rule for reading them: a build opens
//! each version up to its newest, and refuses a later one by name.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// A scenario file.
pub const SCENARIO: Format = Format::new("scenario", 1);
/// A line of an agent's log. Version 2 can name a hop.
pub const LOG: Format = Format::new("log", 2);
/// `summary.json`.
pub const SUMMARY: Format = Format::new("summary", 1);
/// The JSON of `stability`.
pub const STABILITY: Format = Format::new("stability answer", 1);
/// The body of `GET /telemetry`.
pub const TELEMETRY: Format = Format::new("telemetry", 1);
/// A trained controller.
pub const MODEL: Format = Format::new("model file", 1);
/// A training run that can be resumed.
pub const CHECKPOINT: Format = Format::new("checkpoint", 1);

/// A kind of document that users keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    name: &'static str,
    /// The latest version that this build knows.
    pub newest: u32,
}

/// A version that this build cannot read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct VersionError(String);

/// Why a JSON document could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It is of another version.
    #[error(transparent)]
    Version(#[from] VersionError),
    /// It is cut short, or a field is missing or of the wrong type.
    #[error("damaged {0}: {1}")]
    Malformed(&'static str, serde_json::Error),
}

impl Format {
    const fn new(name: &'static str, newest: u32) -> Self {
        Self { name, newest }
    }

    /// Whether this build reads `version`.
    pub fn check(self, version: &Value) -> Result<(), VersionError> {
        let Self { name, newest } = self;
        Err(VersionError(match version.as_u64() {
            Some(number @ 1..) if number <= newest.into() => return Ok(()),
            Some(1..) => format!(
                "this {name} has format version {version}, and this build reads up to {newest}: \
                 upgrade stormbreak"
            ),
            _ => format!(
                "this {name}'s `version` is {version}; it takes a whole number from 1, with no quotes"
            ),
        }))
    }

    /// Checks a document's `version` before its other keys are read, since a newer layout would
    /// look like damage. Whether it may be absent is left to that reading.
    pub fn check_document(self, document: &Value) -> Result<(), VersionError> {
        (document.get("version")).map_or(Ok(()), |version| self.check(version))
    }

    /// Reads a JSON document of this format.
    pub fn read<T: DeserializeOwned>(self, json: &[u8]) -> Result<T, ReadError> {
        let malformed = |cause| ReadError::Malformed(self.name, cause);
        self.check_document(&serde_json::from_slice(json).map_err(malformed)?)?;
        serde_json::from_slice(json).map_err(malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_version_keeps_the_old_ones_readable() {
        let format = Format::new("file", 3);
        let readable =
            [0, 1, 2, 3, 4, u64::MAX].map(|version| format.check(&version.into()).is_ok());
        assert_eq!(readable, [false, true, true, true, false, false]);
    }
}
