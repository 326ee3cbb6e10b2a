//! The services of a run, and which of them has something to do next.

use stormbreak_scenario::{Backend, CallKey, NEVER, Nanos, Topology};

use super::calls::Handle;

/// A request, as a service's queue holds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub(super) caller: Handle,
    pub(super) hop: u32,
    pub(super) key: CallKey,
}

#[derive(Debug)]
pub(super) struct Services {
    backends: Vec<Backend<Job>>,
    /// A tournament tree of each backend's next end and its place. Node `n` is the earlier of nodes
    /// `2n` and `2n + 1`, and the leaves are the second half, so one service costs one store.
    tree: Vec<(Nanos, u32)>,
}

impl Services {
    pub(super) fn new(topology: &Topology, seed: u64) -> Self {
        let each = topology.services.iter().enumerate();
        let mut services = Self {
            backends: (each.map(|(index, it)| Backend::of(it, index, seed))).collect(),
            tree: vec![(NEVER, 0); 2 * topology.services.len().next_power_of_two()],
        };
        (0..topology.services.len()).for_each(|index| services.change(index, |_| {}));
        services
    }

    /// When the next work ends, and where.
    #[inline]
    pub(super) fn next_end(&self) -> (Nanos, usize) {
        let (at, index) = self.tree[1];
        (at, index as usize)
    }

    #[inline]
    pub(super) fn all(&self) -> &[Backend<Job>] {
        &self.backends
    }

    /// How long an answer that `index` gives at `now` is on its way.
    #[inline]
    pub(super) fn delay(&mut self, index: usize, now: Nanos) -> Nanos {
        self.backends[index].delay(now)
    }

    #[inline(always)]
    pub(super) fn change<T>(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Backend<Job>) -> T,
    ) -> T {
        let backend = &mut self.backends[index];
        let result = change(backend);
        let mut node = self.tree.len() / 2 + index;
        let mut earliest = (backend.next_end().unwrap_or(NEVER), index as u32);
        while std::mem::replace(&mut self.tree[node], earliest) != earliest && node > 1 {
            earliest = earliest.min(self.tree[node ^ 1]);
            node /= 2;
        }
        result
    }
}
