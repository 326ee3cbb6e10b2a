//! Numbers the names that logs hold, within limits.

use std::collections::BTreeMap;

use super::error::{NAME_BYTES, one_too_many};

/// Numbers names in the order met.
#[derive(Debug, Default)]
pub(super) struct Names(BTreeMap<String, u32>);

impl Names {
    /// The error says which limit a new name passes, and calls it a `what`.
    pub(super) fn number(&mut self, name: &str, what: &str, most: usize) -> Result<u32, String> {
        if let Some(&number) = self.0.get(name) {
            return Ok(number);
        }
        if name.len() > NAME_BYTES {
            return Err(format!(
                "a {what}'s name is over the limit of {NAME_BYTES} bytes"
            ));
        }
        if self.0.len() >= most {
            return Err(one_too_many(what, most));
        }
        let number = self.0.len() as u32;
        self.0.insert(name.to_owned(), number);
        Ok(number)
    }

    pub(super) fn sorted(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn by_number(&self) -> Vec<&str> {
        let mut names = vec![""; self.0.len()];
        for (name, &number) in &self.0 {
            names[number as usize] = name;
        }
        names
    }
}
