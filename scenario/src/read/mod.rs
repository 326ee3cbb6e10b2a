//! Reading scenarios and policy settings, with errors that name the file, the line and the fix.

mod deployed;
mod document;
mod names;
mod reword;
mod set;
mod yaml;

use std::path::Path;

use serde_json::Value;
use stormbreak::Settings;

pub use self::deployed::{Deployed, PolicyReader};
use self::document::{Document, read_text};
use crate::builtin::builtin_text;
use crate::error::{Flaw, InputError};
use crate::key_path::KeyPath;
use crate::model::Scenario;
use crate::version::SCENARIO;

/// Loads a built-in scenario or a file, with each `KEY=VALUE` of `sets` applied in turn.
///
/// A built-in name wins over a file of the same name, which `./NAME` reaches.
pub fn load(name_or_path: &str, sets: &[String]) -> Result<Scenario, InputError> {
    load_with(name_or_path, sets, &mut no_files)
}

fn no_files(_: &[&Path], _: Option<&str>) -> Result<Deployed, String> {
    Err("takes settings here, and not files".to_owned())
}

/// Like [`load`], where a mode may name the files that hold its policy.
pub fn load_with(
    name_or_path: &str,
    sets: &[String],
    read: &mut PolicyReader,
) -> Result<Scenario, InputError> {
    let path = Path::new(name_or_path);
    let looks_like_a_path = name_or_path.contains(['.', '/', '\\']);
    match builtin_text(name_or_path) {
        Ok(text) => parse_with(text, name_or_path, sets, read),
        Err(_) if looks_like_a_path || path.exists() => {
            parse_with(&read_text(path)?, name_or_path, sets, read)
        }
        Err(unknown) => Err(unknown),
    }
}

/// A built-in scenario.
pub fn builtin(name: &str) -> Result<Scenario, InputError> {
    parse(builtin_text(name)?, name, &[])
}

/// Reads a scenario from YAML. `origin` is the file's path, for errors and as the default name.
pub fn parse(text: &str, origin: &str, sets: &[String]) -> Result<Scenario, InputError> {
    parse_with(text, origin, sets, &mut no_files)
}

fn parse_with(
    text: &str,
    origin: &str,
    sets: &[String],
    read: &mut PolicyReader,
) -> Result<Scenario, InputError> {
    let mut document = Document::parse(text, origin)?;
    name_the_clients(&mut document.root);
    for assignment in sets {
        document.set(assignment)?;
    }
    name_the_clients(&mut document.root);
    if let Err(error) = SCENARIO.check_document(&document.root) {
        return Err(document.error(&KeyPath::default().key("version"), &error.to_string()));
    }
    let folder = Path::new(origin).parent().unwrap_or(Path::new(""));
    deployed::read_in(&mut document.root, folder, read)
        .map_err(|flaw| document.error(&flaw.at, &flaw.message))?;
    let has = |key| (document.root.get(key)).is_some_and(|value| !value.is_null());
    if has("backend") && has("services") {
        let message =
            "a scenario has `backend` or `services`, not both; make it one of the services";
        return Err(document.error(&KeyPath::default().key("backend"), message));
    }
    let mut scenario: Scenario = document.read()?;
    if has("services") && scenario.services.is_empty() {
        let message = "is empty; add a service such as {name: db, workers: 10}";
        return Err(document.error(&KeyPath::default().key("services"), message));
    }
    if scenario.name.is_empty() {
        let stem = Path::new(origin).file_stem().unwrap_or_default();
        scenario.name = stem.to_string_lossy().into_owned();
    }
    match scenario.first_flaw() {
        Ok(()) => Ok(scenario),
        Err(flaw) => Err(document.error(&flaw.at, &flaw.message)),
    }
}

/// Loads policy settings from a YAML or JSON file, as a service would deploy them.
pub fn load_policy(path: &Path) -> Result<Settings, InputError> {
    PolicyText::read(path)?.settings()
}

/// A policy's file, whoever's it is. It is read once, since it may be a pipe.
#[derive(Debug)]
pub struct PolicyText {
    text: String,
    origin: String,
}

impl PolicyText {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let (text, origin) = (read_text(path)?, path.display().to_string());
        Ok(Self { text, origin })
    }

    /// What it holds, as the library's own settings.
    pub fn settings(&self) -> Result<Settings, InputError> {
        let document = Document::parse(&self.text, &self.origin)?;
        let settings: Settings = document.read()?;
        match settings.build() {
            Ok(_) => Ok(settings),
            Err(error) => {
                let flaw = Flaw::in_settings(KeyPath::default(), &error);
                Err(document.error(&flaw.at, &flaw.message))
            }
        }
    }

    /// Each of its documents, whatever they hold.
    pub fn documents(&self) -> Result<Vec<Value>, InputError> {
        yaml::parse_all(&self.text).map_err(|error| {
            InputError::new(format!("{}:{}: {}", self.origin, error.line, error.message))
        })
    }
}

fn name_the_clients(root: &mut Value) {
    let clients = root.get_mut("clients").and_then(Value::as_array_mut);
    for (position, client) in (1..).zip(clients.into_iter().flatten()) {
        if let Some(keys) = client.as_object_mut() {
            keys.entry("name")
                .or_insert_with(|| format!("client-{position}").into());
        }
    }
}
