//! nginx's combined log. A line is stamped when its request ends, to the second.

use super::access::{opening, seconds};
use super::timeline::Record;
use super::times::{self, Micros, SECOND};

/// Many sites add `$request_time` and `$request_id` after the usual fields, bare or as `key=value`.
pub(super) fn combined(line: &str, add: &mut dyn FnMut(&Record<'_>)) -> Option<()> {
    let (time, request, status, mut fields) = opening(line)?;
    let (ended, bytes) = (times::common_log(time)?, fields.next()?.text);
    (bytes == "-" || bytes.parse::<u64>().is_ok()).then_some(())?;
    let (mut took, mut id) = (None, None);
    for field in fields.skip(2) {
        let (key, value) = field.text.rsplit_once('=').unwrap_or(("", field.text));
        let value = value.trim_matches('"');
        if value
            .split_once('.')
            .is_some_and(|(_, millis)| millis.len() == 3)
        {
            // The times to connect and to the first byte may come first.
            took =
                (took.filter(|_| !["rt", "request_time"].contains(&key))).or(seconds(value, 1.0));
        } else if matches!(value.len(), 32 | 36)
            && value.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
        {
            id = id.or(Some([value, request, ""]));
        }
    }
    add(&Record {
        // The stamp is cut to the second, so the end was half of one later, on average.
        at: took.map_or(ended, |secs| {
            ended + SECOND / 2 - (secs * SECOND as f64) as Micros
        }),
        is_stamped_at_end: took.is_none(),
        status: Some(status),
        took,
        id,
        ..Record::default()
    });
    Some(())
}
