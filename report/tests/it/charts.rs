use resvg::tiny_skia::Pixmap;
use stormbreak_report::chart::{Axis, Color, Figure, Layer, Panel, color};

fn draw(panel: Panel) -> Pixmap {
    Pixmap::decode_png(&Figure::new("").panel_height(60).panel(panel).png().unwrap()).unwrap()
}

fn pixels(image: &Pixmap, color: Color) -> f64 {
    let matching = (image.pixels().iter())
        .filter(|pixel| Color(pixel.red(), pixel.green(), pixel.blue()) == color);
    matching.count() as f64
}

fn blank() -> Panel {
    Panel::new("", Axis::new(""), Axis::new(""))
}

#[test]
fn stacked_layers_cover_areas_in_proportion() {
    let layer = |color, values: [f64; 2]| Layer {
        label: String::new(),
        color,
        values: values.into(),
    };
    let layers = [
        layer(color::BLUE, [1.0, 1.0]),
        layer(color::ORANGE, [0.0, 4.0]),
    ];
    let image = draw(blank().stack(1.0, layers));
    let ratio = pixels(&image, color::ORANGE) / pixels(&image, color::BLUE);
    assert!((1.9..2.3).contains(&ratio), "{ratio}");
}

#[test]
fn text_is_drawn_without_system_fonts_whatever_it_holds() {
    let ink = |text| {
        pixels(
            &draw(blank().text(text, color::RED, (0.5, 0.5))),
            color::RED,
        )
    };
    assert_eq!(ink(""), 0.0);
    assert!(ink("</text><!-- &x; \u{0}\u{1b} 再") > 50.0);
}

#[test]
fn values_off_the_scale_or_not_numbers_do_not_spoil_the_rest() {
    let wild =
        [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 0.0, 1e-320].map(|value| (value, value));
    for axis in [
        Axis::new(""),
        Axis::new("").logarithmic(),
        Axis::new("").range(1.0..1.0),
    ] {
        let panel = Panel::new("", axis.clone(), axis).line("", color::BLUE, wild);
        assert!(pixels(&draw(panel.dots("", color::RED, [(1.0, 1.0)])), color::RED) > 50.0);
    }
}
