//! YAML text as a tree of values, within bounds, and the line of any value in it.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Options, Spanned, UserMessageFormatter};

use crate::bounds;
use crate::key_path::{KeyPath, Segment};

/// Text that is not YAML, or is more than we read.
pub(super) struct SyntaxError {
    pub(super) line: u64,
    pub(super) message: String,
}

fn options(depth: usize) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: depth,
            max_aliases: bounds::YAML_ALIASES,
            max_nodes: bounds::YAML_NODES,
            max_total_scalar_bytes: 4 * bounds::FILE_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        // A client may be named `no`.
        strict_booleans: true,
        with_snippet: false,
    }
}

pub(super) fn parse(text: &str) -> Result<Value, SyntaxError> {
    let parsed = serde_saphyr::from_str_with_options(text, options(bounds::YAML_DEPTH));
    parsed.map_err(|error| SyntaxError::of(text, &error, bounds::YAML_DEPTH))
}

/// Each document of another system's file.
pub(super) fn parse_all(text: &str) -> Result<Vec<Value>, SyntaxError> {
    let parsed =
        serde_saphyr::from_multiple_with_options(text, options(bounds::FOREIGN_YAML_DEPTH));
    parsed.map_err(|error| SyntaxError::of(text, &error, bounds::FOREIGN_YAML_DEPTH))
}

impl SyntaxError {
    fn of(text: &str, error: &serde_saphyr::Error, depth: usize) -> Self {
        let line = error.location().map_or(1, |location| location.line());
        let message = describe(error, depth);
        // The parser blames the value before a tab, and not the line that has it.
        let has_tab = |text: &str| text.trim_start_matches(' ').starts_with('\t');
        match (1..)
            .zip(text.lines())
            .find(|&(number, text)| number >= line && has_tab(text))
        {
            Some((line, _)) if message.contains(" tab") => SyntaxError {
                line,
                message: "YAML cannot be indented with tabs; use spaces".to_owned(),
            },
            _ => SyntaxError { line, message },
        }
    }
}

fn describe(error: &serde_saphyr::Error, depth: usize) -> String {
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => {
            format!("nested past the limit of {depth} levels")
        }
        Some(BudgetBreach::Aliases { .. }) => {
            format!("past the limit of {} aliases", bounds::YAML_ALIASES)
        }
        Some(_) => format!(
            "too large with its aliases expanded; the limit is {} keys and values",
            bounds::YAML_NODES
        ),
        None => error.render_with_formatter(&UserMessageFormatter),
    }
}

/// The line of the key at `path`, or of the nearest key above it that the text has.
pub(super) fn line_of(text: &str, path: &KeyPath) -> u64 {
    let outline = serde_saphyr::from_str_with_options(text, options(bounds::YAML_DEPTH));
    let mut outline: &Outline = &outline.unwrap_or_default();
    let mut line = 1;
    for segment in &path.0 {
        match outline.0.iter().find(|child| child.segment == *segment) {
            Some(child) => (line, outline) = (child.line, &child.outline),
            None => break,
        }
    }
    line
}

/// A document's shape and lines, without its values.
#[derive(Default)]
struct Outline(Vec<Child>);

struct Child {
    segment: Segment,
    line: u64,
    outline: Outline,
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Outline::default())
    }
}

macro_rules! scalars_have_no_children {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E: de::Error>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any YAML")
    }

    scalars_have_no_children!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<S: SeqAccess<'de>>(mut self, mut items: S) -> Result<Self, S::Error> {
        while let Some(item) = items.next_element::<Spanned<Outline>>()? {
            self.0.push(Child {
                segment: Segment::Index(self.0.len()),
                line: item.referenced.line(),
                outline: item.value,
            });
        }
        Ok(self)
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut entries: M) -> Result<Self, M::Error> {
        while let Some((key, outline)) = entries.next_entry::<Spanned<String>, Outline>()? {
            self.0.push(Child {
                line: key.referenced.line(),
                segment: Segment::Key(key.value),
                outline,
            });
        }
        Ok(self)
    }
}
