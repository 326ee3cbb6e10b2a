//! A mapping in another system's file, which remembers what has been read of it.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use stormbreak::unstable::duration;

/// One spelling for `maxAttempts`, `max_attempts` and `max-attempts`.
pub(super) fn loose(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

/// A mapping, or nothing, which reads as an empty one.
#[derive(Clone, Debug)]
pub(super) struct Section<'a> {
    pub(super) value: &'a Value,
    path: String,
    read: RefCell<Vec<String>>,
}

impl<'a> Section<'a> {
    /// `path` is what messages call it.
    pub(super) fn new(value: &'a Value, path: impl Into<String>) -> Self {
        let (path, read) = (path.into(), RefCell::default());
        Self { value, path, read }
    }

    pub(super) fn exists(&self) -> bool {
        !self.value.is_null()
    }

    fn entries(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.value.as_object().into_iter().flatten()
    }

    fn name(&self, key: &str) -> String {
        let written = self.entries().find(|(it, _)| loose(it) == loose(key));
        let key = written.map_or(key, |(written, _)| written);
        format!("{}.{key}", self.path)
            .trim_start_matches('.')
            .to_owned()
    }

    pub(super) fn get(&self, key: &str) -> &'a Value {
        let key = loose(key);
        let found = self.entries().find(|(written, _)| loose(written) == key);
        self.read.borrow_mut().push(key);
        found.map_or(&Value::Null, |(_, value)| value)
    }

    pub(super) fn section(&self, key: &str) -> Self {
        Self::new(self.get(key), self.name(key))
    }

    /// The items of a list. A lone value is a list of one.
    pub(super) fn list(&self, key: &str) -> Vec<Self> {
        let items = match self.get(key) {
            Value::Array(items) => items,
            Value::Null => &[][..],
            only => std::slice::from_ref(only),
        };
        items
            .iter()
            .map(|item| Self::new(item, self.name(key)))
            .collect()
    }

    /// The words of a list, or of text with commas.
    pub(super) fn words(&self, key: &str) -> Vec<String> {
        let items = self
            .list(key)
            .into_iter()
            .filter_map(|item| scalar(item.value));
        let text = items.collect::<Vec<_>>().join(",");
        let words = text
            .split(',')
            .map(str::trim)
            .filter(|word| !word.is_empty());
        words.map(str::to_owned).collect()
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        scalar(self.get(key))
    }

    /// The key's value if it is there. `takes` says what it should have been.
    pub(super) fn parse<T>(
        &self,
        key: &str,
        takes: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.get(key);
        if value.is_null() {
            return Ok(None);
        }
        // Protobuf's wrapper types may be written out.
        let text = scalar(value.get("value").unwrap_or(value));
        let parsed = text.and_then(|text| parse(text.trim()));
        (parsed.map(Some))
            .ok_or_else(|| anyhow!("{} is {value}, and takes {takes}", self.name(key)))
    }

    pub(super) fn number(&self, key: &str) -> Result<Option<f64>> {
        let number = |text: &str| {
            text.parse()
                .ok()
                .filter(|it| (0.0..f64::INFINITY).contains(it))
        };
        self.parse(key, "a number from 0", number)
    }

    pub(super) fn count(&self, key: &str) -> Result<Option<u32>> {
        let whole = |text: &str| {
            text.parse::<f64>()
                .ok()
                .filter(|it| *it >= 0.0 && it.fract() == 0.0)
        };
        self.parse(key, "a whole number from 0", |text| {
            Some(whole(text)? as u32)
        })
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool> {
        let flag = self.parse(key, "true or false", |text| {
            text.to_lowercase().parse().ok()
        })?;
        Ok(flag.unwrap_or(false))
    }

    pub(super) fn duration(&self, key: &str) -> Result<Option<Duration>> {
        if self.get(key).is_object() {
            let parts = self.section(key);
            let whole = Duration::from_secs(parts.count("seconds")?.unwrap_or(0).into());
            return Ok(Some(
                whole + Duration::from_nanos(parts.count("nanos")?.unwrap_or(0).into()),
            ));
        }
        let parse = |text: &str| {
            (text == "0")
                .then_some(Duration::ZERO)
                .or(duration::parse(text).ok())
        };
        self.parse(key, "a duration such as 0.25s", parse)
    }

    /// Notes each key that has not been read, unless it is `harmless`. For a section that is all
    /// about retries, where a key that we do not know is likely to matter.
    pub(super) fn note_rest(&self, harmless: &[&str], notes: &mut Vec<String>) {
        let read = self.read.borrow();
        let is_known = |key: &str| {
            read.contains(&loose(key)) || harmless.iter().any(|it| loose(it) == loose(key))
        };
        let rest = self.entries().filter(|(key, _)| !is_known(key));
        notes.extend(rest.map(|(key, _)| self.not_modelled(key)));
    }

    /// Notes each of `keys` that is there. For a section that is mostly about other things.
    pub(super) fn note_any(&self, keys: &[&str], notes: &mut Vec<String>) {
        let present = keys.iter().filter(|key| !self.get(key).is_null());
        notes.extend(present.map(|key| self.not_modelled(key)));
    }

    pub(super) fn not_modelled(&self, key: &str) -> String {
        format!("`{}` is not modelled", self.name(key))
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
