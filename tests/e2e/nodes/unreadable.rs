//! What the preview of a drain needs and may not read.

use super::*;

#[test]
fn claims_or_volumes_that_cannot_be_read_are_asked_about_only_for_a_node_that_has_some() {
    let lab = lab!(2);
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    bare_pod(&lab, "db", &lab.node(0), json!({"spec": {"volumes": [volume]}}));
    let drain =
        |index, flags| lab.run(&format!("drain {} --dry-run --accept unmanaged-pod{flags}", lab.node(index)));
    for hidden in ["persistentvolumeclaims", "persistentvolumes"] {
        lab.proxy.heal();
        lab.proxy
            .inject(Fault::status(403, "forbidden"), usize::MAX, move |request| request.resource() == hidden);
        drain(0, "").refused().says("evidence-missing").says("/db");
        drain(0, ",evidence-missing").done();
        drain(1, "").done();
    }
}
