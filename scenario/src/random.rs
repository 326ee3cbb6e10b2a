//! Independent random streams from one seed.
//!
//! Each source of chance has its own stream, so a mode that retries more does not shift the
//! arrivals that it meets.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// The generator behind every stream. Unlike `SmallRng`, it is the same on every platform.
pub type Generator = Xoshiro256PlusPlus;

/// A source of chance in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// When a client's calls start.
    Arrivals = 1,
    /// Which instance of a client makes a call.
    Instances = 2,
    /// How long a service takes.
    Service = 3,
    /// Which requests a service fails.
    Failures = 4,
    /// The waits between a call's attempts.
    Jitter = 5,
    /// Which hops a client's call needs.
    Needs = 6,
    /// Which instance of a service takes a request, and the jitter of its hops.
    Hops = 7,
}

impl Stream {
    /// The seed of this stream's member `index`, such as one client's or one call's.
    #[inline]
    pub fn seed(self, seed: u64, index: u64) -> u64 {
        scramble(scramble(scramble(seed) ^ self as u64) ^ index)
    }

    /// A generator for this stream's member `index`.
    pub fn generator(self, seed: u64, index: u64) -> Generator {
        Generator::seed_from_u64(self.seed(seed, index))
    }
}

/// One step of SplitMix64, which sends neighbouring inputs far apart.
#[inline]
fn scramble(input: u64) -> u64 {
    let mut bits = input.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
