//! How many replicas each ReplicaSet gets, by the real controller's arithmetic.

use std::cmp::Reverse;

pub struct Sizes {
    pub desired: i64,
    pub max_surge: i64,
    pub max_unavailable: i64,
    pub paused: bool,
    /// Oldest first.
    pub sets: Vec<Set>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Set {
    pub is_new: bool,
    pub replicas: i64,
    /// None of a set with a huge `minReadySeconds` is, however healthy its pods are.
    pub available: i64,
    /// The Deployment's replicas when the set was last sized, without and with the surge.
    pub sized_for: (i64, i64),
}

impl Set {
    fn unavailable(self) -> i64 {
        (self.replicas - self.available).max(0)
    }
}

impl Sizes {
    /// A change of the replica count is shared out before the rollout goes on.
    pub fn only_scales(&self) -> bool {
        self.paused || self.sets.iter().any(|set| set.replicas > 0 && set.sized_for.0 != self.desired)
    }

    /// One sync of the controller. Says whether it changed anything.
    pub fn sync(&mut self) -> bool {
        let before = self.sets.clone();
        if self.only_scales() {
            self.scale();
        } else if let Some(new) = self.sets.iter().position(|set| set.is_new) {
            self.roll(new);
        }
        self.sets != before
    }

    fn resize(&mut self, index: usize, replicas: i64) {
        let set = &mut self.sets[index];
        set.replicas = replicas.max(0);
        set.available = set.available.min(set.replicas);
        set.sized_for = (self.desired, self.desired + self.max_surge);
    }

    fn total(&self) -> i64 {
        self.sets.iter().map(|set| set.replicas).sum()
    }

    fn roll(&mut self, new: usize) {
        let room = (self.desired + self.max_surge - self.total()).max(0);
        let grown = (self.sets[new].replicas + room).min(self.desired);
        if grown != self.sets[new].replicas {
            return self.resize(new, grown);
        }
        let min_available = self.desired - self.max_unavailable;
        let spare = self.total() - min_available - self.sets[new].unavailable();
        if spare > 0 {
            self.shrink_old(spare, Set::unavailable);
            let available: i64 = self.sets.iter().map(|set| set.available).sum();
            self.shrink_old(available - min_available, |set| set.replicas);
        }
    }

    fn shrink_old(&mut self, mut spare: i64, removable: fn(Set) -> i64) {
        for index in 0..self.sets.len() {
            let set = self.sets[index];
            let removed = removable(set).min(spare);
            if !set.is_new && removed > 0 {
                self.resize(index, set.replicas - removed);
                spare -= removed;
            }
        }
    }

    fn scale(&mut self) {
        let active: Vec<_> = (0..self.sets.len()).filter(|&index| self.sets[index].replicas > 0).collect();
        let new = self.sets.iter().position(|set| set.is_new);
        if active.len() <= 1 {
            let only = active.first().copied().or(new).or(self.sets.len().checked_sub(1));
            return only.into_iter().for_each(|index| self.resize(index, self.desired));
        }
        let is_saturated = |set: Set| [set.replicas, set.available, set.sized_for.0] == [self.desired; 3];
        if new.is_some_and(|new| is_saturated(self.sets[new])) {
            return self.shrink_old(self.total(), |set| set.replicas);
        }
        self.scale_proportionally(active);
    }

    /// The largest set goes first, and takes what rounding leaves over.
    fn scale_proportionally(&mut self, mut active: Vec<usize>) {
        let allowed = if self.desired > 0 { self.desired + self.max_surge } else { 0 };
        let to_add = allowed - self.total();
        if to_add > 0 {
            active.reverse();
        }
        active.sort_by_key(|&index| Reverse(self.sets[index].replicas));
        let mut left = to_add;
        for &index in &active {
            let set = self.sets[index];
            let share = (set.replicas * allowed) as f64 / set.sized_for.1.max(1) as f64;
            let wanted = share.round() as i64 - set.replicas;
            let added = match left {
                0 => 0,
                _ if to_add > 0 => wanted.min(left),
                _ => wanted.max(left),
            };
            self.resize(index, set.replicas + added);
            left -= added;
        }
        self.resize(active[0], self.sets[active[0]].replicas + left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `sets` holds each one's replicas, its available ones, and the surge that it was last sized with.
    /// The last is the new one.
    fn settled(before: i64, desired: i64, max_surge: i64, sets: &[(i64, i64, i64)]) -> Vec<i64> {
        let set = |&(replicas, available, surge)| Set {
            is_new: false,
            replicas,
            available,
            sized_for: (before, before + surge),
        };
        let mut sets: Vec<_> = sets.iter().map(set).collect();
        sets.last_mut().unwrap().is_new = true;
        let mut sizes = Sizes { desired, max_surge, max_unavailable: 0, paused: false, sets };
        while sizes.sync() {}
        sizes.sets.iter().map(|set| set.replicas).collect()
    }

    #[test]
    fn unavailable_replicas_go_first_from_the_oldest_set_that_has_any() {
        assert_eq!(settled(4, 4, 1, &[(2, 2, 0), (2, 0, 0), (1, 0, 1), (0, 0, 1)]), [2, 1, 1, 1]);
    }

    #[test]
    fn scaling_is_shared_out_as_a_real_controller_did() {
        assert_eq!(settled(12, 18, 2, &[(8, 8, 0), (6, 0, 2)]), [13, 7]);
    }
}
