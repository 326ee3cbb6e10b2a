//! Gives each route a lane, from a bounded number.
//!
//! A path with a name in it, such as `/users/ada/avatar`, may never come again, and a lane of its
//! own would learn nothing. So a call goes to the narrowest group of paths that has been seen
//! before: its own, those that end alike, those with the same parent, or else that of all such.

use std::ops::{Index, IndexMut};

use super::lane::Lane;
use crate::time::Time;

/// More than a caller uses of most APIs at one time. Further routes share lanes.
const MOST_LANES: usize = 64;
/// Groups of each width remembered that were seen only once. Each overwrites another at random.
const SEEN_ONCE: u32 = 64;

/// An endpoint is this many hashes side by side, the narrowest group's in the lowest bits.
pub(crate) const GROUPS: u32 = 3;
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
    seen_once: Vec<RouteKey>,
}

impl Routes {
    /// Makes the common lane, which a policy with no gate never needs.
    pub(super) fn prepare(&mut self) {
        if self.lanes.is_empty() {
            self.keys.push(RouteKey::COMMON);
            self.lanes.push(Lane::default());
        }
    }

    /// The route of a new call. Calls that name no endpoint have 0.
    pub(super) fn route_of(&mut self, endpoint: u64, now: Time) -> RouteKey {
        if endpoint == 0 {
            return RouteKey::COMMON;
        }
        let has_lane = |key: &RouteKey| {
            self.find(*key).is_some() || (self.recurs(*key) && self.add(*key, now).is_some())
        };
        let narrowest = RouteKey::groups(endpoint).find(has_lane);
        narrowest.unwrap_or(RouteKey::UNKNOWN)
    }

    /// The lane for the next attempt of a call on `route`.
    pub(super) fn lane_for(&mut self, route: RouteKey, throttled: bool, now: Time) -> LaneId {
        let apart = throttled.then(|| route.throttled());
        let found = (apart.into_iter().chain([route]))
            .find_map(|key| self.find(key).or_else(|| self.add(key, now)));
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

    /// Takes over only a lane that has fallen out of use: were routes to push each other out, none
    /// would stay long enough to learn anything.
    fn add(&mut self, key: RouteKey, now: Time) -> Option<LaneId> {
        let unused = (1..self.lanes.len()).find(|&place| self.lanes[place].is_unused(now));
        match unused.filter(|_| self.lanes.len() == MOST_LANES) {
            Some(place) => (self.keys[place], self.lanes[place]) = (key, Lane::default()),
            None if self.lanes.len() == MOST_LANES => return None,
            None => {
                self.keys.push(key);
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
