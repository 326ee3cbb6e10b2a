//! Gives each route a lane, from a bounded number.
//!
//! A path with a name in it, such as `/users/ada/avatar`, may never come again, and a lane of its
//! own would learn nothing. So a call goes to the narrowest group of paths that has been seen
//! before, of the four that its endpoint names, or else to the lane of all such paths.

use std::ops::{Index, IndexMut};

use super::lane::Lane;
use crate::time::Time;

/// More than a caller uses of most APIs at one time. Further routes share lanes.
const MOST_LANES: usize = 128;
/// Once half of the lanes are in use, no more go to paths that already have this many siblings with
/// one. So names that recur leave room for routes.
const MOST_SIBLINGS: usize = 16;
/// Groups of each width remembered that were seen only once. Each overwrites another at random.
const SEEN_ONCE: u32 = 64;

/// An endpoint is this many hashes side by side, the narrowest group's in the lowest bits.
pub(crate) const GROUPS: u32 = 4;
pub(crate) const GROUP_BITS: u32 = u64::BITS / GROUPS;

/// A group of paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RouteKey(u32);

impl RouteKey {
    const COMMON: Self = Self(0);
    /// Paths that are like none seen before.
    const UNKNOWN: Self = Self(1);

    fn groups(endpoint: u64) -> impl Iterator<Item = Self> {
        let hash = move |level| (endpoint >> (level * GROUP_BITS)) as u32 % (1 << GROUP_BITS);
        (0..GROUPS).map(move |level| Self((level + 1) << GROUP_BITS | hash(level)))
    }

    /// Names the lane of this route's calls that the server has throttled.
    fn throttled(self) -> Self {
        Self(self.0 | 1 << 31)
    }
}

/// A lane's place. It is good while the call has a slot in the lane or waits for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LaneId(u8);

impl LaneId {
    pub(super) const COMMON: Self = Self(0);
}

#[derive(Debug, Default)]
pub(super) struct Routes {
    /// Apart from `lanes`, so that a search touches little memory.
    keys: Vec<RouteKey>,
    lanes: Vec<Lane>,
    /// The endpoint of the call for which each lane was made.
    founders: Vec<u64>,
    seen_once: Vec<RouteKey>,
}

impl Routes {
    /// Makes the common lane, which a policy with no gate never needs.
    pub(super) fn prepare(&mut self) {
        if self.lanes.is_empty() {
            self.keys.push(RouteKey::COMMON);
            self.lanes.push(Lane::default());
            self.founders.push(0);
        }
    }

    /// The route of a new call. Calls that name no endpoint have 0.
    pub(super) fn route_of(&mut self, endpoint: u64, now: Time) -> RouteKey {
        if endpoint == 0 {
            return RouteKey::COMMON;
        }
        let has_lane = |key: &RouteKey| {
            self.find(*key).is_some()
                || (self.recurs(*key)
                    && !self.is_crowded(*key, endpoint, now)
                    && self.add(*key, endpoint, now).is_some())
        };
        let narrowest = RouteKey::groups(endpoint).find(has_lane);
        narrowest.unwrap_or(RouteKey::UNKNOWN)
    }

    /// The lane for the next attempt of a call on `route`.
    pub(super) fn lane_for(&mut self, route: RouteKey, throttled: bool, now: Time) -> LaneId {
        let apart = throttled.then(|| route.throttled());
        let found = (apart.into_iter().chain([route]))
            .find_map(|key| self.find(key).or_else(|| self.add(key, 0, now)));
        found.unwrap_or(LaneId::COMMON)
    }

    pub(super) fn find(&self, key: RouteKey) -> Option<LaneId> {
        let place = self.keys.iter().position(|known| *known == key)?;
        Some(LaneId(place as u8))
    }

    pub(super) fn is_for_throttled(&self, lane: LaneId) -> bool {
        let key = self.keys[usize::from(lane.0)];
        key == key.throttled()
    }

    fn recurs(&mut self, key: RouteKey) -> bool {
        (self.seen_once).resize((GROUPS * SEEN_ONCE) as usize, RouteKey::COMMON);
        let level = (key.0 >> GROUP_BITS) - 1;
        let place = level * SEEN_ONCE + key.0 % SEEN_ONCE;
        std::mem::replace(&mut self.seen_once[place as usize], key) == key
    }

    /// Whether one of the next two groups that are wider than `key` has its share of lanes.
    fn is_crowded(&self, key: RouteKey, endpoint: u64, now: Time) -> bool {
        let in_use = || (self.founders.iter().zip(&self.lanes)).filter(|it| !it.1.is_unused(now));
        let wider = RouteKey::groups(endpoint).skip_while(|it| *it != key);
        let has_its_share = |group: RouteKey| {
            let is_member = |founder: u64| RouteKey::groups(founder).any(|it| it == group);
            in_use().filter(|it| is_member(*it.0)).count() >= MOST_SIBLINGS
        };
        in_use().count() >= MOST_LANES / 2 && wider.skip(1).take(2).any(has_its_share)
    }

    /// Takes over only a lane that has fallen out of use: were routes to push each other out, none
    /// would stay long enough to learn anything.
    fn add(&mut self, key: RouteKey, founder: u64, now: Time) -> Option<LaneId> {
        let unused = (1..self.lanes.len()).find(|&place| self.lanes[place].is_unused(now));
        match unused.filter(|_| self.lanes.len() == MOST_LANES) {
            Some(place) => {
                (self.keys[place], self.founders[place]) = (key, founder);
                self.lanes[place] = Lane::default();
            }
            None if self.lanes.len() == MOST_LANES => return None,
            None => {
                self.keys.push(key);
                self.founders.push(founder);
                self.lanes.push(Lane::default());
            }
        }
        self.find(key)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.lanes.iter_mut()
    }
}

impl Index<LaneId> for Routes {
    type Output = Lane;

    fn index(&self, lane: LaneId) -> &Lane {
        &self.lanes[usize::from(lane.0)]
    }
}

impl IndexMut<LaneId> for Routes {
    fn index_mut(&mut self, lane: LaneId) -> &mut Lane {
        &mut self.lanes[usize::from(lane.0)]
    }
}
