//! What a user can tell the importer.

use std::str::FromStr;
use std::time::Duration;

use stormbreak::unstable::{Resolved, duration};

use super::times::{self, DateOrder, Micros};

/// What to take from the files, and what they do not say.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// Start here: a time such as 2026-03-01T12:00:00Z, or how long after the files start, such as 5m
    #[arg(long, value_name = "WHEN")]
    pub(super) from: Option<Edge>,

    /// End here, written as --from is
    #[arg(long, value_name = "WHEN")]
    pub(super) to: Option<Edge>,

    /// The requests that the service works on at once, over all its replicas [default: a guess]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) workers: Option<u32>,

    /// The requests that can wait for it [default: a guess]
    #[arg(long, value_name = "N")]
    pub(super) queue: Option<u32>,

    /// What a table's rows or a query's values are [default: what their names say]
    #[arg(long, value_name = "KIND")]
    pub(super) values: Option<Values>,

    /// The column of a table that holds the load. Several are added up (repeatable)
    #[arg(long, value_name = "NAME")]
    pub(super) column: Vec<String>,

    /// How to read a date such as 01/02/2026 [default: what the other dates show]
    #[arg(long, value_name = "ORDER")]
    pub(super) dates: Option<DateOrder>,

    /// The mark before a number's fraction [default: what the other numbers show]
    #[arg(long, value_name = "MARK")]
    pub(super) decimal: Option<Decimal>,

    /// The policy that the callers ran, whose limits then need no guess.
    #[arg(skip)]
    pub deployed: Option<Resolved>,
}

/// An end of the time to import.
#[derive(Clone, Copy, Debug)]
pub(super) enum Edge {
    At(Micros),
    After(Duration),
}

impl FromStr for Edge {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let at = times::iso(text).or_else(|| times::epoch(text.parse().ok()?));
        (at.map(Self::At)
            .or_else(|| duration::parse(text).ok().map(Self::After)))
        .ok_or("takes a time such as 2026-03-01T12:00:00Z, or a duration such as 5m")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Values {
    /// Each row is one request
    Arrivals,
    /// Requests from one row's time to the next's
    Counts,
    /// Requests a second
    #[value(alias = "per-second")]
    Rates,
    /// Requests a minute
    PerMinute,
    /// A running total
    Counter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}
