//! Room on a node, or a pod's claim on it.

use super::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub milli_cpu: i64,
    pub memory_bytes: i64,
    pub pods: i64,
    /// Ephemeral storage, huge pages and extended resources such as GPUs.
    pub others: Vec<(Name, i64)>,
}

impl Resources {
    fn other(&self, name: &str) -> i64 {
        self.others.iter().find(|(known, _)| known == name).map_or(0, |(_, amount)| *amount)
    }

    /// Replaces each amount with `by` of it and `other`'s.
    pub fn combine(&mut self, other: &Self, by: fn(i64, i64) -> i64) {
        self.milli_cpu = by(self.milli_cpu, other.milli_cpu);
        self.memory_bytes = by(self.memory_bytes, other.memory_bytes);
        self.pods = by(self.pods, other.pods);
        for (name, amount) in &other.others {
            match self.others.iter_mut().find(|(known, _)| known == name) {
                Some((_, own)) => *own = by(*own, *amount),
                None => self.others.push((name.clone(), by(0, *amount))),
            }
        }
    }

    /// The first resource of which `wanted` asks for more than there is. Asking for none always fits.
    pub fn lacks<'w>(&self, wanted: &'w Self) -> Option<&'w str> {
        let usual = [
            ("pods", wanted.pods, self.pods),
            ("cpu", wanted.milli_cpu, self.milli_cpu),
            ("memory", wanted.memory_bytes, self.memory_bytes),
        ];
        let others = wanted.others.iter().map(|(name, amount)| (name.as_str(), *amount, self.other(name)));
        usual
            .into_iter()
            .chain(others)
            .find(|(_, wanted, free)| *wanted > (*free).max(0))
            .map(|(name, ..)| name)
    }
}
