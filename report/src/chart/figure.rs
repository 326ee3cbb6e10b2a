//! A whole picture: a title, a legend and a grid of panels.

use super::canvas::{self, Canvas, Drawn, Pen, Point};
use super::diagram::{Diagram, Grid};
use super::panel::{Mark, Shape};
use super::plot::{Plot, swatch};
use super::{ChartError, Panel};

const WIDTH: f64 = 1000.0;
const MARGIN: f64 = 24.0;
const ROOM: f64 = WIDTH - 2.0 * MARGIN;
const LINE: f64 = 21.0;
const SWATCH: f64 = 18.0;
const ABOVE_PANEL: f64 = 34.0;
const BELOW_PANEL: f64 = 24.0;

/// A picture, 1,000 layout pixels wide and as tall as its panels need.
#[derive(Clone, Debug)]
pub struct Figure {
    title: String,
    subtitle: String,
    footnote: String,
    columns: usize,
    panel_height: f64,
    panels: Vec<Panel>,
    diagrams: Vec<Diagram>,
}

impl Figure {
    /// A figure without panels yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            subtitle: String::new(),
            footnote: String::new(),
            columns: 1,
            panel_height: 240.0,
            panels: Vec::new(),
            diagrams: Vec::new(),
        }
    }

    /// Adds up to three lines under the title.
    pub fn subtitle(mut self, subtitle: impl Into<String>) -> Self {
        self.subtitle = subtitle.into();
        self
    }

    /// Adds up to three lines at the foot, as for where the data comes from.
    pub fn footnote(mut self, footnote: impl Into<String>) -> Self {
        self.footnote = footnote.into();
        self
    }

    /// Sets panels side by side, row by row. The default is one column.
    pub fn columns(mut self, columns: usize) -> Self {
        self.columns = columns.max(1);
        self
    }

    /// Sets the height inside each panel's axes. The default is 240.
    pub fn panel_height(mut self, pixels: u32) -> Self {
        self.panel_height = pixels.max(40).into();
        self
    }

    /// Adds a panel.
    pub fn panel(self, panel: Panel) -> Self {
        self.panels([panel])
    }

    /// Adds panels.
    pub fn panels(mut self, panels: impl IntoIterator<Item = Panel>) -> Self {
        self.panels.extend(panels);
        self
    }

    /// Adds versions of one graph, under any panels.
    pub(crate) fn diagrams(mut self, diagrams: impl IntoIterator<Item = Diagram>) -> Self {
        self.diagrams.extend(diagrams);
        self
    }

    /// Draws the figure.
    ///
    /// # Errors
    ///
    /// If it is too large to hold in memory.
    pub fn png(&self) -> Result<Vec<u8>, ChartError> {
        let subtitle = Pen::BODY.font.wrap(&self.subtitle, ROOM, 3);
        let footnote = Pen::TICK.font.wrap(&self.footnote, ROOM, 3);
        let subtitle_top = MARGIN + 38.0;
        let (legend, legend_end) = self.legend(subtitle_top + subtitle.len() as f64 * LINE + 6.0);
        let (plots, plots_end) = self.plots(legend_end - 8.0);
        let grid = Grid::new(&self.diagrams, (MARGIN, plots_end + 4.0), ROOM);
        let end = grid.as_ref().map_or(plots_end, Grid::bottom);
        let height = end + footnote.len() as f64 * LINE + 16.0;
        canvas::png((WIDTH, height), |canvas| {
            let title = Pen::TITLE.font.fit(&self.title, ROOM);
            canvas.text(&title, (MARGIN, MARGIN + 10.0), Pen::TITLE)?;
            paragraph(canvas, &subtitle, subtitle_top, Pen::BODY)?;
            for (mark, label, (x, y)) in &legend {
                swatch(canvas, mark, (*x, *y), SWATCH)?;
                canvas.text(label, (x + SWATCH + 6.0, *y), Pen::LABEL)?;
            }
            plots.iter().try_for_each(|plot| plot.draw(canvas))?;
            self.axis_labels(canvas, &plots)?;
            grid.iter().try_for_each(|grid| grid.draw(canvas))?;
            paragraph(canvas, &footnote, end + 14.0, Pen::TICK)
        })
    }

    /// Places the legend's entries in rows from `top`, and says where the rows end.
    fn legend(&self, top: f64) -> (Vec<(&Mark, String, Point)>, f64) {
        let mut marks: Vec<&Mark> = Vec::new();
        for mark in self.panels.iter().flat_map(|panel| &panel.marks) {
            let listed = |other: &&Mark| other.label == mark.label && other.color == mark.color;
            if !mark.label.is_empty() && mark.shape != Shape::Text && !marks.iter().any(listed) {
                marks.push(mark);
            }
        }
        marks.sort_by_key(|mark| mark.shape == Shape::Window);
        let end = if marks.is_empty() { 0.0 } else { LINE };
        let (mut x, mut y) = (MARGIN, top);
        let entries = marks.into_iter().map(|mark| {
            let label = Pen::LABEL.font.fit(&mark.label, ROOM / 2.0);
            let width = SWATCH + 6.0 + Pen::LABEL.font.width(&label);
            if x + width > MARGIN + ROOM {
                (x, y) = (MARGIN, y + LINE);
            }
            let at = (x, y);
            x += width + 20.0;
            (mark, label, at)
        });
        (entries.collect(), y + end)
    }

    /// Places the panels in rows from `top`, and says where the rows end.
    fn plots(&self, mut top: f64) -> (Vec<Plot<'_>>, f64) {
        let y_ticks = ((self.panel_height / 40.0) as usize).clamp(4, 8);
        let y_scale = |panel: &Panel| panel.y.scale(panel.points().map(|(_, y)| y), y_ticks);
        let gutter = (self.panels.iter().flat_map(|panel| y_scale(panel).ticks))
            .map(|(_, label)| Pen::TICK.font.width(&label))
            .fold(20.0, f64::max)
            .min(ROOM / 4.0)
            + 32.0;
        let pitch = (ROOM + MARGIN) / self.columns as f64;
        let size = ((pitch - MARGIN - gutter - 8.0).max(1.0), self.panel_height);
        let x_ticks = ((size.0 / 50.0) as usize).max(3);

        let mut plots = Vec::new();
        for (row, panels) in self.panels.chunks(self.columns).enumerate() {
            let titled = panels.iter().any(|panel| !panel.title.is_empty());
            top += if titled { ABOVE_PANEL } else { 12.0 };
            let ribbon = panels.iter().map(Panel::ribbon_height).fold(0.0, f64::max);
            plots.extend(panels.iter().enumerate().map(|(column, panel)| Plot {
                panel,
                x: panel.x.scale(panel.points().map(|(x, _)| x), x_ticks),
                y: y_scale(panel),
                corner: (MARGIN + column as f64 * pitch + gutter, top),
                size,
                ribbon,
            }));
            top += self.panel_height + ribbon + BELOW_PANEL;
            let mut indices = (row * self.columns..).take(panels.len());
            if indices.any(|index| self.labels_x(index)) {
                top += LINE;
            }
        }
        (plots, top)
    }

    /// An x label is written once, under the last of the panels in a column that share it.
    fn labels_x(&self, index: usize) -> bool {
        let label = &self.panels[index].x.label;
        let below = self.panels.get(index + self.columns);
        !label.is_empty() && below.is_none_or(|below| below.x.label != *label)
    }

    fn axis_labels(&self, canvas: &Canvas, plots: &[Plot]) -> Drawn {
        for (index, plot) in plots.iter().enumerate() {
            if self.labels_x(index) {
                let at = (plot.corner.0 + plot.size.0 / 2.0, plot.foot() + 35.0);
                canvas.text(&plot.panel.x.label, at, Pen::LABEL.centred())?;
            }
        }
        for column in 0..self.columns {
            let x = MARGIN + 6.0 + column as f64 * (ROOM + MARGIN) / self.columns as f64;
            let stacked: Vec<_> = plots.iter().skip(column).step_by(self.columns).collect();
            for alike in stacked.chunk_by(|a, b| a.panel.y.label == b.panel.y.label) {
                let middle = (alike[0].corner.1 + alike[alike.len() - 1].bottom()) / 2.0;
                canvas.text(&alike[0].panel.y.label, (x, middle), Pen::LABEL.upright())?;
            }
        }
        Ok(())
    }
}

fn paragraph(canvas: &Canvas, lines: &[String], top: f64, pen: Pen) -> Drawn {
    (lines.iter().enumerate())
        .try_for_each(|(row, line)| canvas.text(line, (MARGIN, top + row as f64 * LINE), pen))
}
