//! The Lease that gives a rollout one driver.

use jiff::{SignedDuration, Timestamp};

use super::{Profile, Target, fingerprint};
use crate::model::{DynamicObject, Key, Name, Reader, Resource, WatchKey};

/// The operator whose rollgate is making a rollout's writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Driver {
    pub user: String,
    /// Tells two of one user's processes apart.
    pub holder: String,
}

/// Pools have no namespace of their own.
const POOL_NAMESPACE: &str = "default";

pub fn lease_key(target: &Target) -> Key {
    let Key { namespace, name } = &target.key;
    let plain = !namespace.is_empty() && name.len() <= 200 && name.split('.').all(is_dns_label);
    let suffix = if plain { name.clone() } else { fingerprint(&name.as_str().into()) };
    let namespace = if namespace.is_empty() { POOL_NAMESPACE } else { namespace };
    Key::new(namespace, &format!("rollgate-{}-{suffix}", target.kind.short_name()))
}

fn is_dns_label(label: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    label.starts_with(is_plain) && label.ends_with(is_plain) && label.chars().all(|c| is_plain(c) || c == '-')
}

impl Target {
    /// The workload of this kind that a Lease is named for, if it is one.
    pub fn of_lease(kind: &'static Profile, namespace: &str, lease: &str) -> Option<Self> {
        let name = lease.strip_prefix(&format!("rollgate-{}-", kind.short_name()))?;
        Some(Self::new(kind, namespace, name)).filter(|target| lease_key(target).name == lease)
    }
}

fn lease_source(namespace: &str) -> WatchKey {
    WatchKey::within(Resource::LEASES, namespace).labelled("app.kubernetes.io/managed-by=rollgate")
}

impl Driver {
    pub fn read(reader: &Reader, target: &Target) -> Option<Self> {
        let key = lease_key(target);
        let leases = reader.peek::<DynamicObject>(lease_source(&key.namespace)).ok()?;
        Self::of(leases.get(&key.namespace, &key.name)?, reader.now)
    }

    /// Like `read`, for a decision that must wait until the leases have loaded.
    pub fn wait_for(reader: &Reader, target: &Target) -> Option<Self> {
        reader.prefetch(lease_source(&lease_key(target).namespace));
        Self::read(reader, target)
    }

    /// When the target's Lease was last renewed, if it is still there. Its driver is alive, or died, or left it so.
    pub fn last_seen(reader: &Reader, target: &Target) -> Option<Timestamp> {
        let key = lease_key(target);
        let leases = reader.list::<DynamicObject>(lease_source(&key.namespace)).ok()?;
        leases.get(&key.namespace, &key.name)?.time("/spec/renewTime")
    }

    /// When its driver left the Lease behind on purpose, with no holder.
    pub fn left_at(reader: &Reader, target: &Target) -> Option<Timestamp> {
        let key = lease_key(target);
        let leases = reader.list::<DynamicObject>(lease_source(&key.namespace)).ok()?;
        let lease = leases.get(&key.namespace, &key.name)?;
        lease.time("/spec/renewTime").filter(|_| lease.text("/spec/holderIdentity").is_none())
    }

    /// The name and the holder of each live Lease of rollgate's. `None` if they cannot be listed.
    pub fn leases_in(reader: &Reader, namespace: &str) -> Option<Vec<(Name, Self)>> {
        let leases = reader.list::<DynamicObject>(lease_source(namespace)).ok()?;
        Some(
            leases
                .iter()
                .filter_map(|lease| Some((lease.meta.name().clone(), Self::of(lease, reader.now)?)))
                .collect(),
        )
    }

    /// Who holds the lease, unless it has lapsed.
    pub fn of(lease: &DynamicObject, now: Timestamp) -> Option<Self> {
        let lasts = SignedDuration::from_secs(lease.at("/spec/leaseDurationSeconds").as_i64()?);
        let holder = lease.text("/spec/holderIdentity")?;
        let user = holder.rsplit_once('#').map_or(holder, |(user, _)| user);
        let live = now.duration_since(lease.time("/spec/renewTime")?) < lasts;
        live.then(|| Self { user: crate::model::text::printable(user).into(), holder: holder.into() })
    }
}
