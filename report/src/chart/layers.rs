//! Lays a directed graph out in rows, after Sugiyama.
//!
//! Nodes stand in the even rows. An arrow has a slot of its own in every row that it crosses, the
//! first of which holds its label, so no arrow runs through a node and no two labels overlap.

/// The room that each kind of slot would like, in pixels.
const NODE: f64 = 140.0;
const LABEL: f64 = 84.0;
const PASSAGE: f64 = 26.0;
/// How far slots may grow where there is room to spare.
const MOST_STRETCH: f64 = 1.35;
const SWEEPS: usize = 9;

/// A place in a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) row: usize,
    /// Of its middle.
    pub(super) x: f64,
    pub(super) width: f64,
}

pub(super) struct Layers {
    /// Those of the nodes come first, in their order.
    pub(super) slots: Vec<Slot>,
    /// For each arrow its slots from top to bottom, the nodes at its ends included.
    pub(super) routes: Vec<Vec<usize>>,
    rows: Vec<Vec<usize>>,
}

impl Layers {
    /// Nodes go below those with a lower number that they are joined to, whichever way the arrow points.
    pub(super) fn new(nodes: usize, arrows: &[(usize, usize)]) -> Self {
        let slot = |row, width| Slot { row, x: 0.0, width };
        let downward: Vec<_> = arrows.iter().map(|&(a, b)| (a.min(b), a.max(b))).collect();
        let mut slots = vec![slot(0, NODE); nodes];
        for node in 0..nodes {
            let above = downward.iter().filter(|arrow| arrow.1 == node);
            slots[node].row = above.map(|arrow| slots[arrow.0].row + 2).max().unwrap_or(0);
        }
        let route = |&(top, bottom): &(usize, usize)| {
            let (first, rows) = (slots.len(), slots[top].row + 1..slots[bottom].row);
            let width = |row| if row == rows.start { LABEL } else { PASSAGE };
            slots.extend(rows.clone().map(|row| slot(row, width(row))));
            [top]
                .into_iter()
                .chain(first..slots.len())
                .chain([bottom])
                .collect()
        };
        let routes = downward.iter().map(route).collect();
        let mut rows = vec![Vec::new(); slots.iter().map(|it| it.row + 1).max().unwrap_or(0)];
        (slots.iter().enumerate()).for_each(|(index, slot)| rows[slot.row].push(index));
        Self {
            slots,
            routes,
            rows,
        }
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The room that the fullest row would like.
    pub(super) fn natural_width(&self) -> f64 {
        (self.rows.iter().map(|row| self.width_of(row))).fold(0.0, f64::max)
    }

    /// Sets each slot as near to its neighbours as `width` allows.
    pub(super) fn fit(&mut self, width: f64) {
        let stretch = (width / self.natural_width()).clamp(1.0, MOST_STRETCH);
        for row in 0..self.rows.len() {
            let scale = stretch.min(width / self.width_of(&self.rows[row]));
            for &slot in &self.rows[row] {
                self.slots[slot].width *= scale;
                self.slots[slot].x = width / 2.0;
            }
            self.settle(row, width);
        }
        for sweep in 0..SWEEPS {
            for step in 0..self.rows.len() {
                let downward = sweep % 2 == 0;
                let row = if downward {
                    step
                } else {
                    self.rows.len() - 1 - step
                };
                self.pull(row, downward);
                self.settle(row, width);
            }
        }
        // A label belongs half way between the ends of its stretch of the arrow.
        for row in (1..self.rows.len()).step_by(2) {
            for stretch in self.routes.iter().flat_map(|route| route.windows(3)) {
                if self.slots[stretch[1]].row == row {
                    let (above, below) = (self.slots[stretch[0]].x, self.slots[stretch[2]].x);
                    self.slots[stretch[1]].x = 0.3 * above + 0.7 * below;
                }
            }
            self.settle(row, width);
        }
    }

    /// Moves each slot of `row` to the mean of its neighbours in the row above, or in the one below.
    fn pull(&mut self, row: usize, from_above: bool) {
        for &slot in &self.rows[row] {
            let (own, other) = if from_above { (1, 0) } else { (0, 1) };
            let neighbours: Vec<f64> = (self.routes.iter().flat_map(|route| route.windows(2)))
                .filter(|pair| pair[own] == slot)
                .map(|pair| self.slots[pair[other]].x)
                .collect();
            if !neighbours.is_empty() {
                self.slots[slot].x = neighbours.iter().sum::<f64>() / neighbours.len() as f64;
            }
        }
    }

    /// Parts slots that overlap, moving them as little as can be: the pool-adjacent-violators method.
    fn settle(&mut self, row: usize, width: f64) {
        let spare = (width - self.width_of(&self.rows[row])).max(0.0);
        let (row, slots) = (&mut self.rows[row], &mut self.slots);
        row.sort_by(|&a, &b| slots[a].x.total_cmp(&slots[b].x));
        // Each pool is the summed shift that its slots want from being packed left, and their count.
        let (mut pools, mut packed) = (Vec::<(f64, usize)>::new(), 0.0);
        let shift = |pool: &(f64, usize)| pool.0 / pool.1 as f64;
        for &slot in row.iter() {
            let middle = packed + slots[slot].width / 2.0;
            let mut pool = (slots[slot].x - middle, 1);
            while let Some(left) = pools.pop_if(|left| shift(left) > shift(&pool)) {
                pool = (pool.0 + left.0, pool.1 + left.1);
            }
            pools.push(pool);
            (slots[slot].x, packed) = (middle, packed + slots[slot].width);
        }
        let shifts = pools
            .iter()
            .flat_map(|pool| std::iter::repeat_n(shift(pool), pool.1));
        (row.iter().zip(shifts))
            .for_each(|(&slot, shift)| slots[slot].x += shift.clamp(0.0, spare));
    }

    fn width_of(&self, row: &[usize]) -> f64 {
        row.iter().map(|&slot| self.slots[slot].width).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_overlaps_or_leaves_the_room_even_with_every_arrow() {
        let every = (0..6).flat_map(|from| (0..from).map(move |to| (from, to)));
        let arrows: Vec<_> = every.chain([(0, 6), (0, 7), (7, 0)]).collect();
        let mut layers = Layers::new(9, &arrows);
        layers.fit(400.0);
        for row in &layers.rows {
            let mut edge = -1e-6;
            for slot in row.iter().map(|&slot| layers.slots[slot]) {
                assert!(slot.x - slot.width / 2.0 >= edge, "{slot:?}");
                edge = slot.x + slot.width / 2.0 - 1e-6;
            }
            assert!(edge <= 400.0);
        }
        let steps = layers.routes.iter().flat_map(|route| route.windows(2));
        assert!(
            steps
                .into_iter()
                .all(|it| layers.slots[it[0]].row + 1 == layers.slots[it[1]].row)
        );
    }
}
