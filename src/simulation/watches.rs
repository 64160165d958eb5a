//! One process's view of the cluster. Each watch keeps its own order, and has its own delay.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::{
    api,
    cluster::{Change, Cluster},
    millis, pick,
};
use crate::{
    demo::embedded::{Json, LEASES, Object, Selector},
    model::{self, Freshness, Key, Reader, Store, Update, WatchKey, wire},
};

/// How long watches can be silent before the process notices.
pub const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(4);

struct Watch {
    source: WatchKey,
    selector: Selector,
    delay: SignedDuration,
    /// Its place in the cluster's log.
    next: usize,
}

impl Watch {
    fn covers(&self, object: &Object) -> bool {
        let WatchKey { resource, namespace, .. } = &self.source;
        (object.resource.group(), object.resource.plural) == (resource.group, resource.plural)
            && (namespace.is_empty() || object.namespace() == namespace)
            && self.selector.matches(object.labels())
    }

    /// The first change that it has yet to deliver.
    fn pending<'c>(&mut self, cluster: &'c Cluster) -> Option<&'c Change> {
        while let Some(change) = cluster.log.get(self.next) {
            if self.covers(&change.after) || change.before.as_ref().is_some_and(|before| self.covers(before))
            {
                return Some(change);
            }
            self.next += 1;
        }
        None
    }

    fn list(&mut self, cluster: &Cluster) -> Update {
        self.next = cluster.log.len();
        if api::served(self.source.resource.plural).is_none() || self.source.sampling.is_some() {
            return Update::Became(Freshness::Absent);
        }
        let all = api::served(self.source.resource.plural).into_iter().flat_map(|it| cluster.world().all(it));
        let decoded = |object: &Object| {
            let version: usize = object["metadata"]["resourceVersion"].text().parse().unwrap();
            self.decode(&cluster.log[version - 1])
        };
        Update::Listed(all.filter(|object| self.covers(object)).map(decoded).collect())
    }

    fn decode(&self, change: &Change) -> model::Object {
        let decode = || wire::decode(&self.source.resource, &serde_json::to_vec(&*change.after).unwrap());
        change.decoded.get_or_init(|| decode().unwrap()).clone()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Connection {
    Live,
    /// Nothing arrives, and the process has yet to notice.
    Silent,
    Stale,
}

pub struct Watches {
    store: Store,
    watches: Vec<Watch>,
    connection: Connection,
    delays: &'static [i64],
    rng: Rng,
}

impl Watches {
    pub fn new(rng: Rng, are_late: bool) -> Self {
        let delays: &[i64] = if are_late { &[0, 0, 200, 700, 2000] } else { &[0] };
        Self { store: Store::default(), watches: Vec::new(), connection: Connection::Live, delays, rng }
    }

    /// Runs `read`, and starts the watches that it asked for. The flag says whether any were new.
    pub fn read<T>(&mut self, cluster: &Cluster, read: impl FnOnce(&Reader) -> T) -> (T, bool) {
        let reader = Reader::new(&self.store, cluster.now());
        let value = read(&reader);
        let mut asked = reader.sources();
        asked.retain(|source| self.watches.iter().all(|watch| watch.source != *source));
        let has_new = !asked.is_empty();
        for source in asked {
            let delay = millis(pick(&mut self.rng, self.delays));
            let mut watch = Watch { selector: Selector::parse(&source.labels), source, delay, next: 0 };
            let list = watch.list(cluster);
            self.store.apply(&watch.source, list);
            self.watches.push(watch);
        }
        (value, has_new)
    }

    /// Says whether anything arrived.
    pub fn deliver(&mut self, cluster: &Cluster) -> bool {
        let mut has_news = false;
        for watch in self.watches.iter_mut().filter(|_| self.connection == Connection::Live) {
            while let Some(change) = watch.pending(cluster).filter(|it| it.at + watch.delay <= cluster.now())
            {
                let update = if change.deleted || !watch.covers(&change.after) {
                    Update::Removed(Key::new(change.after.namespace(), change.after.name()))
                } else {
                    Update::Put(watch.decode(change))
                };
                self.store.apply(&watch.source, update);
                watch.next += 1;
                // A renewal comes every few seconds, and is nothing to act on.
                has_news |= change.after.resource != LEASES || change.deleted;
            }
        }
        has_news
    }

    pub fn next_due(&mut self, cluster: &Cluster) -> Option<Timestamp> {
        let live = self.watches.iter_mut().filter(|_| self.connection == Connection::Live);
        live.filter_map(|watch| Some(watch.pending(cluster)?.at + watch.delay)).min()
    }

    /// Every change from before this time has arrived.
    pub fn complete_until(&mut self, cluster: &Cluster) -> Timestamp {
        let missing = self.watches.iter_mut().filter_map(|watch| Some(watch.pending(cluster)?.at));
        missing.min().unwrap_or(cluster.now())
    }

    pub fn is_stale(&self) -> bool {
        self.connection == Connection::Stale
    }

    /// `None` if they are not live to begin with.
    pub fn fall_silent(&mut self) -> Option<()> {
        (self.connection == Connection::Live).then(|| self.connection = Connection::Silent)
    }

    pub fn notice_silence(&mut self, since: Timestamp) {
        self.connection = Connection::Stale;
        for watch in &self.watches {
            let stale = Freshness::Stale { since, cause: "the API server does not answer".into() };
            self.store.apply(&watch.source, Update::Became(stale));
        }
    }

    pub fn list_again(&mut self, cluster: &Cluster) {
        self.connection = Connection::Live;
        for watch in &mut self.watches {
            let list = watch.list(cluster);
            self.store.apply(&watch.source, list);
        }
    }
}
