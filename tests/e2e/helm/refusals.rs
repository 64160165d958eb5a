//! What stops an upgrade before anything is changed, and what a single workload says of its release.

use super::{HELM_3, START, Shop};
use crate::harness::{Json, User, json, shipped_rules};

#[test]
fn each_mistake_names_its_cause_and_changes_nothing() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    let start = |rest: &str| shop.rollgate(&format!("{START} {rest}"));
    start("-- ./chart").env("PATH", "").run().exits(1).says("no `helm` on PATH");
    start("-- ./chart").env("HELM_DRIVER", "sql").run().exits(1).says("HELM_DRIVER is sql");
    start("-- ./chart --atomic").run().exits(1).says("--abort-on-failure");
    start("-- ./chart --set tag=v2 --description").run().exits(1).says("needs an argument");
    start("-- ./nowhere").run().exits(1).says("Helm says").says("nowhere");
    start("-- ./chart --set opensesame").run().exits(1).says("Helm says").never_says("opensesame");
    start("--order ds/other -- ./chart").run().exits(1).says("it has ds/agent, sts/db, deploy/web");
    start("--until 2020-01-01T00:00:00Z -- ./chart --set mode=native").run().refused().says("window-closed");
    start("").run().exits(1).says("name the chart");
    start("--image main=a -- ./chart").run().exits(2).says("--image does not apply");
    shop.run("start helm/shoe --yes -- ./chart").exits(1).says("no Helm release shoe");
    shop.run("status helm/shoe").exits(1).says("did you mean shop");
    shop.run("abort helm/shop --yes").done().says("nothing to do");
    lab.grant(shipped_rules("operator"));
    start("-- ./chart").by(User::Limited).run().exits(1).says("docs/rbac/helm.yaml");
    shop.run("start helm/shop --dry-run -- ./chart --set tag=v2").done().says("agent:v2");
    lab.proxy.assert_no_changes();
}

#[test]
fn one_workload_points_to_its_release_only_where_the_chart_names_its_gate() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    shop.run("start ds/agent --dry-run").done().says("rollgate start helm/shop");
    shop.run("start deploy/web --dry-run").done().never_says("manifest-owns-gate");
}

#[test]
fn a_flux_kustomization_is_held_off_while_a_change_is_under_way() {
    let lab = lab!(2);
    let labels = json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}});
    let agent = lab.daemon_set("agent").with(labels).create();
    let hold = || agent.get()["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/reconcile"].take();
    lab.run("start ds/agent --yes --accept foreign-owner").done();
    assert_eq!(hold(), json!(null), "an armed gate lets the change arrive");
    agent.set_tag("v2");
    lab.run("start ds/agent --soak 1s --yes").done();
    assert_eq!(hold(), "disabled");
    lab.run("approve ds/agent --yes").done();
    assert_eq!((hold(), agent.get().our_annotations()), (json!(null), Vec::new()));
}

#[test]
fn a_new_secret_that_the_server_quotes_in_its_refusal_reaches_no_screen_or_journal() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    lab.write(
        "chart/templates/more.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Values.login }}'}}",
    );
    lab.write("values.yaml", "login: Open_Sesame");
    let failed = shop.run(&format!("{START} -- ./chart -f values.yaml")).halted();
    failed.says(r#"ConfigMap "(hidden)" is invalid"#).never_says("Open_Sesame");
    shop.run("report helm/shop --full").done().says("is invalid").never_says("Open_Sesame");
}
