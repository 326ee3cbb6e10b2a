//! Trains, evaluates, explains and deploys DIRB, Stormbreak's learned budget controller.
//!
//! Internal: this API may change in any release.

mod contender;
pub mod control;
#[cfg(feature = "train")]
mod environment;
mod episode;
pub mod eval;
pub mod explain;
mod incidents;
mod model_file;
#[cfg(feature = "train")]
mod ppo;
mod reward;
mod seeds;
mod settings;
#[cfg(feature = "train")]
pub mod training;

pub use model_file::load_model;
pub use reward::Reward;
pub use seeds::FreshSeeds;
pub use settings::TrainSettings;
