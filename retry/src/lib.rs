//! Retries that do not become storms.
//!
//! A retry rescues one call and adds to everybody's load. When a backend slows down, callers that
//! retry without limit can keep it down long after the fault has passed. A [`Policy`] therefore
//! answers three questions together:
//!
//! - **When?** The backoff spaces retries out, and its jitter keeps callers out of step.
//! - **Whether?** The [`Budget`], which all calls share, stops retries once too many calls fail.
//! - **Not yet?** The optional [`Gate`] makes calls wait while their destination is down or
//!   congested, so that they spend no attempts on it.
//!
//! Build a policy once and clone it freely. The default is a token-bucket budget with 3 attempts,
//! full jitter from 100 ms and no timeouts; [`Settings`] changes any of that.
//!
//! ```
//! use std::io::ErrorKind;
//! use std::time::Duration;
//! use stormbreak::Settings;
//!
//! # #[cfg(not(feature = "tokio"))] fn main() {}
//! # #[cfg(feature = "tokio")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # async fn fetch_order(id: u32) -> std::io::Result<u32> { Ok(id) }
//! let policy = Settings::new()
//!     .max_attempts(4)
//!     .attempt_timeout(Duration::from_secs(1))
//!     .deadline(Duration::from_secs(5))
//!     .build()?;
//!
//! let order = policy
//!     .retry(|| fetch_order(7))
//!     .when(|error| error.kind() != ErrorKind::NotFound)
//!     .await?;
//! # Ok(()) }
//! ```
//!
//! A *call* is one piece of work, an *attempt* is one try at it, and a *retry* is any attempt after
//! the first. A call that fails gives an [`Error`], with a [`StopReason`] and the last error.
//!
//! # Ways in
//!
//! | You have | Use | Feature |
//! | --- | --- | --- |
//! | an async closure | `Policy::retry` | `tokio`, the default |
//! | work that needs `&mut` state | `Policy::retry_mut` | `tokio` |
//! | a blocking closure | [`Policy::retry_blocking`] | none |
//! | reqwest | `reqwest::client` | `reqwest-013` |
//! | a reqwest-middleware stack | `http::Retry` | `reqwest-middleware-05` |
//! | hyper's client | `http::Retry`, as a layer | `tower-05` |
//! | any other tower service | `tower::RetryLayer` | `tower-05` |
//! | a tonic client | `tonic::GrpcLayer` | `tonic-014` |
//! | reqwest-retry, and want only the backoff | `Policy::backoff` | `retry-policies-05` |
//! | an axum, hyper or tonic server, to shed load and pass deadlines down | `Shield` | `tower-05` |
//!
//! The feature `serde` loads [`Settings`] from a file, `tracing` logs retries, and `metrics-025`
//! adds `Policy::record_metrics`. A number in a feature's name is the version of the crate that
//! it serves, so a later version can be added beside it.
//!
//! # Recipes
//!
//! **Wait as long as the server says.** A classifier returns a [`Verdict`] for each result:
//!
//! ```
//! use std::time::Duration;
//! use stormbreak::{Policy, Verdict};
//!
//! enum Refusal {
//!     Busy { try_in: Duration },
//!     Invalid,
//! }
//! # fn submit() -> Result<(), Refusal> { Ok(()) }
//!
//! let submitted = Policy::default()
//!     .retry_blocking(submit)
//!     .classify(|result| match result {
//!         Ok(()) => Verdict::success(),
//!         Err(Refusal::Busy { try_in }) => Verdict::throttled().retry_after(*try_in),
//!         Err(Refusal::Invalid) => Verdict::permanent(),
//!     })
//!     .call();
//! ```
//!
//! **Treat one call differently** with [`Overrides`]. **Change settings while running** with
//! [`Policy::update`]. **See what is happening** with [`Policy::observe`] and [`Policy::snapshot`].
//!
//! **Cut a slow tail** with a [`Hedge`]. **Get your own error back** with [`Error::into_inner`].
//!
//! **Test without waiting.** Async calls run on tokio's clock, so under
//! `#[tokio::test(start_paused = true)]` their waits take no real time. [`Policy::seeded`] makes
//! them repeat.
//!
//! # Before you ship
//!
//! - Set a deadline or an attempt timeout. Without one, an attempt that hangs is never retried.
//! - Retry in one place. Two of this crate's layers on one request do not multiply their
//!   attempts, but a closure around a retrying client does.
//! - A budget belongs to one process. A hundred replicas have a hundred reserves.

#![forbid(unsafe_code)]
// The core is `pub` for the sake of `unstable`, which alone exports it.
#![cfg_attr(not(feature = "unstable"), allow(unreachable_pub))]

mod attempt;
mod backoff;
mod budget;
mod call;
#[cfg(any(feature = "__http", feature = "unstable"))]
mod destinations;
mod driver;
#[cfg(any(feature = "__http", feature = "unstable"))]
mod endpoint;
mod error;
mod gate;
#[cfg(any(feature = "tower-05", feature = "unstable"))]
mod guard;
mod hedge;
mod identity;
mod mode;
mod observe;
mod overrides;
mod policy;
#[cfg(feature = "retry-policies-05")]
mod retry_policies;
mod seldom;
mod serving;
mod settings;
mod settings_error;
mod share;
#[cfg(feature = "serde")]
mod spelling;
mod stop;
mod sync;
mod time;
mod verdict;

#[cfg(feature = "__http")]
pub mod http;
#[cfg(feature = "reqwest-middleware-05")]
pub mod reqwest;
#[cfg(feature = "tower-05")]
pub mod shield;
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
pub use driver::{future::AsyncRetry, lending::Lent};
pub use error::{Cause, Error};
pub use gate::{Gate, GateSnapshot, GateState};
pub use hedge::Hedge;
pub use mode::Mode;
pub use observe::{Event, EventKind};
pub use overrides::Overrides;
pub use policy::{Policy, Snapshot};
pub use settings::Settings;
pub use settings_error::SettingsError;
pub use share::Share;
#[cfg(feature = "tower-05")]
pub use shield::Shield;
pub use stop::StopReason;
pub use verdict::Verdict;
