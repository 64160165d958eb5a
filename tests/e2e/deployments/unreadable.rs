//! What the plan of a surge needs and may not read.

use super::*;

#[test]
fn nodes_and_quotas_that_cannot_be_read_do_not_pass_for_room() {
    let lab = lab!(3);
    let container =
        json!({"name": "main", "image": "web:v1", "ports": [{"containerPort": 80, "hostPort": 80}]});
    lab.deployment("web", 2).pod_spec(json!({"containers": [container]})).create();
    let hidden = |request: &Request| matches!(request.resource(), "nodes" | "resourcequotas");
    lab.proxy.inject(Fault::status(403, "forbidden"), usize::MAX, hidden);
    lab.run(&format!("{START} --dry-run")).asks_to_accept("evidence-missing").says("ResourceQuotas");
}
