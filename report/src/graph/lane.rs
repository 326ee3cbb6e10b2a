//! One mode's graph, with its figures found by name: logs can give each mode other services.

use std::collections::HashMap;

use rayon::prelude::*;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{HopSummary, ModeSummary, ServiceSummary};
use stormbreak_measure::{Outline, Series};

use super::fall::{Fall, Falls};

/// An amplification that is worth a remark.
pub(crate) const MULTIPLIED: f64 = 1.1;

pub(crate) struct Lane<'a> {
    pub(crate) mode: &'a ModeSummary,
    pub(crate) series: &'a Series,
    pub(crate) outline: &'a Outline,
    pub(crate) falls: Falls,
    places: HashMap<&'a str, usize>,
    services: HashMap<&'a str, &'a ServiceSummary>,
    hops: HashMap<(&'a str, &'a str), &'a HopSummary>,
}

/// The modes that ran on more than one service.
pub(crate) fn lanes(results: &Results) -> Vec<Lane<'_>> {
    (results.summary.modes.par_iter().zip(&results.series))
        .filter(|(_, series)| series.outline.is_graph())
        .map(|(mode, series)| Lane {
            mode,
            series,
            outline: &series.outline,
            falls: Falls::of(series, &results.frame),
            places: (series.outline.services.iter().map(|it| &*it.name).zip(0..)).collect(),
            services: mode.services.iter().map(|it| (&*it.name, it)).collect(),
            hops: (mode.hops.iter().map(|it| ((&*it.from, &*it.to), it))).collect(),
        })
        .collect()
}

/// The service of a graph whose load multiplied most, and by how much. Of equals, the first.
pub(crate) fn worst_service(mode: &ModeSummary) -> Option<(&str, f64)> {
    let known = (mode.services.iter().rev()).filter_map(|it| Some((&*it.name, it.amplification?)));
    (known.max_by(|a, b| a.1.total_cmp(&b.1))).filter(|_| mode.services.len() > 1)
}

impl<'a> Lane<'a> {
    pub(crate) fn name(&self, service: usize) -> &'a str {
        &self.outline.services[service].name
    }

    pub(crate) fn place(&self, service: &str) -> Option<usize> {
        self.places.get(service).copied()
    }

    pub(crate) fn service(&self, name: &str) -> Option<&'a ServiceSummary> {
        self.services.get(name).copied()
    }

    pub(crate) fn hop(&self, from: &str, to: &str) -> Option<&'a HopSummary> {
        self.hops.get(&(from, to)).copied()
    }

    /// What `service` suffered beyond passing on its callees' failures.
    pub(crate) fn own_fall(&self, service: &str) -> Option<Fall> {
        self.falls.own[self.place(service)?]
    }

    /// The first fall, if it was that of `service`.
    pub(crate) fn first_fall(&self, service: &str) -> Option<Fall> {
        (self.falls.first).filter(|fall| self.name(fall.service) == service)
    }
}
