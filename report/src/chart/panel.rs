//! One pair of axes and what is drawn on it.

use std::ops::Range;

use super::canvas::Point;
use super::{Axis, Color, color};

/// One pair of axes with its marks, which are drawn in the order added, over any windows.
///
/// A mark's label goes in the figure's legend, once. An empty label stays out of it.
#[derive(Clone, Debug)]
pub struct Panel {
    pub(super) title: String,
    pub(super) note: String,
    pub(super) note_color: Color,
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) marks: Vec<Mark>,
}

/// One layer of a stack.
#[derive(Clone, Debug)]
pub struct Layer {
    /// Its name in the legend.
    pub label: String,
    /// Its fill.
    pub color: Color,
    /// Its thickness in each bin.
    pub values: Vec<f64>,
}

/// A filled rectangle: a cell of a heat map, or a bar.
#[derive(Clone, Debug)]
pub struct Cell {
    /// Its extent across.
    pub x: Range<f64>,
    /// Its extent up.
    pub y: Range<f64>,
    /// Its fill.
    pub color: Color,
}

#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub(super) label: String,
    pub(super) color: Color,
    pub(super) shape: Shape,
    pub(super) points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Line,
    Dashes,
    Dots,
    /// A polygon.
    Area,
    /// Two corners.
    Cell,
    /// Two corners, of which only the x counts.
    Window,
    /// Two corners in the ribbon under the x axis, whose y runs from 0 to 1.
    Ribbon,
    /// The label, written at one point.
    Text,
    /// Only an entry in the legend.
    Key,
}

impl Panel {
    /// An empty panel. Its title may be empty too.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            note: String::new(),
            note_color: color::MUTED,
            x,
            y,
            marks: Vec::new(),
        }
    }

    /// Adds a remark after the title.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.note = note.into();
        self
    }

    /// Colours the remark.
    pub fn note_color(mut self, color: Color) -> Self {
        self.note_color = color;
        self
    }

    /// Adds a line. It breaks at a point that is NaN.
    pub fn line(self, label: &str, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        self.mark(label, color, Shape::Line, points)
    }

    /// Adds a dashed line, as for a limit.
    pub fn dashed(
        self,
        label: &str,
        color: Color,
        points: impl IntoIterator<Item = Point>,
    ) -> Self {
        self.mark(label, color, Shape::Dashes, points)
    }

    /// Adds a line that holds each value until the next point.
    pub fn steps(self, label: &str, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        let mut held = None;
        let corners =
            (points.into_iter()).flat_map(|(x, y)| [(x, held.replace(y).unwrap_or(y)), (x, y)]);
        self.line(label, color, corners)
    }

    /// Adds a dot at each point.
    pub fn dots(self, label: &str, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        self.mark(label, color, Shape::Dots, points)
    }

    /// Adds a filled polygon.
    pub fn area(self, label: &str, color: Color, corners: impl IntoIterator<Item = Point>) -> Self {
        self.mark(label, color, Shape::Area, corners)
    }

    /// Stacks layers, the first lowest, over bins of `width` that start at 0.
    /// A layer of nothing but zeros is left out, from the legend too.
    pub fn stack(mut self, width: f64, layers: impl IntoIterator<Item = Layer>) -> Self {
        let first = self.marks.len();
        let mut tops: Vec<f64> = Vec::new();
        for layer in layers {
            if layer.values.iter().all(|&value| value == 0.0) {
                continue;
            }
            tops.resize(tops.len().max(layer.values.len()), 0.0);
            (tops.iter_mut().zip(&layer.values)).for_each(|(top, value)| *top += value);
            let outline = (tops.iter().enumerate())
                .flat_map(|(bin, &top)| [bin, bin + 1].map(|edge| (edge as f64 * width, top)));
            let ground = [(tops.len() as f64 * width, 0.0), (0.0, 0.0)];
            self = self.area(&layer.label, layer.color, outline.chain(ground));
        }
        // Each layer is filled from the ground, the tallest first, so that no seam shows between.
        let keys: Vec<_> = (self.marks[first..].iter_mut())
            .map(|mark| (std::mem::take(&mut mark.label), mark.color))
            .collect();
        self.marks[first..].reverse();
        (keys.into_iter()).fold(self, |panel, (label, color)| panel.key(&label, color))
    }

    /// Adds bars, or the cells of a heat map. Explain their colours with [`Self::key`].
    pub fn cells(self, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.rectangles(Shape::Cell, cells)
    }

    /// Shades a stretch of the x axis in a pale tint of `color`, behind everything else.
    pub fn window(self, label: &str, color: Color, x: Range<f64>) -> Self {
        let edges = [(x.start, f64::NAN), (x.end, f64::NAN)];
        self.mark(label, color, Shape::Window, edges)
    }

    /// Adds cells to a thin ribbon under the x axis. Their y runs from 0 to 1.
    pub fn ribbon(self, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.rectangles(Shape::Ribbon, cells)
    }

    /// Writes beside a point: to its right, or to its left if there is no room.
    pub fn text(self, text: &str, color: Color, at: Point) -> Self {
        self.mark(text, color, Shape::Text, [at])
    }

    /// Adds a colour to the legend without drawing anything.
    pub fn key(self, label: &str, color: Color) -> Self {
        self.mark(label, color, Shape::Key, [])
    }

    fn rectangles(self, shape: Shape, cells: impl IntoIterator<Item = Cell>) -> Self {
        cells.into_iter().fold(self, |panel, Cell { x, y, color }| {
            panel.mark("", color, shape, [(x.start, y.start), (x.end, y.end)])
        })
    }

    fn mark(
        mut self,
        label: &str,
        color: Color,
        shape: Shape,
        points: impl IntoIterator<Item = Point>,
    ) -> Self {
        self.marks.push(Mark {
            label: label.to_owned(),
            color,
            shape,
            points: points.into_iter().collect(),
        });
        self
    }

    /// The points that the axes must cover.
    pub(super) fn points(&self) -> impl Iterator<Item = Point> {
        let marks = self.marks.iter().filter(|mark| mark.shape != Shape::Ribbon);
        marks.flat_map(|mark| &mark.points).copied()
    }

    /// The room that the ribbon takes, in pixels.
    pub(super) fn ribbon_height(&self) -> f64 {
        let has_ribbon = self.marks.iter().any(|mark| mark.shape == Shape::Ribbon);
        if has_ribbon { 11.0 } else { 0.0 }
    }
}
