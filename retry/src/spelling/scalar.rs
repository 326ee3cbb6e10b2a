//! Reads a number or a string as text, so that one parser words the errors for both.

use std::fmt;

use serde::de::{Error, Unexpected, Visitor};

pub(crate) struct Scalar<T> {
    pub(crate) expecting: &'static str,
    /// The text that null stands for, if any.
    pub(crate) null: Option<&'static str>,
    pub(crate) parse: fn(&str) -> Result<T, String>,
}

impl<T> Visitor<'_> for Scalar<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expecting)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        let text = self
            .null
            .ok_or_else(|| E::invalid_type(Unexpected::Unit, &self))?;
        self.visit_str(text)
    }
}
