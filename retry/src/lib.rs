//! Retries that do not become storms.
//!
//! A [`Policy`] holds the limits, the backoff, the budget and the gate, with the state that they
//! keep. Build one for each destination, and share it between the calls that go there.

#![forbid(unsafe_code)]

mod backoff;
mod budget;
mod call;
#[cfg(feature = "__http")]
mod destinations;
mod driver;
mod error;
mod gate;
mod mode;
mod observe;
mod overrides;
mod policy;
#[cfg(feature = "retry-policies-05")]
mod retry_policies;
mod settings;
mod share;
mod stop;
mod sync;
mod time;
mod verdict;

#[cfg(feature = "__http")]
pub mod http;
#[cfg(feature = "reqwest-middleware-05")]
pub mod reqwest;
#[cfg(feature = "tonic-014")]
pub mod tonic;
#[cfg(feature = "tower-05")]
pub mod tower;

#[cfg(feature = "unstable")]
#[doc(hidden)]
pub mod unstable;

#[cfg(feature = "retry-policies-05")]
pub use self::retry_policies::Backoff;
pub use backoff::BackoffKind;
pub use budget::{Budget, BudgetSnapshot};
pub use driver::blocking::BlockingRetry;
#[cfg(feature = "tokio")]
pub use driver::future::AsyncRetry;
pub use error::{Cause, Error};
pub use gate::{Gate, GateSnapshot};
pub use mode::Mode;
pub use observe::{Event, EventKind};
pub use overrides::Overrides;
pub use policy::{Policy, Snapshot};
pub use settings::{Settings, SettingsError};
pub use share::Share;
pub use stop::StopReason;
pub use verdict::Verdict;
