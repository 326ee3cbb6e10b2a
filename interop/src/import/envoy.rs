//! Envoy's access log: its default line, Istio's longer one, and JSON.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::access::{is_an_id, opening, seconds};
use super::timeline::Record;
use super::{status, times};

const MILLISECOND: f64 = 1e-3;

/// A record with what its response flags say.
fn flagged<'a>(flags: &str) -> Record<'a> {
    let has = |wanted: &[&str]| flags != "-" && flags.split(',').any(|flag| wanted.contains(&flag));
    Record {
        timed_out: has(&["UT", "DC", "SI"]),
        is_exhausted: has(&["URX"]),
        ..Record::default()
    }
}

/// After the flags, both kinds of line have four numbers and then five fields in quotes. Istio's has
/// three more fields before them.
pub(super) fn text(line: &str, add: &mut dyn FnMut(&Record<'_>)) -> Option<()> {
    let (time, request, status, mut fields) = opening(line)?;
    let (at, flags) = (times::iso(time)?, fields.next()?.text);
    let (mut bare, mut last) = (0, [""; 2]);
    loop {
        match fields.next()? {
            field if !field.is_quoted => (bare, last) = (bare + 1, [last[1], field.text]),
            _ if bare >= 4 => break,
            _ => bare = 0,
        }
    }
    let (id, authority) = (fields.nth(1)?.text, fields.next()?.text);
    add(&Record {
        at,
        status: Some(status),
        took: seconds(last[0], MILLISECOND),
        served_in: seconds(last[1], MILLISECOND),
        id: is_an_id(id).then_some([id, request, ""]),
        host: authority,
        is_connection: status == 0 && request == "- - -",
        ..flagged(flags)
    });
    Some(())
}

/// The keys are the user's own choice. These are Istio's, and those of Envoy's examples.
#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow, default, alias = "startTime")]
    start_time: Scalar<'a>,
    #[serde(borrow, default, alias = "responseCode", alias = "status_code")]
    response_code: Scalar<'a>,
    // A log shipper may add these beside those, and an alias takes only one key.
    #[serde(borrow, default)]
    timestamp: Scalar<'a>,
    #[serde(borrow, default, rename = "@timestamp")]
    shipped: Scalar<'a>,
    #[serde(borrow, default)]
    time: Scalar<'a>,
    #[serde(borrow, default)]
    status: Scalar<'a>,
    #[serde(borrow, default, alias = "grpcStatus")]
    grpc_status: Scalar<'a>,
    #[serde(borrow, default)]
    method: Scalar<'a>,
    #[serde(borrow, default, alias = "responseFlags", alias = "flags")]
    response_flags: Scalar<'a>,
    #[serde(borrow, default, alias = "duration_ms")]
    duration: Scalar<'a>,
    #[serde(
        borrow,
        default,
        alias = "upstreamServiceTime",
        alias = "x-envoy-upstream-service-time"
    )]
    upstream_service_time: Scalar<'a>,
    #[serde(
        borrow,
        default,
        alias = "requestId",
        alias = "x-request-id",
        alias = "x_request_id"
    )]
    request_id: Scalar<'a>,
    #[serde(borrow, default, alias = "attempt_count", alias = "attempts")]
    upstream_request_attempt_count: Scalar<'a>,
    #[serde(borrow, default, alias = "x-envoy-origin-path")]
    path: Scalar<'a>,
    #[serde(borrow, default, alias = ":authority")]
    authority: Scalar<'a>,
}

/// A number, a string or null, as its text. Envoy writes the same key in each way, by its settings.
#[derive(Default, Deserialize)]
struct Scalar<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Scalar<'a> {
    fn text(&self) -> &'a str {
        self.0.map_or("-", |raw| raw.get().trim_matches('"'))
    }
}

pub(super) fn json(line: &str, add: &mut dyn FnMut(&Record<'_>)) -> Option<()> {
    let object = &line[line.find('{')?..];
    let line: Line<'_> = serde_json::Deserializer::from_str(object)
        .into_iter()
        .next()?
        .ok()?;
    let times = [line.start_time, line.timestamp, line.shipped, line.time];
    let (time, id) = (
        times.iter().find(|it| it.0.is_some())?.text(),
        line.request_id.text(),
    );
    let status = [line.response_code, line.status]
        .into_iter()
        .find(|it| it.0.is_some())?;
    let (status, path) = (
        status::of_text(status.text()).unwrap_or(0),
        line.path.text(),
    );
    let grpc = Some(line.grpc_status).filter(|it| it.0.is_some() && status == 200);
    let flags = flagged(line.response_flags.text());
    add(&Record {
        at: times::iso(time).or_else(|| times::epoch(time.parse().ok()?))?,
        status: (grpc.and_then(|it| status::of_grpc(it.text()))).or(Some(status)),
        took: seconds(line.duration.text(), MILLISECOND),
        served_in: seconds(line.upstream_service_time.text(), MILLISECOND),
        id: is_an_id(id).then_some([id, path, line.method.text()]),
        host: line.authority.text(),
        is_connection: status == 0
            && path == "-"
            && object.contains("\"path\"")
            && !flags.timed_out,
        attempts: line.upstream_request_attempt_count.text().parse().ok(),
        ..flags
    });
    Some(())
}
