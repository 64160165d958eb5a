//! Holds a rollout's Lease. The holder stops writing well before the Lease expires for others.

use std::{
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Writer;
use crate::{
    cluster::{Call, Clusters, Reply, StartupGrace, WakeEpoch},
    model::{ClusterRef, Key, Name, Resource, wire},
    rollout::{Driver, Target, lease_key},
    write::WriteError,
};

const LEASE_DURATION_SECONDS: u64 = 15;
const WRITABLE_FOR: SignedDuration = SignedDuration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(6);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Lease(Arc<LeaseClient>);

struct LeaseClient {
    clusters: Clusters,
    key: Key,
    holder: String,
    state: Mutex<LeaseState>,
    /// A renewal that overlapped the release would create the Lease again.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
enum LeaseState {
    Held { renewed: Timestamp, epoch: WakeEpoch, resource_version: Name },
    Taken(String),
    Unreached(String),
}

/// What becomes of a playbook's Lease once no one drives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vacancy {
    Deleted,
    /// It stays with no holder, to say when the work here last went on.
    Dated,
}

impl Writer {
    /// Takes a Lease from whoever has it, who stops on finding that. Returns that driver, if there was a live one.
    pub async fn vacate_lease(&self, target: &Target, vacancy: Vacancy) -> Result<Option<Driver>, String> {
        const TRIES: usize = 3;
        let key = lease_key(target);
        for _ in 0..TRIES {
            let Some(lease) = self.read_now(Resource::LEASES, &key).await? else { return Ok(None) };
            let (now, path) = (self.clusters.now(), Resource::LEASES.path(&key));
            let driver = Driver::of(&lease, now);
            let call = match vacancy {
                Vacancy::Deleted => Call::json(Method::DELETE, path, &json!({})),
                Vacancy::Dated if driver.is_none() => return Ok(None),
                Vacancy::Dated => {
                    Call::json(Method::PUT, path, &vacant(&key, &lease.meta.resource_version, now))
                }
            };
            match self.call_with_retries(call).await? {
                reply if reply.is_success() || reply.is_object_missing() => return Ok(driver),
                reply if reply.code != 409 => return Err(reply.status().message),
                _ => {}
            }
        }
        Err(format!("Lease {key} keeps changing"))
    }

    /// The lease renews itself until it is dropped.
    pub async fn take_lease(&self, target: &Target, user: &str) -> Result<Arc<Lease>, WriteError> {
        const TRIES: u32 = 5;
        let state = Mutex::new(LeaseState::Unreached(String::new()));
        let lease = Arc::new(LeaseClient {
            clusters: self.clusters.clone(),
            key: lease_key(target),
            holder: self.holder(user),
            turn: Default::default(),
            state,
        });
        let mut cause = String::new();
        let mut turn = 0;
        let mut grace = StartupGrace::default();
        while turn < TRIES {
            tokio::time::sleep(super::RETRY_DELAY * turn / 2).await;
            let was_starting = self.clusters.may_be_starting();
            match lease.acquire_or_renew().await {
                LeaseState::Unreached(_) if self.should_retry_refusal(was_starting, &mut grace) => {
                    tokio::time::sleep(super::RETRY_DELAY).await;
                }
                LeaseState::Unreached(why) => (cause, turn) = (why, turn + 1),
                state => {
                    lease.set(state);
                    lease.may_write()?;
                    tokio::spawn(keep_renewing(Arc::downgrade(&lease), self.clusters.clone()));
                    return Ok(Arc::new(Lease(lease)));
                }
            }
        }
        Err(WriteError::Unavailable(format!("could not take Lease {}: {cause}", lease.key)))
    }
}

fn manifest(key: &Key, spec: Value) -> Value {
    let metadata = json!({"name": key.name, "labels": {"app.kubernetes.io/managed-by": "rollgate"}});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
}

fn vacant(key: &Key, resource_version: &str, now: Timestamp) -> Value {
    let mut lease = manifest(key, json!({"renewTime": format!("{now:.6}")}));
    lease["metadata"]["resourceVersion"] = resource_version.into();
    lease
}

/// Gives a renewal that is overdue time to arrive. It does not keep the lease from being released meanwhile.
pub async fn writable_within(lease: &Weak<Lease>, max_wait: Duration) -> Result<(), WriteError> {
    let deadline = Instant::now() + max_wait;
    loop {
        let released = || WriteError::Outdated("the lease was released".into());
        let verdict = lease.upgrade().ok_or_else(released)?.may_write();
        if !matches!(verdict, Err(WriteError::Unavailable(_))) || Instant::now() >= deadline {
            return verdict;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn keep_renewing(lease: Weak<LeaseClient>, clusters: Clusters) {
    let mut epoch = clusters.sleep().epoch();
    loop {
        let _ = tokio::time::timeout(RENEW_EVERY, clusters.sleep().ends(epoch)).await;
        epoch = clusters.sleep().epoch();
        let Some(lease) = lease.upgrade() else { return };
        if !matches!(lease.state(), LeaseState::Held { .. }) {
            return;
        }
        lease.renew().await;
    }
}

impl Lease {
    pub fn may_write(&self) -> Result<(), WriteError> {
        self.0.may_write()
    }

    /// Deletes the Lease, so that the next driver need not wait. If this fails, the Lease expires.
    pub async fn release(self) {
        self.leave(Vacancy::Deleted).await;
    }

    pub async fn leave(&self, vacancy: Vacancy) {
        self.0.release(vacancy).await;
    }

    /// Finds out now whether it is still held.
    pub async fn renew(&self) {
        self.0.renew().await;
    }
}

impl LeaseClient {
    fn may_write(&self) -> Result<(), WriteError> {
        match self.state() {
            LeaseState::Held { renewed, epoch, .. }
                if epoch == self.clusters.sleep().epoch()
                    && self.clusters.now().duration_since(renewed) < WRITABLE_FOR =>
            {
                Ok(())
            }
            LeaseState::Taken(cause) => Err(WriteError::Final(cause)),
            _ => Err(WriteError::Unavailable("the lease has not been renewed, so nothing is written".into())),
        }
    }

    async fn renew(&self) {
        let _turn = self.turn.lock().await;
        if matches!(self.state(), LeaseState::Held { .. }) {
            match self.acquire_or_renew().await {
                LeaseState::Unreached(cause) => tracing::warn!("could not renew Lease {}: {cause}", self.key),
                state => self.set(state),
            }
        }
    }

    async fn release(&self, vacancy: Vacancy) {
        let _turn = self.turn.lock().await;
        let LeaseState::Held { resource_version, .. } = self.state() else { return };
        self.set(LeaseState::Unreached("released".into()));
        let (method, body) = match vacancy {
            Vacancy::Deleted => {
                (Method::DELETE, json!({"preconditions": {"resourceVersion": resource_version}}))
            }
            Vacancy::Dated => (Method::PUT, vacant(&self.key, &resource_version, self.clusters.now())),
        };
        let call = Call::json(method, Resource::LEASES.path(&self.key), &body);
        let _ = tokio::time::timeout(REQUEST_TIMEOUT, self.clusters.send(&ClusterRef::Current, call)).await;
    }

    /// Takes or renews it, unless someone else holds it. The resource version decides a race.
    async fn acquire_or_renew(&self) -> LeaseState {
        let attempt = async {
            let path = Resource::LEASES.path(&self.key);
            let epoch = self.clusters.sleep().epoch();
            let send = |call| async {
                self.clusters
                    .send_during(epoch, &ClusterRef::Current, call)
                    .await
                    .map_err(|error| error.to_string())
            };
            let held_from = |now: Timestamp| {
                let spec = json!({"holderIdentity": self.holder, "leaseDurationSeconds": LEASE_DURATION_SECONDS, "renewTime": format!("{now:.6}")});
                manifest(&self.key, spec)
            };
            let create = |lease| {
                Call::json(Method::POST, Resource::LEASES.collection_path(&self.key.namespace), &lease)
            };
            let held = |reply: &Reply, renewed| {
                let written = wire::document(&reply.body).ok().filter(|_| reply.is_success())?;
                Some(LeaseState::Held { renewed, epoch, resource_version: written.meta.resource_version })
            };
            // Whoever had it in the meantime may have held the rollout, or approved something else.
            let is_renewal = matches!(self.state(), LeaseState::Held { .. });
            let lost = || Ok(LeaseState::Taken("it lapsed, and someone else has had it since".into()));
            // There is seldom one, so this saves a round trip.
            if !is_renewal && self.clusters.sleep().caught_up() == Some(epoch) {
                let now = self.clusters.now();
                if let Some(state) = held(&send(create(held_from(now))).await?, now) {
                    return Ok(state);
                }
            }
            let found = send(Call::get(&path)).await?;
            // Read after the GET: following a sleep, the server's clock is wrong until a reply corrects it.
            let now = self.clusters.now();
            let mut lease = held_from(now);
            let call = match found.code {
                _ if found.could_be_startup() => return Err(found.status().message),
                404 if is_renewal => return lost(),
                404 => create(lease),
                _ if found.is_success() => {
                    let current = wire::document(&found.body).map_err(|error| error.to_string())?;
                    if let Some(driver) =
                        Driver::of(&current, now).filter(|driver| driver.holder != self.holder)
                    {
                        return Ok(LeaseState::Taken(format!(
                            "{} is driving this rollout; `hold` stops them",
                            driver.user
                        )));
                    }
                    if is_renewal && current.text("/spec/holderIdentity") != Some(&self.holder) {
                        return lost();
                    }
                    lease["metadata"]["resourceVersion"] = current.meta.resource_version.as_str().into();
                    Call::json(Method::PUT, &path, &lease)
                }
                _ => return Err(found.status().message),
            };
            let reply = send(call).await?;
            held(&reply, now).ok_or_else(|| reply.status().message)
        };
        let in_time = tokio::time::timeout(REQUEST_TIMEOUT, attempt).await;
        if in_time.is_err() {
            self.clusters.reconnect();
        }
        in_time.unwrap_or(Err("the API server did not answer".into())).unwrap_or_else(LeaseState::Unreached)
    }

    fn state(&self) -> LeaseState {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, state: LeaseState) {
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = state;
    }
}
