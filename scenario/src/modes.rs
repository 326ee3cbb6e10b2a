//! The one registry of mode names: the library's presets, `dirb` and the peers.

use std::fmt;
use std::str::FromStr;

use stormbreak::{Mode, Settings};

use crate::error::InputError;
use crate::model::Limits;
use crate::suggest::did_you_mean;

/// Another retry crate, which only a live run can drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Peer {
    /// The `reqwest-retry` middleware.
    ReqwestRetry,
    /// The `backoff` crate.
    Backoff,
}

/// What makes a lane's retry decisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Driver {
    /// The library, with fixed settings.
    Library,
    /// The library, with its budget retuned by the DIRB controller.
    Dirb,
    /// Another crate, which takes only the limits from the settings.
    Peer(Peer),
}

/// Any mode that can be asked for by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NamedMode {
    /// One of the library's presets.
    Library(Mode),
    /// `adaptive` with the headers that a shield reads, and a shield on every service.
    Cooperative,
    /// `istio-budget`, retuned by the shipped model.
    Dirb,
    /// Another crate.
    Peer(Peer),
}

impl NamedMode {
    /// The mode of an agent that is given none.
    pub const AGENT_DEFAULT: Self = Self::Library(Mode::FullJitter);

    pub(crate) const COMPARED_BY_DEFAULT: [Self; 7] = [
        Self::Library(Mode::None),
        Self::Library(Mode::Immediate),
        Self::Library(Mode::Exponential),
        Self::Library(Mode::FullJitter),
        Self::Library(Mode::EqualJitter),
        Self::Library(Mode::TokenBucket),
        Self::Library(Mode::Adaptive),
    ];

    /// Every mode: the library's, `cooperative`, `dirb`, and the peers.
    pub fn all() -> impl Iterator<Item = Self> {
        let peers = [Peer::ReqwestRetry, Peer::Backoff].map(Self::Peer);
        let library = Mode::ALL.iter().copied().map(Self::Library);
        library.chain([Self::Cooperative, Self::Dirb]).chain(peers)
    }

    /// What it does, in a line.
    pub fn about(self) -> &'static str {
        match self {
            Self::Library(Mode::None) => "never retries",
            Self::Library(Mode::Immediate) => "retries at once",
            Self::Library(Mode::Exponential) => "waits longer before each retry, all callers alike",
            Self::Library(Mode::FullJitter) => "waits a random part of that growing time",
            Self::Library(Mode::EqualJitter) => "waits at least half of that growing time",
            Self::Library(Mode::DecorrelatedJitter) => {
                "waits at random, up to thrice its last wait"
            }
            Self::Library(Mode::TokenBucket) => "retries from a budget that successes refill",
            Self::Library(Mode::GrpcThrottle) => "stops retrying while many calls fail, as in gRPC",
            Self::Library(Mode::RatioBudget) => "keeps retries to 20% of recent calls",
            Self::Library(Mode::IstioBudget) => "keeps retries to 20% of the attempts in flight",
            Self::Library(Mode::Adaptive) => "holds calls back while the backend is in trouble",
            Self::Library(Mode::CircuitBreaker) => "fails calls at once while half of them fail",
            Self::Library(Mode::Bulkhead) => "keeps at most 20 attempts in flight",
            Self::Library(Mode::Hedged) => "sends a second copy of a slow request, from a budget",
            Self::Library(_) => "one of the library's presets",
            Self::Cooperative => "adaptive in the callers, and a shield on each server",
            Self::Dirb => "Istio's budget, moved by a learned controller",
            Self::Peer(_) => "another retry crate, with its own jitter",
        }
    }

    /// What makes this mode's decisions.
    pub fn driver(self) -> Driver {
        match self {
            Self::Library(_) | Self::Cooperative => Driver::Library,
            Self::Dirb => Driver::Dirb,
            Self::Peer(peer) => Driver::Peer(peer),
        }
    }

    /// This mode's settings under `limits`. `Limits::default()` gives the agents' own.
    pub fn settings(self, limits: &Limits) -> Settings {
        limits.settings().mode(match self {
            Self::Library(mode) => mode,
            Self::Cooperative => Mode::Adaptive,
            Self::Dirb => Mode::IstioBudget,
            Self::Peer(_) => Mode::FullJitter,
        })
    }
}

impl fmt::Display for NamedMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(mode) => mode.fmt(formatter),
            Self::Cooperative => formatter.pad("cooperative"),
            Self::Dirb => formatter.pad("dirb"),
            Self::Peer(Peer::ReqwestRetry) => formatter.pad("reqwest-retry"),
            Self::Peer(Peer::Backoff) => formatter.pad("backoff"),
        }
    }
}

impl FromStr for NamedMode {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let wanted = canonical(name);
        let preset = wanted.parse().ok().map(Self::Library);
        preset
            .or_else(|| Self::all().find(|mode| mode.to_string() == wanted))
            .ok_or_else(|| unknown_mode(name, []))
    }
}

/// Names ignore case and take `_` for `-`.
pub(crate) fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

/// A registry mode goes by its usual spelling, and any other name stays as it was typed.
pub(crate) fn lane_name(name: &str) -> String {
    name.parse::<NamedMode>()
        .map_or_else(|_| name.to_owned(), |mode| mode.to_string())
}

/// One spelling for all the ways to write a mode's name.
pub fn mode_key(name: &str) -> String {
    canonical(&lane_name(name))
}

/// The error for a name that is neither in the registry nor among a scenario's `own` modes.
pub(crate) fn unknown_mode<'a>(name: &str, own: impl IntoIterator<Item = &'a str>) -> InputError {
    let mut known: Vec<String> = NamedMode::all().map(|mode| mode.to_string()).collect();
    known.extend(own.into_iter().map(str::to_owned));
    let hint = did_you_mean(&canonical(name), known.iter().map(String::as_str));
    InputError::new(format!("unknown mode `{name}`; {hint}"))
}
