//! A `policy` that names the files which are deployed, in place of a copy of their settings.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use stormbreak::Settings;

use crate::error::Flaw;
use crate::key_path::KeyPath;
use crate::model::{PolicyFiles, RetryOn};

/// The policy in a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployed {
    /// Its settings. Another system's are in full.
    pub settings: Settings,
    /// The failures that it retries, if it is another system's.
    pub retry_on: Option<RetryOn>,
    /// What the file says and the settings do not, a sentence each.
    pub notes: Vec<String>,
}

impl Deployed {
    /// The library's own settings.
    pub fn own(settings: Settings) -> Self {
        Self {
            settings,
            retry_on: None,
            notes: Vec::new(),
        }
    }
}

/// Reads the policy of that name from some files.
pub type PolicyReader<'a> = dyn FnMut(&[&Path], Option<&str>) -> Result<Deployed, String> + 'a;

/// Replaces each such `policy` of a mode or of one of its hops. Paths start from `folder`.
pub(super) fn read_in(
    root: &mut Value,
    folder: &Path,
    read: &mut PolicyReader,
) -> Result<(), Flaw> {
    for (index, mode) in items(root, "modes") {
        let at = KeyPath::default().key("modes").index(index);
        replace(mode, &at, folder, read)?;
        for (index, hop) in items(mode, "hops") {
            replace(hop, &at.key("hops").index(index), folder, read)?;
        }
    }
    Ok(())
}

fn items<'a>(
    of: &'a mut Value,
    key: &str,
) -> impl Iterator<Item = (usize, &'a mut Value)> + use<'a> {
    of.get_mut(key)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .enumerate()
}

fn replace(
    entry: &mut Value,
    at: &KeyPath,
    folder: &Path,
    read: &mut PolicyReader,
) -> Result<(), Flaw> {
    let policy = &entry["policy"];
    if policy.get("files").is_none() {
        return Ok(());
    }
    let flaw = |message: String| Flaw {
        at: at.key("policy"),
        message,
    };
    let named = PolicyFiles::deserialize(policy)
        .map_err(|error| flaw(super::reword::reword(&error.to_string())))?;
    let paths: Vec<PathBuf> = named.files.iter().map(|file| folder.join(file)).collect();
    let paths: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
    if paths.is_empty() {
        return Err(flaw("`files` is empty".to_owned()));
    }
    let deployed = read(&paths, named.pick.as_deref()).map_err(flaw)?;
    let in_full = stormbreak::unstable::resolve(&deployed.settings)
        .map_err(|error| flaw(error.to_string()))?;
    entry["policy"] = json!(in_full.settings());
    if entry["retry_on"].is_null() {
        entry["retry_on"] = json!(deployed.retry_on);
    }
    Ok(())
}
