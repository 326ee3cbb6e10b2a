//! Draws a panel into its place on the canvas.

use super::axis::Scale;
use super::canvas::{Canvas, Drawn, Pen, Point};
use super::panel::{Mark, Shape};
use super::{Panel, color};

const LINE_WIDTH: f64 = 1.8;

/// A panel with its scales settled.
pub(super) struct Plot<'a> {
    pub(super) panel: &'a Panel,
    pub(super) x: Scale,
    pub(super) y: Scale,
    /// The top left of the area inside the axes.
    pub(super) corner: Point,
    pub(super) size: Point,
    /// The height of the ribbon under the x axis, its gap included.
    pub(super) ribbon: f64,
}

impl Plot<'_> {
    pub(super) fn draw(&self, canvas: &Canvas) -> Drawn {
        let marks = || self.panel.marks.iter();
        let is_window = |mark: &&Mark| mark.shape == Shape::Window;
        self.heading(canvas)?;
        (marks().filter(is_window)).try_for_each(|mark| self.mark(canvas, mark))?;
        self.grid(canvas)?;
        (marks().filter(|mark| !is_window(mark))).try_for_each(|mark| self.mark(canvas, mark))?;
        let ground = [
            (self.corner.0, self.bottom()),
            (self.right(), self.bottom()),
        ];
        canvas.line(&ground, color::GREY, 1.0)
    }

    pub(super) fn bottom(&self) -> f64 {
        self.corner.1 + self.size.1
    }

    /// Where the ticks of the x axis hang.
    pub(super) fn foot(&self) -> f64 {
        self.bottom() + self.ribbon
    }

    fn right(&self) -> f64 {
        self.corner.0 + self.size.0
    }

    fn place(&self, (x, y): Point) -> Point {
        (
            self.corner.0 + self.x.share(x) * self.size.0,
            self.bottom() - self.y.share(y) * self.size.1,
        )
    }

    fn heading(&self, canvas: &Canvas) -> Drawn {
        let (left, line) = (self.corner.0, self.corner.1 - 14.0);
        let title = Pen::HEADING.font.fit(&self.panel.title, self.size.0);
        canvas.text(&title, (left, line), Pen::HEADING)?;
        let used = Pen::HEADING.font.width(&title) + 12.0;
        if used + 40.0 < self.size.0 {
            let note = Pen::BODY.font.fit(&self.panel.note, self.size.0 - used);
            canvas.text(
                &note,
                (left + used, line),
                Pen::BODY.colored(self.panel.note_color),
            )?;
        }
        Ok(())
    }

    fn grid(&self, canvas: &Canvas) -> Drawn {
        for (value, label) in &self.y.ticks {
            let (_, y) = self.place((0.0, *value));
            canvas.line(&[(self.corner.0, y), (self.right(), y)], color::GRID, 1.0)?;
            canvas.text(label, (self.corner.0 - 8.0, y), Pen::TICK.right())?;
        }
        for (value, label) in &self.x.ticks {
            let (x, y) = (self.place((*value, 0.0)).0, self.foot());
            canvas.line(&[(x, y), (x, y + 4.0)], color::GREY, 1.0)?;
            canvas.text(label, (x, y + 14.0), Pen::TICK.centred())?;
        }
        Ok(())
    }

    fn mark(&self, canvas: &Canvas, mark: &Mark) -> Drawn {
        let placed: Vec<Point> = mark.points.iter().map(|&at| self.place(at)).collect();
        let mut runs =
            (placed.split(|(x, y)| x.is_nan() || y.is_nan())).filter(|run| !run.is_empty());
        let color = mark.color;
        match (mark.shape, &placed[..]) {
            (Shape::Line, _) => runs.try_for_each(|run| match run {
                // A point between two gaps would otherwise not show.
                &[(x, y)] => canvas.line(&[(x - 2.0, y), (x + 2.0, y)], color, 2.0 * LINE_WIDTH),
                _ => canvas.line(run, color, LINE_WIDTH),
            }),
            (Shape::Dashes, _) => runs.try_for_each(|run| canvas.dashes(run, color, LINE_WIDTH)),
            (Shape::Dots, _) => runs.flatten().try_for_each(|&at| canvas.dot(at, color)),
            (Shape::Area, _) => runs.try_for_each(|run| canvas.polygon(run, color)),
            (Shape::Cell, &[from, to]) if runs.next() == Some(&placed) => {
                canvas.rectangle(from, to, color)
            }
            (Shape::Window, &[(from, _), (to, _)]) => {
                canvas.tint((from, self.corner.1), (to, self.bottom()), color)
            }
            (Shape::Ribbon, &[(from, _), (to, _)]) => {
                let y = |corner: usize| self.foot() - mark.points[corner].1 * (self.ribbon - 3.0);
                canvas.rectangle((from, y(0)), (to, y(1)), color)
            }
            (Shape::Text, &[(x, y)]) => {
                let pen = Pen::LABEL.colored(color);
                let y = y.clamp(self.corner.1 + 9.0, self.bottom() - 9.0);
                if x + 9.0 + pen.font.width(&mark.label) <= self.right() {
                    canvas.text(&mark.label, (x + 9.0, y), pen)
                } else {
                    canvas.text(&mark.label, (x - 9.0, y), pen.right())
                }
            }
            _ => Ok(()),
        }
    }
}

/// Draws the sample of `mark` that stands in a legend, `width` wide and starting at `(x, y)`.
pub(super) fn swatch(canvas: &Canvas, mark: &Mark, (x, y): Point, width: f64) -> Drawn {
    let across = [(x, y), (x + width, y)];
    match mark.shape {
        Shape::Line => canvas.line(&across, mark.color, 3.0),
        Shape::Dashes => canvas.dashes(&across, mark.color, LINE_WIDTH),
        Shape::Dots => canvas.dot((x + width / 2.0, y), mark.color),
        Shape::Window => canvas.tint((x, y - 6.0), (x + width, y + 6.0), mark.color),
        _ => canvas.rectangle((x, y - 6.0), (x + width, y + 6.0), mark.color),
    }
}
