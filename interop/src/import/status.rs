//! Which statuses are failures, however a file spells them.

/// gRPC's failures that are the service's own: the number, the name, and the like of each in HTTP.
const GRPC_FAILURES: [(&str, &str, u16); 7] = [
    ("1", "canceled", 499),
    ("2", "unknown", 500),
    ("4", "deadlineexceeded", 504),
    ("8", "resourceexhausted", 429),
    ("13", "internal", 500),
    ("14", "unavailable", 503),
    ("15", "dataloss", 500),
];

/// 0 is no answer, and 499 a caller that has gone.
pub(super) fn is_failure(status: u16) -> bool {
    matches!(status, 0 | 408 | 429 | 499..)
}

/// The HTTP status that is like a gRPC code, if that is a failure.
pub(super) fn of_grpc(code: &str) -> Option<u16> {
    let name = code
        .replace(['_', ' '], "")
        .to_lowercase()
        .replace("celled", "celed");
    let found = (GRPC_FAILURES.iter()).find(|it| name == it.0 || name == it.1);
    found.map(|it| it.2)
}

/// Reads `503`, `5xx`, `ok`, `error` or a gRPC failure's name as an HTTP status.
pub(super) fn of_text(text: &str) -> Option<u16> {
    let word = text.split(' ').next()?;
    // A data frame saves 503 as 503.0.
    let number = word.parse().ok().filter(|it| (0.0..1e3).contains(it));
    number.map(|it: f64| it as u16).or_else(|| {
        let word = word.to_lowercase();
        match &*word {
            "ok" | "success" | "successes" | "successful" | "succeeded" => Some(200),
            "error" | "errors" | "failed" | "failure" | "failures" => Some(500),
            "timeout" | "timeouts" => Some(504),
            _ => (word
                .strip_suffix("xx")
                .and_then(|class| class.parse::<u8>().ok()))
            .map(|class| u16::from(class) * 100)
            .or(of_grpc(&word)),
        }
    })
}

/// Reads the values of one column or label. Its numbers are gRPC's unless some are HTTP's.
pub(super) fn reader<'a>(mut values: impl Iterator<Item = &'a str>) -> fn(&str) -> Option<u16> {
    match values.any(|it| of_text(it) >= Some(100) && it.starts_with(|c: char| c.is_ascii_digit()))
    {
        true => of_text,
        false => |text| of_grpc(text).or(of_text(text).map(|it| it.max(200))),
    }
}
