//! Retry policies as Istio, Envoy, gRPC and resilience4j write them.
//!
//! Each system has a module that reads its files into the library's settings, with that system's
//! own defaults, and writes settings back as such a file.

mod envoy;
mod grpc;
mod istio;
mod pick;
mod proxy;
mod resilience4j;
mod section;
mod spring;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use stormbreak::unstable::{Resolved, resolve};
use stormbreak::{Mode, Settings};
use stormbreak_scenario::{Deployed, InputError, Lane, PolicyText, RetryOn, Scenario};

use self::pick::Candidate;

/// A system that retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum System {
    /// A VirtualService with its DestinationRule
    Istio,
    /// A route and its cluster
    Envoy,
    /// A service config
    Grpc,
    /// Spring Boot's YAML
    Resilience4j,
}

/// A policy as some system runs it.
#[derive(Clone, Debug, PartialEq)]
struct Reading {
    settings: Resolved,
    retry_on: RetryOn,
    /// What the file says and the settings do not, a sentence each.
    notes: Vec<String>,
}

impl System {
    /// The system whose file this is, if it is any's.
    fn of(documents: &[Value]) -> Option<Self> {
        let knows = [
            (Self::Istio, istio::knows as fn(&Value) -> bool),
            (Self::Resilience4j, resilience4j::knows),
            (Self::Grpc, grpc::knows),
            (Self::Envoy, envoy::knows),
        ];
        let found = knows
            .into_iter()
            .find(|(_, knows)| documents.iter().any(knows));
        found.map(|(system, _)| system)
    }

    fn read(self, documents: &[Value], pick: Option<&str>) -> Result<Deployed> {
        let candidates: Vec<Candidate> = match self {
            Self::Istio => istio::read(documents),
            Self::Envoy => envoy::read(documents),
            Self::Grpc => grpc::read(documents),
            Self::Resilience4j => resilience4j::read(documents),
        }?;
        let pick = pick.map(|name| match self {
            Self::Grpc => grpc::covering(name, &candidates),
            _ => name,
        });
        let mut reading = pick::choose(candidates, pick)?;
        let settings = reading.settings.settings();
        resolve(&settings).context("as the library's settings")?;
        let mut seen = HashSet::new();
        reading.notes.retain(|note| seen.insert(note.clone()));
        Ok(Deployed {
            settings,
            retry_on: Some(reading.retry_on),
            notes: reading.notes,
        })
    }

    /// The library's modes that it has something like.
    pub fn modes(self) -> &'static [Mode] {
        match self {
            Self::Istio | Self::Envoy => &[
                Mode::None,
                Mode::FullJitter,
                Mode::IstioBudget,
                Mode::Bulkhead,
            ],
            Self::Grpc => &[Mode::None, Mode::Exponential, Mode::GrpcThrottle],
            Self::Resilience4j => &[
                Mode::None,
                Mode::Exponential,
                Mode::CircuitBreaker,
                Mode::Bulkhead,
            ],
        }
    }

    /// The nearest that it comes to `settings`, for calls to `service`.
    fn documents(self, settings: &Settings, service: &str) -> Result<Vec<Value>> {
        let (settings, name) = (resolve(settings)?, dns_label(service));
        Ok(match self {
            Self::Istio => istio::write(&settings, &name),
            Self::Envoy => vec![envoy::write(&settings, &name)],
            Self::Grpc => vec![grpc::write(&settings)],
            Self::Resilience4j => vec![resilience4j::write(&settings, &name)],
        })
    }

    /// Its own file for the nearest that it comes to `settings`, for calls to `service`.
    ///
    /// # Errors
    ///
    /// If the settings make no sense.
    pub fn write(self, settings: &Settings, service: &str) -> Result<String> {
        let text = |document: &Value| match self {
            Self::Grpc => Ok(format!("{document:#}\n")),
            _ => serde_saphyr::to_string(document),
        };
        let documents = self.documents(settings, service)?;
        Ok((documents.iter().map(text).collect::<Result<Vec<_>, _>>()?).join("---\n"))
    }

    /// The usual ending of its files' names.
    pub fn extension(self) -> &'static str {
        if self == Self::Grpc { "json" } else { "yaml" }
    }

    /// Gives each hop that is not pinned what it would run if its settings were written for this
    /// system and read back, so that a search judges the file that it prints.
    ///
    /// # Errors
    ///
    /// If some settings make no sense.
    pub fn express(self, lane: &mut Lane) -> Result<()> {
        let read_back = |settings| self.read(&self.documents(settings, "service")?, None);
        let own = read_back(&lane.settings)?.settings;
        let mut hops = lane.hops.clone();
        for ((hop, before), after) in lane.topology.hops.iter().zip(&lane.hops).zip(&mut hops) {
            if hop.mode.is_none() {
                let deployed = read_back(&before.settings)?;
                (after.settings, after.retry_on) = (deployed.settings, deployed.retry_on);
            }
        }
        (lane.settings, lane.hops) = (own, hops);
        Ok(())
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Istio => "Istio",
            Self::Envoy => "Envoy",
            Self::Grpc => "gRPC",
            Self::Resilience4j => "resilience4j",
        })
    }
}

