//! A row of equal bins that widen as needed, so that any span fits in bounded memory.

use stormbreak_scenario::SECOND;

pub(super) const MOST_BINS: u64 = 4096;

/// A bin that can take in its neighbour.
pub trait Absorb: Clone + Default {
    /// Adds `other`'s contents to this bin.
    fn absorb(&mut self, other: &Self);
}

/// Equal bins over nanoseconds, from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Bins<T> {
    width: u64,
    most: u64,
    bins: Vec<T>,
}

impl<T: Absorb> Bins<T> {
    pub(super) fn new(width: u64, most: u64) -> Self {
        Self {
            width,
            most,
            bins: Vec::new(),
        }
    }

    /// Each bin's width in nanoseconds.
    pub fn width(&self) -> u64 {
        self.width
    }

    /// The bins, up to the last that holds anything.
    pub fn as_slice(&self) -> &[T] {
        &self.bins
    }

    /// Where the last bin ends, in nanoseconds.
    pub fn span(&self) -> u64 {
        self.width.saturating_mul(self.bins.len() as u64)
    }

    /// The same contents in bins of `width`, rounded down to a whole number of the present bins.
    pub fn regrouped(&self, width: u64) -> Self {
        let group = (width / self.width).max(1);
        let merge = |bins: &[T]| {
            let mut merged = T::default();
            bins.iter().for_each(|bin| merged.absorb(bin));
            merged
        };
        let chunks = self.bins.chunks(group.min(MOST_BINS) as usize);
        Self {
            width: self.width * group,
            most: self.most,
            bins: chunks.map(merge).collect(),
        }
    }

    #[inline]
    pub(super) fn at(&mut self, position: u64) -> &mut T {
        let mut index = position / self.width;
        if index >= self.bins.len() as u64 {
            index = self.reach(position);
        }
        &mut self.bins[index as usize]
    }

    #[cold]
    fn reach(&mut self, position: u64) -> u64 {
        while position / self.width >= self.most {
            *self = self.regrouped(wider(self.width));
        }
        let index = position / self.width;
        if index >= self.bins.len() as u64 {
            self.bins.resize(index as usize + 1, T::default());
        }
        index
    }
}

/// The next round width that is a multiple of this one: 50 ms, 100 ms, 500 ms, ... 10 s, 30 s, 1 min.
fn wider(width: u64) -> u64 {
    match width {
        _ if width == 10 * SECOND => 30 * SECOND,
        _ if width < 10 * SECOND && 10u64.pow(width.ilog10()) == width => width * 5,
        _ => width * 2,
    }
}
