//! Stormbreak's charts, tables and HTML reports.
//!
//! Internal: this API may change in any release.
