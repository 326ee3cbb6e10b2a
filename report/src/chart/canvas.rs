//! A sheet that plotters draws on as SVG and resvg turns into a PNG.

use plotters::coord::Shift;
use plotters::element::{Circle, DashedPathElement, PathElement, Polygon, Rectangle};
use plotters::prelude::{DrawingArea, IntoDrawingArea, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color as _, FontDesc, FontFamily, FontStyle};
use resvg::{tiny_skia, usvg};

use super::font::{Embedded, Type};
use super::{ChartError, Color, color};
use crate::text::printable;

/// plotters rounds to whole units, which makes lines wobble unless a unit is well under a pixel.
const UNITS_PER_PIXEL: f64 = 10.0;
/// Device pixels for each pixel of the layout, so that pictures stay sharp on dense screens.
const DENSITY: f64 = 1.6;
/// plotters divides font sizes by this when it writes SVG.
const SVG_FONT_SCALE: f64 = 1.24;

pub(super) type Point = (f64, f64);
pub(super) type Drawn = Result<(), ChartError>;

/// Takes coordinates in pixels, from the top left.
pub(super) struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

/// The PNG of what `draw` puts on a white sheet of this size.
pub(super) fn png(size: Point, draw: impl FnOnce(&Canvas) -> Drawn) -> Result<Vec<u8>, ChartError> {
    let mut svg = String::new();
    {
        let (width, height) = units(size);
        let sheet = SVGBackend::with_string(&mut svg, (width as u32, height as u32));
        let canvas = Canvas(sheet.into_drawing_area());
        draw(&canvas)?;
        canvas.0.present().map_err(ChartError::from_any)?;
    }
    let options = usvg::Options {
        // Cells that touch must not show a seam.
        style_sheet: Some(
            "polyline { stroke-linejoin: round } rect { shape-rendering: crispEdges }".into(),
        ),
        ..usvg::Options::default()
    };
    let resolvers = usvg::Resolvers {
        font: &Embedded,
        ..usvg::Resolvers::default()
    };
    let tree = usvg::Tree::from_str(&svg, &options, &resolvers).map_err(ChartError::from_any)?;
    let mut image = tiny_skia::Pixmap::new((size.0 * DENSITY) as u32, (size.1 * DENSITY) as u32)
        .ok_or_else(|| ChartError::from_any("it is empty or too large"))?;
    image.fill(tiny_skia::Color::WHITE);
    let scale = (DENSITY / UNITS_PER_PIXEL) as f32;
    let transform = tiny_skia::Transform::from_scale(scale, scale);
    resvg::render(&tree, transform, &mut image.as_mut());
    image.encode_png().map_err(ChartError::from_any)
}

fn unit(pixels: f64) -> i32 {
    (pixels * UNITS_PER_PIXEL).round() as i32
}

fn units((x, y): Point) -> (i32, i32) {
    (unit(x), unit(y))
}

fn path(points: &[Point]) -> Vec<(i32, i32)> {
    points.iter().copied().map(units).collect()
}

impl Canvas<'_> {
    pub(super) fn rectangle(&self, from: Point, to: Point, color: Color) -> Drawn {
        let rectangle = Rectangle::new([units(from), units(to)], color.filled());
        self.0.draw(&rectangle).map_err(ChartError::from_any)
    }

    /// A see-through rectangle, so that two which overlap both show.
    pub(super) fn tint(&self, from: Point, to: Point, color: Color) -> Drawn {
        let rectangle = Rectangle::new([units(from), units(to)], color.mix(0.13).filled());
        self.0.draw(&rectangle).map_err(ChartError::from_any)
    }

    pub(super) fn polygon(&self, points: &[Point], color: Color) -> Drawn {
        let polygon = Polygon::new(path(points), color.filled());
        self.0.draw(&polygon).map_err(ChartError::from_any)
    }

    pub(super) fn line(&self, points: &[Point], color: Color, width: f64) -> Drawn {
        let line = PathElement::new(path(points), color.stroke_width(unit(width) as u32));
        self.0.draw(&line).map_err(ChartError::from_any)
    }

    pub(super) fn dashes(&self, points: &[Point], color: Color, width: f64) -> Drawn {
        let style = color.stroke_width(unit(width) as u32);
        let line = DashedPathElement::new(path(points), unit(6.0), unit(4.0), style);
        self.0.draw(&line).map_err(ChartError::from_any)
    }

    pub(super) fn dot(&self, at: Point, color: Color) -> Drawn {
        for (radius, color) in [(5.5, color::PAPER), (4.5, color)] {
            let circle = Circle::new(units(at), unit(radius), color.filled());
            self.0.draw(&circle).map_err(ChartError::from_any)?;
        }
        Ok(())
    }

    /// Writes `text`, centred vertically on `at`.
    pub(super) fn text(&self, text: &str, at: Point, pen: Pen) -> Drawn {
        let weight = if pen.font.bold {
            FontStyle::Bold
        } else {
            FontStyle::Normal
        };
        let size = pen.font.size * UNITS_PER_PIXEL * SVG_FONT_SCALE;
        let mut font = FontDesc::new(FontFamily::SansSerif, size, weight);
        if pen.upright {
            font = font.transform(plotters::style::FontTransform::Rotate270);
        }
        let style = font
            .color(&pen.color)
            .pos(Pos::new(pen.align, VPos::Center));
        (self.0.draw_text(&printable(text), &style, units(at))).map_err(ChartError::from_any)
    }
}

/// How text is written.
#[derive(Clone, Copy)]
pub(super) struct Pen {
    pub(super) font: Type,
    color: Color,
    align: HPos,
    upright: bool,
}

impl Pen {
    pub(super) const TITLE: Self = Self::new(21.0, true, color::INK);
    pub(super) const HEADING: Self = Self::new(15.0, true, color::INK);
    pub(super) const NAME: Self = Self::new(13.5, true, color::INK);
    pub(super) const BODY: Self = Self::new(14.0, false, color::MUTED);
    pub(super) const LABEL: Self = Self::new(13.0, false, color::INK);
    pub(super) const TICK: Self = Self::new(12.5, false, color::MUTED);

    const fn new(size: f64, bold: bool, color: Color) -> Self {
        Self {
            font: Type { size, bold },
            color,
            align: HPos::Left,
            upright: false,
        }
    }

    pub(super) fn centred(mut self) -> Self {
        self.align = HPos::Center;
        self
    }

    pub(super) fn right(mut self) -> Self {
        self.align = HPos::Right;
        self
    }

    pub(super) fn upright(mut self) -> Self {
        self.upright = true;
        self.centred()
    }

    pub(super) fn colored(mut self, color: Color) -> Self {
        self.color = color;
        self
    }
}
