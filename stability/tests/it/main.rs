//! The stability analysis, through its public interface.

mod model;
mod model_properties;
