//! Boxes and arrows: several versions of one graph, side by side on one layout.

use super::canvas::{Canvas, Drawn, Pen, Point};
use super::layers::Layers;
use super::{Color, color};

const GAP: f64 = 20.0;
const NARROWEST: f64 = 215.0;
const LINE: f64 = 16.5;
const HEADER: f64 = 72.0;
/// Between a box and the edge of its slot, and between its text and its border.
const PADDING: f64 = 6.0;
/// Above and below a row of labels, where arrows bend.
const BEND: f64 = 22.0;
const HEAD: f64 = 8.0;

/// One version of a graph. All of a figure's have the same nodes and arrows, in the same order.
#[derive(Clone, Debug)]
pub(crate) struct Diagram {
    pub(crate) title: String,
    /// Up to two lines under the title.
    pub(crate) note: (Vec<String>, Color),
    /// Callers before their callees.
    pub(crate) nodes: Vec<Node>,
    pub(crate) arrows: Vec<Arrow>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) lines: Vec<(String, Color)>,
    pub(crate) border: Color,
    pub(crate) fill: Color,
}

#[derive(Clone, Debug)]
pub(crate) struct Arrow {
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// The first line is bold.
    pub(crate) label: Vec<String>,
    pub(crate) color: Color,
    pub(crate) stroke: Stroke,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stroke {
    /// Of this width.
    Solid(f64),
    Dashed,
    /// Only other versions of the graph have it.
    Absent,
}

/// Diagrams with their places settled.
pub(super) struct Grid<'a> {
    diagrams: &'a [Diagram],
    layers: Layers,
    /// The top and bottom of each row, from the top of a diagram.
    rows: Vec<(f64, f64)>,
    columns: usize,
    corner: Point,
    /// Of one diagram.
    size: Point,
}

impl<'a> Grid<'a> {
    pub(super) fn new(diagrams: &'a [Diagram], corner: Point, room: f64) -> Option<Self> {
        let first = diagrams.first()?;
        let ends: Vec<_> = first.arrows.iter().map(|it| (it.from, it.to)).collect();
        let mut layers = Layers::new(first.nodes.len(), &ends);
        let fitting = (room + GAP) / (layers.natural_width().max(NARROWEST) + GAP);
        let grid_rows = diagrams.len().div_ceil((fitting as usize).max(1));
        let columns = diagrams.len().div_ceil(grid_rows);
        let width = (room + GAP) / columns as f64 - GAP;
        layers.fit(width);

        let mut lines = vec![1; layers.row_count()];
        for diagram in diagrams {
            for (node, slot) in diagram.nodes.iter().zip(&layers.slots) {
                let count = name_lines(node, slot.width).len() + node.lines.len();
                lines[slot.row] = lines[slot.row].max(count);
            }
            for (arrow, route) in diagram.arrows.iter().zip(&layers.routes) {
                let row = layers.slots[route[1]].row;
                lines[row] = lines[row].max(arrow.label.len());
            }
        }
        // Arrows that go far across need more height to be told apart.
        let bend = BEND + (layers.natural_width().min(room) - NARROWEST).max(0.0) / 30.0;
        let mut top = HEADER;
        let row = |(row, &lines): (usize, &usize)| {
            let padding = if row % 2 == 0 { 2.0 * PADDING } else { 0.0 };
            let (from, to) = (top, top + lines as f64 * LINE + padding);
            top = to + bend;
            (from, to)
        };
        let rows: Vec<_> = lines.iter().enumerate().map(row).collect();
        let size = (width, rows.last().map_or(HEADER, |row| row.1) + GAP);
        Some(Self {
            diagrams,
            layers,
            rows,
            columns,
            corner,
            size,
        })
    }

    pub(super) fn bottom(&self) -> f64 {
        self.corner.1 + self.diagrams.len().div_ceil(self.columns) as f64 * self.size.1
    }

    pub(super) fn draw(&self, canvas: &Canvas) -> Drawn {
        for (index, diagram) in self.diagrams.iter().enumerate() {
            let left = self.corner.0 + (index % self.columns) as f64 * (self.size.0 + GAP);
            let corner = (
                left,
                self.corner.1 + (index / self.columns) as f64 * self.size.1,
            );
            self.header(canvas, diagram, corner)?;
            let arrows =
                || (diagram.arrows.iter().enumerate()).filter(|it| it.1.stroke != Stroke::Absent);
            arrows().try_for_each(|(index, arrow)| self.arrow(canvas, arrow, index, corner))?;
            arrows().try_for_each(|(index, arrow)| self.label(canvas, arrow, index, corner))?;
            let mut nodes = diagram.nodes.iter().enumerate();
            nodes.try_for_each(|(index, node)| self.node(canvas, node, index, corner))?;
        }
        Ok(())
    }

    fn header(&self, canvas: &Canvas, diagram: &Diagram, (left, top): Point) -> Drawn {
        let (width, middle) = (self.size.0, left + self.size.0 / 2.0);
        canvas.line(&[(left, top), (left + width, top)], color::GRID, 1.0)?;
        let title = Pen::HEADING.font.fit(&diagram.title, width);
        canvas.text(&title, (middle, top + 17.0), Pen::HEADING.centred())?;
        let pen = Pen::TICK.centred().colored(diagram.note.1);
        let lines = diagram.note.0.iter().map(|line| pen.font.fit(line, width));
        lines.enumerate().try_for_each(|(row, line)| {
            canvas.text(&line, (middle, top + 37.0 + row as f64 * LINE), pen)
        })
    }

