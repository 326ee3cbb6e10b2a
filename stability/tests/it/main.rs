//! The stability analysis, through its public interface.

mod format;
mod model;
mod model_properties;
mod scenario;
