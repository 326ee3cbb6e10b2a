//! The embedded font, which makes a picture the same on every machine.

use resvg::usvg::{Font, FontData, FontKey, FontResolver};
use skrifa::instance::{LocationRef, Size};
use skrifa::{FontRef, MetadataProvider};

use crate::text::wrap;

const REGULAR: &[u8] = include_bytes!("../../fonts/OpenSans-Regular.ttf");
const BOLD: &[u8] = include_bytes!("../../fonts/OpenSans-Semibold.ttf");

/// Answers every request for a font with ours.
pub(super) struct Embedded;

impl FontResolver for Embedded {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        Some(FontKey((font.weight() > 500).into()))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        Some(FontData::new(face(key.0 == 1), 0))
    }
}

fn face(bold: bool) -> &'static [u8] {
    if bold { BOLD } else { REGULAR }
}

/// A size in pixels, and a weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Type {
    pub(super) size: f64,
    pub(super) bold: bool,
}

impl Type {
    pub(super) fn width(self, text: &str) -> f64 {
        self.advances(text).sum()
    }

    /// `text`, cut short with an ellipsis if it is wider than `room`.
    pub(super) fn fit(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.to_owned();
        }
        let mut left = room - self.width("…");
        let fitting = text
            .chars()
            .zip(self.advances(text))
            .take_while(|(_, advance)| {
                left -= advance;
                left >= 0.0
            });
        fitting.map(|(letter, _)| letter).chain(['…']).collect()
    }

    /// `text` in at most `most` lines, each no wider than `room`.
    pub(super) fn wrap(self, text: &str, room: f64, most: usize) -> Vec<String> {
        let lines = wrap(text, most, |line| self.width(line) <= room);
        lines.iter().map(|line| self.fit(line, room)).collect()
    }

    /// A name in one line, or else in two that keep its start and its end, where names tend to differ.
    pub(super) fn fold(self, name: &str, room: f64) -> Vec<String> {
        if self.width(name) <= room {
            return vec![name.to_owned()];
        }
        let most = self.fit(name, room).len() - '…'.len_utf8();
        let joint = name[..most]
            .rfind(['-', '_', '.', '/', ' '])
            .map(|at| at + 1);
        let joint = joint.filter(|&at| self.width(&name[at..]) <= room);
        let (start, end) = name.split_at(joint.unwrap_or(most));
        let backwards = |text: &str| text.chars().rev().collect::<String>();
        vec![
            start.to_owned(),
            backwards(&self.fit(&backwards(end), room)),
        ]
    }

    fn advances(self, text: &str) -> impl Iterator<Item = f64> {
        let font = FontRef::new(face(self.bold)).expect("the embedded font is well formed");
        let metrics = font.glyph_metrics(Size::new(self.size as f32), LocationRef::default());
        let glyphs = font.charmap();
        text.chars().map(move |letter| {
            let glyph = glyphs.map(letter).unwrap_or_default();
            metrics.advance_width(glyph).unwrap_or_default().into()
        })
    }
}
