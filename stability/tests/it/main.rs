//! The stability analysis, through its public interface.

mod format;
mod graphs;
mod model;
mod model_properties;
mod scenario;
mod trust;
