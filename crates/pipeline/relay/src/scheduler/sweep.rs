//! One pass over a range of ids. It may jump ahead, but comes back for what it jumped over.
//!
//! Its end is fixed when it starts. So it ends however fast new rows come, and the next sweep finds
//! any row that committed late or was busy.

use std::ops::RangeInclusive;

const MAX_RANGES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sweep {
    /// What is left. The last is the one under way.
    ranges: Vec<RangeInclusive<i64>>,
}

impl Sweep {
    pub fn over(ids: RangeInclusive<i64>) -> Self {
        Self { ranges: vec![ids] }
    }

    /// Takes these ids, which are above all others, before it goes on.
    pub fn first(&mut self, ids: RangeInclusive<i64>) {
        self.ranges.push(ids);
    }

    /// Leaves what `first` added to the next sweep.
    pub fn leave_from(&mut self, first_id: i64) {
        self.ranges.retain(|range| *range.start() < first_id);
    }

    /// Absent once the sweep is over.
    pub fn range(&self) -> Option<RangeInclusive<i64>> {
        self.ranges.last().cloned()
    }

    pub fn is_over(&self) -> bool {
        self.ranges.is_empty()
    }

    /// With no id to go on from, the range under way is done.
    pub fn advance(&mut self, next_id: Option<i64>) {
        if let Some(range) = self.ranges.pop()
            && let Some(next_id) = next_id
            && next_id <= *range.end()
        {
            self.ranges.push(next_id..=*range.end());
        }
    }

    /// Goes on from a point of the range under way that `random` picks.
    pub fn jump(&mut self, random: u32) {
        let Some(range) = self.range() else { return };
        let span = range.end() - range.start();
        if span > 0 && self.ranges.len() < MAX_RANGES {
            let landing = range.start() + 1 + i64::from(random) % span;
            self.ranges.pop();
            self.ranges.push(*range.start()..=landing - 1);
            self.ranges.push(landing..=*range.end());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn however_it_jumps_it_visits_each_id_once() {
        for seed in 0..200 {
            let mut sweep = Sweep::over(1..=300);
            let mut visited = Vec::new();
            while let Some(range) = sweep.range() {
                let id = *range.start();
                visited.push(id);
                sweep.advance(Some(id + 1));
                sweep.jump(seed * u32::try_from(id).unwrap());
            }
            assert!(!visited.is_sorted());
            visited.sort_unstable();
            assert!(visited.into_iter().eq(1..=300));
        }
    }
}
