//! Colours that stay apart for colour-blind readers, most from the Okabe-Ito palette.

pub use plotters::style::RGBColor as Color;

/// First attempts.
pub const BLUE: Color = Color(0, 114, 178);
/// Retries.
pub const ORANGE: Color = Color(240, 160, 30);
/// Success.
pub const GREEN: Color = Color(0, 158, 115);
/// Failure.
pub const RED: Color = Color(213, 72, 30);
/// Timeouts.
pub const PURPLE: Color = Color(150, 90, 175);
/// A lighter blue.
pub const SKY: Color = Color(130, 190, 230);
/// What was cancelled.
pub const SAND: Color = Color(200, 170, 120);
/// What is in the background.
pub const GREY: Color = Color(140, 147, 156);
/// Text, and a line that must stand out over any fill.
pub const INK: Color = Color(28, 33, 40);

pub(crate) const MUTED: Color = Color(87, 96, 106);
pub(super) const GRID: Color = Color(226, 229, 233);
pub(crate) const PAPER: Color = Color(255, 255, 255);

/// The colour of the `index`th of several lines. They repeat after nineteen.
pub fn nth(index: usize) -> Color {
    const LINES: [Color; 19] = [
        GREY,
        RED,
        ORANGE,
        BLUE,
        SKY,
        GREEN,
        PURPLE,
        INK,
        Color(140, 86, 50),
        Color(230, 120, 180),
        Color(150, 160, 20),
        Color(40, 50, 150),
        Color(136, 34, 85),
        Color(17, 95, 45),
        Color(0, 190, 200),
        Color(190, 160, 230),
        SAND,
        Color(225, 205, 40),
        Color(200, 30, 170),
    ];
    LINES[index % LINES.len()]
}

/// A scale for amounts, from pale yellow at 0 to dark blue at 1.
pub fn ramp(position: f64) -> Color {
    const STOPS: [[f64; 3]; 4] = [
        [245.0, 240.0, 170.0],
        [120.0, 200.0, 170.0],
        [40.0, 130.0, 185.0],
        [30.0, 45.0, 115.0],
    ];
    let along = position.clamp(0.0, 1.0) * (STOPS.len() - 1) as f64;
    let stop = (along as usize).min(STOPS.len() - 2);
    let channel = |index: usize| {
        let (from, to) = (STOPS[stop][index], STOPS[stop + 1][index]);
        (from + (to - from) * (along - stop as f64)).round() as u8
    };
    Color(channel(0), channel(1), channel(2))
}
