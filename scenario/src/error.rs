//! What is wrong with a user's input, and where.

use crate::key_path::KeyPath;

/// A scenario, policy file, mode name or `--set` that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);

impl InputError {
    /// Messages quote the user's text, which must neither drive a terminal nor flood it.
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        const LONGEST: usize = 1_000;
        let mut shown = String::new();
        for (count, character) in message.as_ref().chars().enumerate() {
            if count == LONGEST {
                shown.push('…');
                break;
            } else if character.is_control() {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        Self(shown)
    }

    pub(crate) fn at(place: &str, path: &KeyPath, message: &str) -> Self {
        Self::new(if path.0.is_empty() {
            format!("{place}: {message}")
        } else {
            format!("{place}: {path}: {message}")
        })
    }
}

/// A broken rule, and the key that breaks it.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub(crate) at: KeyPath,
    pub(crate) message: String,
}

impl Flaw {
    pub(crate) fn in_settings(at: KeyPath, error: &stormbreak::SettingsError) -> Self {
        let at = error.key().split('.').fold(at, |at, key| at.key(key));
        let message = error.to_string();
        let problem = message.strip_prefix(error.key()).unwrap_or(&message);
        Self {
            at,
            message: problem.trim_start().to_owned(),
        }
    }
}
