//! The part of a graph that is worth showing: the services that fared worst in any mode, and the
//! way to them from the clients. A small graph is shown whole.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::lane::{Lane, worst_service};

/// Services that get their whole path from a client, as far as there is room.
const MOST_PATHS: usize = 3;
/// Services at one distance from the clients. More would not fit across a picture.
const MOST_ABREAST: usize = 8;
/// Likewise where most are left out anyway, so that modes still fit side by side.
const FEW_ABREAST: usize = 3;
/// Services in a row, one calling the next.
const MOST_DEEP: usize = 8;
const MOST_CLIENTS: usize = 5;
const MOST_LINKS: usize = 20;

/// A hop, or a path of hops, between two of [`Focus::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Link {
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// The services on the way that are not shown.
    pub(crate) skipped: usize,
}

pub(crate) struct Focus<'a> {
    /// The clients, then the services, each before those that it calls.
    pub(crate) names: Vec<&'a str>,
    pub(crate) clients: usize,
    pub(crate) links: Vec<Link>,
    /// The clients, services and hops of the whole graph.
    pub(crate) totals: [usize; 3],
}

/// The clients, services and hops of all the modes together.
#[derive(Default)]
struct Union<'a> {
    /// Each with whether it is a client.
    nodes: Vec<(&'a str, bool)>,
    /// The ends of each hop, and its highest amplification.
    hops: BTreeMap<(usize, usize), f64>,
    /// For each node, its caller on a shortest path from a client, and that path's length.
    paths: Vec<(Option<usize>, usize)>,
}

impl<'a> Focus<'a> {
    /// The services that the picture of the graph and the tables hold.
    pub(crate) const MOST_SERVICES: usize = 12;

    /// Keeps at most `most` services.
    pub(crate) fn new(lanes: &[Lane<'a>], most: usize) -> Self {
        let union = Union::new(lanes);
        let services = union.choose(&union.ranked(lanes), most);
        let services = union.callers_first(&services);
        let clients = union.clients_of(&services);
        let shown: Vec<usize> = clients.iter().chain(&services).copied().collect();
        let all_clients = union.nodes.iter().filter(|node| node.1).count();
        Self {
            names: shown.iter().map(|&node| union.nodes[node].0).collect(),
            clients: clients.len(),
            links: union.links(&shown),
            totals: [
                all_clients,
                union.nodes.len() - all_clients,
                union.hops.len(),
            ],
        }
    }

    pub(crate) fn services(&self) -> &[&'a str] {
        &self.names[self.clients..]
    }

    /// The ends of the hops that are shown.
    pub(crate) fn hops(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let direct = self.links.iter().filter(|link| link.skipped == 0);
        direct.map(|link| (self.names[link.from], self.names[link.to]))
    }
}

impl<'a> Union<'a> {
    fn new(lanes: &[Lane<'a>]) -> Self {
        let (mut union, mut places) = (Self::default(), HashMap::new());
        let mut place = |node| {
            *places.entry(node).or_insert_with(|| {
                union.nodes.push(node);
                union.nodes.len() - 1
            })
        };
        for lane in lanes {
            let services = lane.outline.services.iter();
            let services: Vec<usize> = services.map(|it| place((&*it.name, false))).collect();
            for hop in &lane.outline.hops {
                let from =
                    (hop.caller).map_or_else(|| place((&*hop.from, true)), |it| services[it]);
                let figures = lane.hop(&hop.from, lane.name(hop.to));
                let most = union.hops.entry((from, services[hop.to])).or_default();
                *most = most.max(figures.and_then(|it| it.amplification).unwrap_or(0.0));
            }
        }
        union.paths = vec![(None, 0); union.nodes.len()];
        let mut reached: Vec<usize> = (0..union.nodes.len())
            .filter(|&it| union.nodes[it].1)
            .collect();
        let mut next = 0;
        while let Some(&node) = reached.get(next) {
            for (&(_, callee), _) in union.hops.range((node, 0)..(node + 1, 0)) {
                if union.paths[callee].0.is_none() {
                    union.paths[callee] = (Some(node), union.paths[node].1 + 1);
                    reached.push(callee);
                }
            }
            next += 1;
        }
        union
    }

    /// The callers of `node` on its path, the nearest first and a client last.
    fn above(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.paths[node].0, |&caller| self.paths[caller].0)
    }