/// Loads one policy: the library's own settings, or another system's files, which count as one.
/// `pick` chooses where they hold several.
///
/// # Errors
///
/// If a file cannot be read, or holds no policy that `pick` singles out.
pub fn load_policy(files: &[&Path], pick: Option<&str>) -> Result<Deployed> {
    let (mut documents, mut systems) = (Vec::new(), Vec::new());
    for &file in files {
        let text = PolicyText::read(file)?;
        let own = text.documents()?;
        let Some(system) = System::of(&own) else {
            ensure!(
                files.len() == 1,
                "{} is no file of Istio, Envoy, gRPC or resilience4j, so it must stand alone",
                file.display()
            );
            return Ok(Deployed::own(text.settings()?));
        };
        systems.push(system);
        documents.extend(own);
    }
    let names: Vec<_> = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    let names = names.join(" and ");
    systems.dedup();
    let [system] = systems[..] else {
        bail!("{names} are for different systems");
    };
    let mut deployed = system
        .read(&documents, pick)
        .with_context(|| format!("{names} ({system})"))?;
    (deployed.notes.iter_mut()).for_each(|note| *note = format!("{names}: {note}"));
    Ok(deployed)
}

/// Loads a scenario whose modes may name such files. With it come the notes on those.
///
/// # Errors
///
/// If it, or a file that it names, cannot be used.
pub fn load_scenario(name: &str, sets: &[String]) -> Result<(Scenario, Vec<String>), InputError> {
    let mut notes = Vec::new();
    let scenario = stormbreak_scenario::load_with(name, sets, &mut |files, pick| {
        let deployed = load_policy(files, pick).map_err(|error| format!("{error:#}"))?;
        notes.extend(deployed.notes.iter().cloned());
        Ok(deployed)
    })?;
    notes.dedup();
    Ok((scenario, notes))
}

/// One attempt with no limits, which is where every system starts.
fn plain(mode: Mode) -> Resolved {
    let preset = resolve(&Settings::new().mode(mode).max_attempts(1));
    preset.unwrap_or_default()
}

/// A name that every system takes.
fn dns_label(name: &str) -> String {
    let kept = name
        .to_lowercase()
        .replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    match kept[..kept.len().min(63)].trim_matches('-') {
        "" => "service".to_owned(),
        label => label.to_owned(),
    }
}

/// Whole milliseconds, and at least one, which is the least that every system takes.
fn millis(time: Duration) -> u128 {
    time.as_millis().max(1)
}

/// As protobuf's JSON spells a duration.
fn proto_duration(time: Duration) -> String {
    format!("{}s", millis(time) as f64 / 1e3)
}
