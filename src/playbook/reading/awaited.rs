//! A control plane, or a kind that has no gate. Something else upgrades it, and rollgate waits for the version.

use super::{Depth, Gap, Look};
use crate::{
    kinds::{self, Unavailable},
    model::{
        DynamicObject, Node, Pod, Reader, Resource, Unknown, WatchKey, text,
        version::{is_version, minor_of},
    },
    playbook::{Reading, Standing},
    rollout::{Driver, Phase, Target},
};

pub fn read(look: Look) -> Result<Reading, Gap> {
    let found =
        if look.leg.step.is_control_plane() { control_plane(look)? } else { ungated(look, look.target)? };
    let mut reading = Reading { target: look.target.clone(), ..found };
    if look.depth == Depth::Version || look.leg.step.options.exec.is_none() {
        return Ok(reading);
    }
    let (reader, lease) = (look.reader, &look.leg.step.lease_of(look.target));
    reading.driver = Driver::wait_for(reader, lease).map(|driver| driver.user);
    let (standing, more) = match reading.standing {
        // The API server is often the first thing that such a command upgrades.
        Standing::Done if reading.driver.is_some() => (Standing::Settling, "Its command has yet to end."),
        _ if Driver::left_at(reader, lease).is_some() => (
            Standing::Unfinished,
            "Its command failed on the way. It runs again, unless you take `exec` out of the step.",
        ),
        Standing::Pending if reading.driver.is_none() && Driver::last_seen(reader, lease).is_some() => {
            reading.is_moving = true;
            (
                Standing::Unfinished,
                "Its command was begun, and its rollgate has gone, so that command may still run.",
            )
        }
        _ => return Ok(reading),
    };
    Ok(Reading { standing, reason: format!("{} {more}", reading.reason), ..reading })
}

/// That of the server which answers. One that emulates an older minor serves only that one's APIs.
pub fn server_version(reader: &Reader) -> Result<String, Unavailable> {
    let answer = reader.list::<DynamicObject>(WatchKey::all(Resource::SERVER_VERSION))?.iter().next();
    let built = answer
        .and_then(|it| it.text("/gitVersion"))
        .ok_or(Unavailable::Unreadable("/version names none".into()))?;
    let emulated = answer.and_then(|it| it.text("/emulationMinor")?.parse().ok());
    Ok(match emulated.filter(|minor| Some(*minor) != minor_of(built)) {
        Some(minor) => format!("v1.{minor}.0"),
        None => text::printable(built).into_owned(),
    })
}

impl Look<'_> {
    fn wants(self, version: &str) -> bool {
        self.leg.step.versions().any(|wanted| is_version(version, wanted))
    }
}

fn control_plane(look: Look) -> Result<Reading, Gap> {
    let answering = server_version(look.reader)?;
    let owners = kubeadm_control_planes(look)?
        .iter()
        .map(|owner| ungated(look, owner))
        .collect::<Result<Vec<_>, _>>()?;
    let ready_since = owners.iter().filter_map(|owner| owner.ready_since).max();
    let is_managed = !owners.is_empty();
    if let Some(unfinished) =
        owners.into_iter().filter(|owner| owner.standing != Standing::Done).min_by_key(|owner| owner.standing)
    {
        return Ok(Reading { reason: format!("{}: {}", unfinished.target, unfinished.reason), ..unfinished });
    }
    let behind = if is_managed { Standing::Settling } else { Standing::Pending };
    if !look.wants(&answering) {
        return Ok(look.reading(behind, format!("The API server is at {answering}.")));
    }
    // `/version` answers for one server. Where the others are static pods, their images tell.
    let source = WatchKey::within(Resource::PODS, "kube-system").labelled("component=kube-apiserver");
    let pods = look.reader.list::<Pod>(source).map_err(Unavailable::from)?;
    let servers = || pods.iter().filter(|pod| pod.is_mirror());
    let tag = |pod: &Pod| {
        Some(pod.containers.first()?.image.split('@').next()?.rsplit_once(':')?.1.replace('_', "+"))
    };
    let old = text::names(
        servers()
            .filter(|pod| tag(pod).is_some_and(|tag| minor_of(&tag).is_some() && !look.wants(&tag)))
            .map(|pod| pod.meta.name()),
    );
    let unready = text::names(servers().filter(|pod| !pod.ready).map(|pod| pod.meta.name()));
    Ok(match () {
        () if !old.is_empty() => {
            look.reading(behind, format!("One API server is at {answering}, and {old} is not."))
        }
        () if !unready.is_empty() => {
            look.reading(Standing::Settling, format!("Waiting for {unready} to be ready."))
        }
        () => Reading {
            ready_since: servers().map(|pod| pod.unchanged_since()).max().max(ready_since),
            ..look.reading(Standing::Done, format!("The API server is at {answering}."))
        },
    })
}

/// The one that this cluster's own nodes name, or else all in the step's namespace.
fn kubeadm_control_planes(look: Look) -> Result<Vec<Target>, Unavailable> {
    let profile = kinds::KUBEADM_CONTROL_PLANE.profile();
    let within = |namespace: &str| {
        let source =
            WatchKey::within(Resource::referred_to("controlplane.cluster.x-k8s.io", profile.name), namespace);
        match look.reader.list::<DynamicObject>(source) {
            Err(Unknown::NotServed) => Ok(Vec::new()),
            listing => Ok::<_, Unavailable>(Vec::from_iter(
                listing?.iter().map(|it| Target { kind: profile, key: it.meta.key.clone() }),
            )),
        }
    };
    let nodes = look
        .reader
        .list::<Node>(WatchKey::all(Resource::NODES).labelled("node-role.kubernetes.io/control-plane"));
    let owner = |node: &Node| {
        let annotation = |name: &str| node.meta.annotations.get(&format!("cluster.x-k8s.io/{name}"));
        annotation("owner-kind").filter(|kind| *kind == profile.name)?;
        Some(Target::new(profile, annotation("cluster-namespace")?, annotation("owner-name")?))
    };
    match nodes.unwrap_or_default().iter().find_map(|node| owner(node)) {
        Some(own) => Ok(within(&own.key.namespace)?.into_iter().filter(|found| *found == own).collect()),
        None => within(&look.target.key.namespace),
    }
}

/// A KubeadmControlPlane or a MachinePool.
fn ungated(look: Look, target: &Target) -> Result<Reading, Gap> {
    let rollout = kinds::of(target).read(look.reader, target)?;
    let asked = rollout.target_revision().map_or("", |revision| revision.id.as_str());
    let (standing, reason) = match rollout.phase {
        _ if !look.wants(asked) => (Standing::Pending, format!("It is at {asked}.")),
        Phase::Complete if rollout.updated() >= rollout.total => (Standing::Done, rollout.situation()),
        _ => (Standing::Settling, rollout.situation()),
    };
    Ok(Reading {
        progress: (standing != Standing::Pending)
            .then(|| (rollout.updated().min(rollout.total), rollout.total)),
        ready_since: rollout.units.iter().filter_map(|unit| unit.ready_reported.or(unit.created)).max(),
        ..Reading::new(target, standing, reason)
    })
}
