//! The rules for single values, wherever in a scenario they stand.

use std::ops::Range;
use std::time::Duration;

use stormbreak::unstable::duration::format;

use crate::bounds;
use crate::error::Flaw;
use crate::key_path::KeyPath;
use crate::model::Limits;

pub(super) type Checked = Result<(), Flaw>;

/// Returns a flaw at `$at` unless `$holds`.
macro_rules! require {
    ($holds:expr, $at:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::error::Flaw { at: $at.clone(), message: format!($($message)+) });
        }
    };
}
pub(super) use require;

pub(super) fn check_name(name: &str, at: &KeyPath) -> Checked {
    require!(
        !name.trim().is_empty()
            && name.chars().count() <= bounds::NAME_CHARS
            && !name.contains(char::is_control),
        at,
        "a name is 1 to {} characters on one line, with no control characters",
        bounds::NAME_CHARS
    );
    Ok(())
}

pub(super) fn check_count(count: usize, most: usize, at: &KeyPath) -> Checked {
    require!(count <= most, at, "has {count} items; the limit is {most}");
    Ok(())
}

pub(super) fn check_duration(duration: Duration, at: &KeyPath) -> Checked {
    require!(
        duration <= bounds::DURATION,
        at,
        "{} is past the limit of {}",
        format(duration),
        format(bounds::DURATION)
    );
    Ok(())
}

pub(super) fn check_share(share: f64, at: &KeyPath) -> Checked {
    require!(
        (0.0..=1.0).contains(&share),
        at,
        "{share} is not a share from 0 to 1"
    );
    Ok(())
}

pub(super) fn check_limits(limits: &Limits, at: &KeyPath) -> Checked {
    if let Err(error) = stormbreak::unstable::resolve(&limits.settings()) {
        return Err(Flaw::in_settings(at.clone(), &error));
    }
    for (key, limit) in [
        ("base", Some(limits.base)),
        ("cap", Some(limits.cap)),
        ("attempt_timeout", limits.attempt_timeout),
        ("deadline", limits.deadline),
    ] {
        check_duration(limit.unwrap_or_default(), &at.key(key))?;
    }
    Ok(())
}

pub(super) fn check_window(window: &Range<Duration>, at: &KeyPath) -> Checked {
    require!(
        window.start < window.end,
        at.key("to"),
        "{} is not after `from`, {}; both count from the start of the load",
        format(window.end),
        format(window.start)
    );
    check_duration(window.end, &at.key("to"))
}

/// Two windows that set the same thing at the same time contradict each other.
pub(super) fn check_apart(
    mut windows: Vec<(usize, Range<Duration>)>,
    key: &str,
    at: &KeyPath,
) -> Checked {
    windows.sort_by_key(|(_, window)| window.start);
    for ((earlier_index, earlier), (index, later)) in windows.iter().zip(windows.iter().skip(1)) {
        require!(
            earlier.end <= later.start,
            at.index(*index),
            "overlaps {} from {} to {}, and both set `{key}`; end one where the other starts",
            at.index(*earlier_index),
            format(later.start),
            format(earlier.end.min(later.end))
        );
    }
    Ok(())
}
