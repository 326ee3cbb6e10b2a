//! The scenarios that ship inside the binary.

use crate::error::InputError;
use crate::suggest::did_you_mean;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../builtin/", $name, ".yaml")))),*]
    };
}

/// From the simplest to the hardest, which is the order in which they are listed.
const FILES: [(&str, &str); 27] = embed![
    "flaky",
    "herd",
    "stampede",
    "storm",
    "outage",
    "healthy",
    "slow-tail",
    "long-tail",
    "partial",
    "hot-partial",
    "metastable",
    "spike",
    "fleet",
    "neighbour",
    "switchback",
    "crowd",
    "batch",
    "pool",
    "routes",
    "layers",
    "cascade",
    "bystander",
    "fan-out",
    "dirb-partial",
    "dirb-spike",
    "dirb-compound",
    "dirb-switchback",
];

/// The name of every built-in scenario.
pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|(name, _)| *name)
}

/// The YAML of a built-in scenario.
pub fn builtin_text(name: &str) -> Result<&'static str, InputError> {
    let wanted = crate::modes::canonical(name);
    match FILES.iter().find(|(known, _)| *known == wanted) {
        Some((_, text)) => Ok(text),
        None => Err(InputError::new(format!(
            "there is no built-in scenario `{name}`; {}",
            did_you_mean(&wanted, builtin_names())
        ))),
    }
}
