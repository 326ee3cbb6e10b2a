//! Retries that do not become storms.
//!
//! A [`Policy`] holds the limits, the backoff, the budget and the gate, with the state that they
//! keep. Build one for each destination, and share it between the calls that go there.

#![forbid(unsafe_code)]

mod backoff;
mod budget;
mod call;
mod driver;
mod error;
mod gate;
mod mode;
mod policy;
mod settings;
mod share;
mod sync;
mod time;
mod verdict;

#[cfg(feature = "unstable")]
#[doc(hidden)]
pub mod unstable;

pub use backoff::BackoffKind;
pub use budget::{Budget, BudgetSnapshot};
pub use driver::blocking::BlockingRetry;
#[cfg(feature = "tokio")]
pub use driver::future::Retry;
pub use error::{Error, StopReason};
pub use gate::{Gate, GateSnapshot};
pub use mode::Mode;
pub use policy::{Policy, Snapshot};
pub use settings::{Settings, SettingsError};
pub use share::Share;
pub use verdict::Verdict;
