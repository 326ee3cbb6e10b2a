//! Training, evaluation and explanation of Stormbreak's budget controller.
//!
//! Internal: this API may change in any release.
