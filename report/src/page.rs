//! `report.html`: one file that needs no other, and no script.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::Summary;

use crate::findings::{Findings, LOOSE_TIMEOUTS};
use crate::graph::{Focus, Lane};
use crate::pictures::Picture;
use crate::table::Table;
use crate::text::html;
use crate::{figures, words};

const STYLE: &str = include_str!("page.css");
const KEY: &str = "Load is the amplification: attempts for each call. Peak/s is the most requests that reached the \
    backend in any second, and retries/100ms the most retries or hedges in any 100 ms. p50 and p99 are the \
    latency of calls that succeeded. Recovery counts from the end of the last fault or spike. \
    A dash is a figure that this run cannot show, and ± is the standard deviation over runs.";
const GRAPH_KEY: &str = "These figures are of the clients' own hops, and the backend is whichever \
    services they call. Only worst load looks further: it is the highest load of any service.";
const SERVICES_KEY: &str = "A service's load is its requests over its normal load, which is what it \
    would get if every first attempt succeeded. Wasted is the share of its answers whose caller had \
    gone. A hop's load is its attempts for each call.";

pub(crate) fn page(results: &Results, lanes: &[Lane], pictures: &[(Picture, Vec<u8>)]) -> String {
    let summary = &results.summary;
    let name = html(&summary.scenario);
    let title = format!("{}: Stormbreak report", summary.scenario);
    let about = paragraphs("quiet", &results.about);
    let source = html(&words::source(summary));
    let verdicts = verdicts(summary);
    let warnings = paragraphs(
        "warning",
        words::unsound(summary).iter().chain(&results.warnings),
    );
    let findings = findings(&Findings::of_lanes(results, lanes));
    let lessons = section(
        "What jitter did",
        paragraphs("lesson", &words::lessons(results)),
    );
    let tables: String = [figures::main(summary), figures::further(summary)]
        .into_iter()
        .chain(figures::clients(summary))
        .map(|table| scrolling(&table))
        .collect();
    let graph = graph_figures(lanes);
    let images: String = pictures
        .iter()
        .map(|(picture, png)| image(&picture.caption, png))
        .collect();
    let settings = section("Settings that ran", settings(summary));
    let body = format!(
        r#"<h1>{name}</h1>
{about}<p class="quiet">Stormbreak report: {source}.</p>
<ul class="verdicts">
{verdicts}</ul>
{warnings}{findings}{lessons}<h2>Figures</h2>
{tables}<p class="quiet">{KEY}</p>
{graph}<h2>Pictures</h2>
{images}{settings}"#
    );
    document(&title, &body)
}

/// A whole page. `title` is text, and `body` is HTML.
pub(crate) fn document(title: &str, body: &str) -> String {
    let title = html(title);
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<main>
{body}</main>
</body>
</html>
"#
    )
}

fn verdicts(summary: &Summary) -> String {
    let items = summary.modes.iter().map(|mode| {
        let class = match mode.recovered {
            Some(true) => r#" class="up""#,
            Some(false) => r#" class="down""#,
            None => "",
        };
        let (name, verdict) = (html(&mode.name), html(&words::verdict(mode)));
        let joint = if mode.recovered.is_some() { "" } else { ":" };
        format!("<li{class}><strong>{name}</strong>{joint} {verdict}.</li>\n")
    });
    items.collect()
}

fn findings(findings: &Findings) -> String {
    let mut body = paragraphs("lesson", findings.sentences());
    if !findings.loose_timeouts.is_empty() {
        let item = |text: &String| format!("<li>{}</li>\n", html(text));
        let items: String = findings.loose_timeouts.iter().map(item).collect();
        body += &format!("<p class=\"lesson\">{LOOSE_TIMEOUTS}</p>\n<ul>\n{items}</ul>\n");
    }
    section("What happened along the hops", body)
}

fn graph_figures(lanes: &[Lane]) -> String {
    if lanes.is_empty() {
        return String::new();
    }
    let focus = Focus::new(lanes, Focus::MOST_SERVICES);
    let left_out = words::left_out(&focus).map(|it| it + " summary.json has them all.");
    format!(
        "<p class=\"quiet\">{GRAPH_KEY}</p>\n<h2>Services and hops</h2>\n\
         <p class=\"quiet\">{SERVICES_KEY}</p>\n{}{}{}",
        paragraphs("quiet", &left_out),
        scrolling(&figures::services(lanes, &focus)),
        scrolling(&figures::hops(lanes, &focus)),
    )
}

fn settings(summary: &Summary) -> String {
    let folds = summary.modes.iter().filter_map(|mode| {
        let json = format!("{:#}", mode.policy.as_ref()?);
        let lines: Vec<String> = json.lines().map(html).collect();
        let (name, lines) = (html(&mode.name), lines.join("\n"));
        Some(format!(
            "<details><summary>{name}</summary><pre>{lines}</pre></details>\n"
        ))
    });
    folds.collect()
}

pub(crate) fn image(caption: &str, png: &[u8]) -> String {
    let (caption, data) = (html(caption), STANDARD.encode(png));
    format!("<img alt=\"{caption}\" src=\"data:image/png;base64,{data}\">\n")
}

/// In a narrow window a table scrolls by itself, by keyboard too.
pub(crate) fn scrolling(table: &Table) -> String {
    format!(
        "<div class=\"wide\" tabindex=\"0\">{}</div>\n",
        table.html()
    )
}

pub(crate) fn paragraphs<'a>(class: &str, texts: impl IntoIterator<Item = &'a String>) -> String {
    let paragraph = |text: &String| format!("<p class=\"{class}\">{}</p>\n", html(text));
    texts.into_iter().map(paragraph).collect()
}

fn section(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("<h2>{heading}</h2>\n{body}")
    }
}
