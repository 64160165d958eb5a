//! An evicted pod's volume detaches some time after the pod has gone. A reboot in between strands it for minutes.

use std::collections::BTreeSet;

use crate::{
    model::{DynamicObject, Node, Reader, Resource, WatchKey, text},
    safety::DrainSnapshot,
};

/// The wait for them, unless only the pods that stay have a volume attached.
pub fn still_attached(reader: &Reader, snapshot: &DrainSnapshot, node: &Node) -> Option<String> {
    let name = node.meta.name();
    let kept = snapshot.volumes_kept_on(name)?;
    let attachments = reader.list::<DynamicObject>(WatchKey::all(Resource::ATTACHMENTS));
    let here = attachments
        .iter()
        .flat_map(|all| all.iter())
        .filter(|it| it.text("/spec/nodeName") == Some(name) && it.flag("/status/attached"));
    let volumes = here.filter_map(|attachment| attachment.text("/spec/source/persistentVolumeName"));
    let mut attached: BTreeSet<_> =
        volumes.filter(|volume| kept.iter().all(|it| it.meta.name() != volume)).collect();
    // The Node names a volume by its driver's handle, which cannot be matched for one from before CSI.
    let handles: Option<Vec<_>> = kept.iter().map(|volume| volume.text("/spec/csi/volumeHandle")).collect();
    if let Some(handles) = handles.filter(|_| attached.is_empty()) {
        let reported = node.attached_volumes.iter().map(|volume| volume.rsplit('^').next().unwrap_or(volume));
        attached.extend(reported.filter(|handle| !handles.contains(handle)));
    }
    let volumes = text::listed("volume", attached.iter().map(|volume| text::printable(volume)));
    (!attached.is_empty()).then(|| format!("{name} is empty, and waits for {volumes} to detach"))
}
