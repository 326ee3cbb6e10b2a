//! Tells a broken endpoint from a broken host.

/// Endpoints remembered. With this many failing at once, the fault is taken to be the host's.
const REMEMBERED: usize = 16;
/// Failures in a row that single an endpoint out.
const RUN: u32 = 8;
/// With a run twice that long, this many successes elsewhere during it show that the host is well.
const ALIBIS: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
struct Suspect {
    endpoint: u64,
    failures: u32,
    /// The failures that had a success elsewhere before them.
    lone_failures: u32,
    /// Whether it has failed since anything last worked.
    current: bool,
}

impl Suspect {
    fn is_broken(&self) -> bool {
        self.failures >= 2 * RUN && self.lone_failures >= ALIBIS
    }
}

/// The endpoints whose last attempt failed, oldest failure first.
#[derive(Debug, Default)]
pub(super) struct Endpoints {
    suspects: [Suspect; REMEMBERED],
    len: usize,
}

impl Endpoints {
    #[inline]
    fn suspects(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects[..self.len].iter()
    }

    #[inline]
    fn position(&self, endpoint: u64) -> Option<usize> {
        self.suspects()
            .position(|suspect| suspect.endpoint == endpoint)
    }

    fn remove(&mut self, index: usize) -> Suspect {
        self.suspects[index..self.len].rotate_left(1);
        self.len -= 1;
        self.suspects[self.len]
    }

    #[inline]
    pub(super) fn worked(&mut self, endpoint: u64) {
        if let Some(index) = self.position(endpoint) {
            self.remove(index);
        }
        for suspect in &mut self.suspects[..self.len] {
            suspect.current = false;
        }
    }

    /// Returns whether this is the failure that shows `endpoint` to be broken.
    pub(super) fn failed(&mut self, endpoint: u64) -> bool {
        let new = Suspect {
            endpoint,
            current: true,
            ..Suspect::default()
        };
        let before = self
            .position(endpoint)
            .map_or(new, |index| self.remove(index));
        if self.len == REMEMBERED {
            self.remove(0);
        }
        let after = Suspect {
            failures: before.failures.saturating_add(1),
            lone_failures: before
                .lone_failures
                .saturating_add(u32::from(!before.current)),
            ..new
        };
        self.suspects[self.len] = after;
        self.len += 1;
        after.is_broken() && !before.is_broken()
    }

    /// Whether `endpoint` keeps failing while others work, so that it says nothing of the host.
    #[inline]
    pub(super) fn is_broken(&self, endpoint: u64) -> bool {
        self.position(endpoint)
            .is_some_and(|index| self.suspects[index].is_broken())
    }

    /// Whether the present trouble may well belong to other endpoints alone.
    pub(super) fn is_bystander(&self, endpoint: u64) -> bool {
        let current = || {
            self.suspects()
                .filter(|suspect| suspect.current && !suspect.is_broken())
        };
        current().any(|suspect| suspect.failures >= RUN)
            && current().count() < REMEMBERED
            && current().all(|suspect| suspect.endpoint != endpoint)
    }
}
