//! Pictures, described as data and drawn to PNG with no help from the system.
//!
//! ```
//! use stormbreak_report::chart::{Axis, Figure, Panel, color};
//!
//! let panel = Panel::new("Queue", Axis::new("seconds"), Axis::new("requests waiting"))
//!     .window("fault", color::RED, 1.0..2.0)
//!     .line("queue depth", color::BLUE, [(0.0, 0.0), (2.0, 40.0), (5.0, 3.0)]);
//! let png = Figure::new("The queue drains").panel(panel).png()?;
//! assert!(png.starts_with(b"\x89PNG"));
//! # Ok::<(), stormbreak_report::chart::ChartError>(())
//! ```

mod axis;
mod canvas;
pub mod color;
mod diagram;
mod figure;
mod font;
mod layers;
mod panel;
mod plot;

pub use axis::Axis;
pub use color::Color;
pub(crate) use diagram::{Arrow, Diagram, Node, Stroke};
pub use figure::Figure;
pub use panel::{Cell, Layer, Panel};

/// A picture could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw a picture: {0}")]
pub struct ChartError(String);

impl ChartError {
    fn from_any(error: impl std::fmt::Display) -> Self {
        Self(error.to_string())
    }
}