    fn node(&self, canvas: &Canvas, node: &Node, index: usize, (left, top): Point) -> Drawn {
        let slot = self.layers.slots[index];
        let (x, half) = (left + slot.x, slot.width / 2.0 - PADDING);
        let (from, to) = (top + self.rows[slot.row].0, top + self.rows[slot.row].1);
        canvas.rectangle((x - half, from), (x + half, to), node.border)?;
        canvas.rectangle(
            (x - half + 1.3, from + 1.3),
            (x + half - 1.3, to - 1.3),
            node.fill,
        )?;
        let name = name_lines(node, slot.width)
            .into_iter()
            .map(|line| (line, Pen::NAME));
        let rest =
            (node.lines.iter()).map(|(line, color)| (line.clone(), Pen::TICK.colored(*color)));
        centred(
            canvas,
            &name.chain(rest).collect::<Vec<_>>(),
            (x, (from + to) / 2.0),
            2.0 * half - 4.0,
        )
    }

    fn label(&self, canvas: &Canvas, arrow: &Arrow, index: usize, (left, top): Point) -> Drawn {
        let slot = self.layers.slots[self.layers.routes[index][1]];
        let (x, y) = (
            left + slot.x,
            top + (self.rows[slot.row].0 + self.rows[slot.row].1) / 2.0,
        );
        let pens = [Pen::NAME.colored(arrow.color)]
            .into_iter()
            .chain(std::iter::repeat(Pen::TICK));
        let lines: Vec<_> = arrow.label.iter().cloned().zip(pens).collect();
        let half = lines.len() as f64 * LINE / 2.0;
        canvas.rectangle((x - 4.0, y - half), (x + 4.0, y + half), color::PAPER)?;
        centred(canvas, &lines, (x, y), slot.width - 2.0)
    }

    fn arrow(&self, canvas: &Canvas, arrow: &Arrow, index: usize, (left, top): Point) -> Drawn {
        let route = &self.layers.routes[index];
        let last = route.len() - 1;
        // The top and bottom of each straight stretch, between which it bends.
        let mut stops: Vec<Point> = Vec::new();
        for (step, &slot) in route.iter().enumerate() {
            let slot = self.layers.slots[slot];
            let (from, to) = self.rows[slot.row];
            stops.extend(match step {
                0 => [
                    (self.port(index, true), to),
                    (self.port(index, true), to + 2.0),
                ],
                _ if step == last => [
                    (self.port(index, false), from - HEAD),
                    (self.port(index, false), from),
                ],
                _ => [(slot.x, from), (slot.x, to)],
            });
        }
        let mut points: Vec<Point> = (stops.windows(2).flat_map(|pair| bend(pair[0], pair[1])))
            .map(|(x, y)| (left + x, top + y))
            .collect();
        let back = if arrow.from < arrow.to { -HEAD } else { HEAD };
        if back > 0.0 {
            points.reverse();
        }
        let Some((x, y)) = points.pop() else {
            return Ok(());
        };
        points.push((x, y + back / 2.0));
        let wing = match arrow.stroke {
            Stroke::Solid(width) => canvas
                .line(&points, arrow.color, width)
                .map(|()| 3.5 + width * 0.8),
            _ => canvas.dashes(&points, arrow.color, 1.3).map(|()| 4.5),
        }?;
        canvas.polygon(
            &[(x, y), (x - wing, y + back), (x + wing, y + back)],
            arrow.color,
        )
    }

    /// Where an arrow meets the node at its top or bottom. Those that share a side spread along it.
    fn port(&self, arrow: usize, at_top: bool) -> f64 {
        let ends = |route: &Vec<usize>| match at_top {
            true => (route[0], route[1]),
            false => (route[route.len() - 1], route[route.len() - 2]),
        };
        let slots = &self.layers.slots;
        let (node, next) = ends(&self.layers.routes[arrow]);
        let sharing = || (self.layers.routes.iter().map(ends)).filter(|other| other.0 == node);
        let before = sharing()
            .filter(|other| slots[other.1].x < slots[next].x)
            .count();
        let share = (before as f64 + 0.5) / sharing().count() as f64;
        slots[node].x + (share - 0.5) * (slots[node].width - 4.0 * PADDING)
    }
}

/// An S-shaped curve that leaves and arrives heading down.
fn bend(from: Point, to: Point) -> impl Iterator<Item = Point> {
    let steps = if from.0 == to.0 { 1 } else { 16 };
    (0..=steps).map(move |step| {
        let along = f64::from(step) / f64::from(steps);
        let across = along * along * (3.0 - 2.0 * along);
        let down = 2.0 * along - across;
        (
            from.0 + (to.0 - from.0) * across,
            from.1 + (to.1 - from.1) * (along + down) / 2.0,
        )
    })
}

fn name_lines(node: &Node, slot_width: f64) -> Vec<String> {
    Pen::NAME.font.fold(&node.name, slot_width - 4.0 * PADDING)
}

fn centred(canvas: &Canvas, lines: &[(String, Pen)], (x, y): Point, room: f64) -> Drawn {
    let top = y - (lines.len() as f64 - 1.0) * LINE / 2.0;
    lines.iter().enumerate().try_for_each(|(row, (line, pen))| {
        let at = (x, top + row as f64 * LINE);
        canvas.text(&pen.font.fit(line, room), at, pen.centred())
    })
}