    /// The services: those that fell first, had a mode's most load or fell later, then by load.
    fn ranked(&self, lanes: &[Lane]) -> Vec<usize> {
        let worst: Vec<&str> = (lanes.iter().filter_map(|lane| worst_service(lane.mode)))
            .filter(|worst| worst.1 > 1.0)
            .map(|worst| worst.0)
            .collect();
        let mut services: Vec<usize> = (0..self.nodes.len())
            .filter(|&it| !self.nodes[it].1)
            .collect();
        services.sort_by_cached_key(|&service| {
            let name = self.nodes[service].0;
            let loads = lanes
                .iter()
                .filter_map(|lane| lane.service(name)?.amplification);
            std::cmp::Reverse((
                lanes
                    .iter()
                    .filter_map(|lane| lane.first_fall(name))
                    .count(),
                worst.contains(&name),
                lanes.iter().any(|lane| lane.own_fall(name).is_some()),
                (loads.fold(0.0, f64::max) * 100.0) as u64,
            ))
        });
        services
    }

    fn choose(&self, ranked: &[usize], most: usize) -> BTreeSet<usize> {
        let leaders = &ranked[..ranked.len().min(MOST_PATHS)];
        let paths: Vec<Vec<usize>> = (leaders.iter())
            .map(|&leader| self.above(leader).filter(|&it| !self.nodes[it].1).collect())
            .collect();
        // Of a path too long to show, its entry and the leader's nearest callers say the most.
        let entries = paths.iter().filter_map(|path| path.last());
        let nearest =
            (0..most).flat_map(|step| paths.iter().filter_map(move |path| path.get(step)));
        let most_abreast = if ranked.len() > 2 * most {
            FEW_ABREAST
        } else {
            MOST_ABREAST
        };
        let mut chosen = BTreeSet::new();
        let mut abreast: BTreeMap<usize, usize> = BTreeMap::new();
        for &service in leaders.iter().chain(entries).chain(nearest).chain(ranked) {
            let depth = self.paths[service].1;
            let has_room =
                (abreast.get(&depth)).map_or(abreast.len() < MOST_DEEP, |&it| it < most_abreast);
            if chosen.len() < most && has_room && chosen.insert(service) {
                *abreast.entry(depth).or_default() += 1;
            }
        }
        chosen
    }

    /// `services`, each before those that it calls. A cycle is cut nearest to the clients.
    fn callers_first(&self, services: &BTreeSet<usize>) -> Vec<usize> {
        let mut left: Vec<usize> = services.iter().copied().collect();
        left.sort_by_key(|&service| self.paths[service].1);
        let mut order = Vec::new();
        while !left.is_empty() {
            let calls = |from: usize, to| {
                self.hops.contains_key(&(from, to)) || self.above(to).any(|it| it == from)
            };
            let is_free = |&to: &usize| !left.iter().any(|&from| from != to && calls(from, to));
            order.push(left.remove(left.iter().position(is_free).unwrap_or(0)));
        }
        order
    }

    /// The clients at the head of the paths to `services`, then others that call them.
    fn clients_of(&self, services: &[usize]) -> Vec<usize> {
        let heads = services.iter().filter_map(|&it| self.above(it).last());
        let others = (self.hops.keys())
            .filter(|(from, to)| self.nodes[*from].1 && services.contains(to))
            .map(|&(from, _)| from);
        let mut clients = BTreeSet::new();
        for client in heads.chain(others) {
            if clients.len() < MOST_CLIENTS {
                clients.insert(client);
            }
        }
        clients.into_iter().collect()
    }

    /// The link that leads to each of `shown`, then the hops among them that retried most.
    fn links(&self, shown: &[usize]) -> Vec<Link> {
        let place = |node: usize| shown.iter().position(|&it| it == node);
        let mut direct: Vec<(Link, f64)> = (self.hops.iter())
            .filter_map(|(&(from, to), &amplification)| {
                let (from, to, skipped) = (place(from)?, place(to)?, 0);
                (from != to).then_some((Link { from, to, skipped }, amplification))
            })
            .collect();
        direct.sort_by(|a, b| b.1.total_cmp(&a.1));
        let leading = shown.iter().enumerate().filter_map(|(to, &node)| {
            let hop = direct.iter().map(|it| it.0).find(|link| link.to == to);
            hop.or_else(|| {
                let mut callers = self.above(node).enumerate();
                callers.find_map(|(skipped, it)| place(it).map(|from| Link { from, to, skipped }))
            })
        });
        let of_clients = direct
            .iter()
            .map(|it| it.0)
            .filter(|link| self.nodes[shown[link.from]].1);
        let mut links = BTreeSet::new();
        for link in leading
            .chain(of_clients)
            .chain(direct.iter().map(|it| it.0))
        {
            if links.len() < MOST_LINKS {
                links.insert(link);
            }
        }
        links.into_iter().collect()
    }
}
