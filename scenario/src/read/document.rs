//! A file's values, with enough of their origin to say where a bad one came from.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::reword::{reword, unknown_key};
use super::{names, set, yaml};
use crate::error::InputError;
use crate::key_path::{KeyPath, Segment};
use crate::suggest::instead_of_key;
use crate::{bounds, encoding};

/// Reads a file in any encoding that [`encoding`] knows.
pub(super) fn read_text(path: &Path) -> Result<String, InputError> {
    let shown = path.display();
    let unreadable = |error| InputError::new(format!("cannot read {shown}: {error}"));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            file.take(bounds::FILE_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(unreadable)?;
    if bytes.len() > bounds::FILE_BYTES {
        let mebibytes = bounds::FILE_BYTES >> 20;
        return Err(InputError::new(format!(
            "{shown} is too large: the limit is {mebibytes} MiB"
        )));
    }
    encoding::decode(&bytes).map_err(unreadable)
}

/// Tools that keep every number as a float write 4 as `4.0`. A name stays as it was written.
fn make_counts_whole(value: &mut Value) {
    const TEXT: [&str; 8] = [
        "about", "from", "host", "mode", "name", "route", "service", "to",
    ];
    match value {
        Value::Number(number) => {
            let whole = number.as_f64().filter(|&it| f64::from(it as u32) == it);
            whole.inspect(|&it| *number = (it as u32).into());
        }
        Value::Array(items) => items.iter_mut().for_each(make_counts_whole),
        Value::Object(entries) => (entries.iter_mut())
            .filter(|(key, _)| !TEXT.contains(&key.as_str()))
            .for_each(|(_, value)| make_counts_whole(value)),
        _ => {}
    }
}

pub(super) struct Document<'a> {
    origin: &'a str,
    text: &'a str,
    pub(super) root: Value,
    changes: Vec<(&'a str, KeyPath)>,
}

impl<'a> Document<'a> {
    pub(super) fn parse(text: &'a str, origin: &'a str) -> Result<Self, InputError> {
        let root = yaml::parse(text).map_err(|error| {
            let line = error.line;
            InputError::new(format!("{origin}:{line}: {}", error.message))
        })?;
        if root.is_null() {
            return Err(InputError::new(format!("{origin} is empty")));
        }
        Ok(Self {
            origin,
            text,
            root,
            changes: Vec::new(),
        })
    }

    pub(super) fn set(&mut self, assignment: &'a str) -> Result<(), InputError> {
        let path = set::apply(&mut self.root, assignment)
            .map_err(|problem| InputError::new(format!("--set {assignment}: {problem}")))?;
        self.changes.push((assignment, path));
        Ok(())
    }

    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        let mut root = self.root.clone();
        make_counts_whole(&mut root);
        serde_path_to_error::deserialize(&root).map_err(|error| {
            let message = error.inner().to_string();
            let mut path = KeyPath::from(error.path());
            let Some((key, known)) = unknown_key(&message) else {
                return self.error(&path, &reword(&message));
            };
            // Inside a tagged enum, serde's path stops short of the unknown key.
            if !path.to_string().ends_with(key) {
                path = path.key(key);
            }
            let hint = instead_of_key(key, &self.text_at(&path), &known);
            self.error(&path, &format!("unknown key `{key}`; {hint}"))
        })
    }

    /// The number or string at `path`, or else nothing.
    fn text_at(&self, path: &KeyPath) -> String {
        let value = (path.0.iter()).fold(&self.root, |value, segment| match segment {
            Segment::Key(key) => &value[key],
            Segment::Index(index) => &value[index],
        });
        names::text(value).unwrap_or_default()
    }

    /// Blames the last `--set` that touched `path`, or else the file's line.
    pub(super) fn error(&self, path: &KeyPath, message: &str) -> InputError {
        let origin = self.origin;
        let place = match self.changes.iter().rfind(|(_, set)| path.meets(set)) {
            Some((assignment, _)) => format!("{origin} with --set {assignment}"),
            None => format!("{origin}:{}", yaml::line_of(self.text, path)),
        };
        InputError::at(&place, path, message)
    }
}
