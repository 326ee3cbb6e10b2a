//! Numbers as dashboards and spreadsheets write them.

use anyhow::{Result, bail};

use super::options::Decimal;

const GROUPERS: [char; 5] = [' ', '\'', '\u{a0}', '\u{202f}', '\u{2019}'];

/// A cell's digits and marks, and the unit after them.
fn split(cell: &str) -> Option<(&str, &str)> {
    let is_mark = |it: char| it.is_ascii_digit() || ".,".contains(it) || GROUPERS.contains(&it);
    let (digits, unit) = cell.split_at(cell.find(|it| !is_mark(it)).unwrap_or(cell.len()));
    digits
        .contains(|it: char| it.is_ascii_digit())
        .then(|| (digits.trim_matches(GROUPERS), unit.trim()))
}

/// A cell's number and unit. `1.2K req/s` is 1200 of `req/s`.
pub(super) fn parse(cell: &str, decimal: Decimal) -> Option<(f64, &str)> {
    let (digits, mut unit) = split(cell)?;
    let (point, grouper) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    let whole = digits.split(point).next()?;
    if whole.split(grouper).skip(1).any(|group| group.len() != 3) {
        return None;
    }
    let mut plain = digits
        .replace(GROUPERS, "")
        .replace(grouper, "")
        .replace(point, ".");
    if unit
        .strip_prefix(['e', 'E'])
        .is_some_and(|it| it.parse::<i16>().is_ok())
    {
        plain += std::mem::take(&mut unit);
    }
    let scaled = [("Mil", 1e6), ("M", 1e6), ("K", 1e3), ("k", 1e3)]
        .into_iter()
        .find_map(|(prefix, scale)| {
            let rest = unit.strip_prefix(prefix)?;
            (rest.is_empty() || rest.starts_with([' ', '/', 'r', 'o', 'q']))
                .then(|| (scale, rest.trim()))
        });
    let (scale, unit) = scaled.unwrap_or((1.0, unit));
    let number = plain.parse::<f64>().ok()? * scale;
    number.is_finite().then_some((number, unit))
}

/// The mark that `cells` show to be the decimal one. `usual` settles it where they do not.
pub(super) fn decimal_of<'a>(
    cells: impl Iterator<Item = &'a str>,
    usual: Option<Decimal>,
) -> Result<Decimal> {
    let mut doubtful = None;
    for cell in cells.filter(|it| it.contains(['.', ','])) {
        match [Decimal::Point, Decimal::Comma].map(|decimal| parse(cell, decimal)) {
            [Some(_), None] => return Ok(Decimal::Point),
            [None, Some(_)] => return Ok(Decimal::Comma),
            [Some(_), Some(_)] if cell.starts_with("0.") => return Ok(Decimal::Point),
            [Some(_), Some(_)] if cell.starts_with("0,") => return Ok(Decimal::Comma),
            [one, other] if one != other => doubtful = doubtful.or(Some(cell)),
            _ => {}
        }
    }
    match (usual, doubtful) {
        (None, Some(cell)) => bail!(
            "the number `{cell}` can be read two ways; say which with --decimal point or --decimal comma"
        ),
        _ => Ok(usual.unwrap_or(Decimal::Point)),
    }
}
