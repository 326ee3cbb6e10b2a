//! The version of every stored format, and the one rule for reading them: a build opens each
//! version up to its newest, and refuses a later one by name.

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
pub const MODEL: Format = Format::new("model", 1);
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VersionError {
    /// Versions count from 1.
    #[error("there is no version 0; write `version: 1`")]
    Zero,
    /// A later release wrote it.
    #[error(
        "this {} has format version {version}, and this build reads up to {}: upgrade stormbreak",
        format.name,
        format.newest
    )]
    Newer {
        /// What kind of document it is.
        format: Format,
        /// The version that it states.
        version: u64,
    },
}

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
    pub fn check(self, version: u64) -> Result<(), VersionError> {
        match version {
            0 => Err(VersionError::Zero),
            _ if version <= self.newest.into() => Ok(()),
            _ => Err(VersionError::Newer {
                format: self,
                version,
            }),
        }
    }

    /// Checks a document's `version` before its other keys are read, since a newer layout would
    /// look like damage. One that is absent or no number is left to that reading.
    pub fn check_document(self, document: &Value) -> Result<(), VersionError> {
        (document["version"].as_u64()).map_or(Ok(()), |version| self.check(version))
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
        let readable = [0, 1, 2, 3, 4, u64::MAX].map(|version| format.check(version).is_ok());
        assert_eq!(readable, [false, true, true, true, false, false]);
    }
}
