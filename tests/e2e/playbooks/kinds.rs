//! Each sort of step, and how it is known to be done.

use super::*;
use crate::machines::{
    fleet::{Fleet, NEW, OLD},
    providers::create,
};

fn run(lab: &Lab, line: &str) -> Outcome {
    lab.run(&format!("{line} -f {FILE}"))
}

fn write_auto(lab: &Lab, steps: &str) {
    write(lab, &format!("{steps}stages: [{{name: only, contexts: [lab], {AUTO}}}]"));
}

/// The server's version, and the next minor.
fn versions(lab: &Lab) -> [String; 2] {
    let version = lab.api.get("/version");
    let minor: u32 = version["minor"].text().trim_end_matches('+').parse().expect("a minor");
    [format!("v1.{minor}.0"), format!("v1.{}.0", minor + 1)]
}

#[test]
fn a_patch_a_restart_and_machines_are_each_done_once() {
    let lab = lab!(2);
    let (agent, db, fleet) =
        (lab.daemon_set("agent").create(), lab.stateful_set("db", 2).create(), Fleet::new(&lab, 2));
    let patch = json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": 0.5}}}]}}}});
    lab.write("plans/limits.yaml", patch.to_string());
    write_auto(
        &lab,
        &format!(
            "- {{target: sts/db, patch-file: limits.yaml, soak: 1s}}\n- {{target: ds/agent, restart: true, soak: 1s}}\n\
         - {{target: md/workers, version: {NEW}, soak: 1s}}\n"
        ),
    );
    let old = agent.pods();
    run(&lab, "start --yes").done();
    assert!(db.pods().iter().all(|pod| pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "500m"));
    assert!(agent.pods().iter().all(|pod| old.iter().all(|old| old.uid() != pod.uid())));
    assert_eq!(
        (fleet.names(NEW).len(), states(run(&lab, "status -o json"))),
        (2, vec!["done".to_owned(); 3])
    );
    lab.proxy.clear_log();
    run(&lab, "approve --yes").done().says("Every step is done");
    lab.proxy.assert_no_writes();
}

#[test]
fn a_pools_command_runs_in_the_files_folder_against_its_own_context_and_its_bake_outlives_the_record() {
    let estate = lab!(@or_skip Estate::new(0));
    let lab = &estate.production;
    (0..2).for_each(|index| drop(lab.add_node(index, json!({}))));
    let kubectl = programs::path("kubectl");
    let patch = r#"'{"status": {"nodeInfo": {"kubeletVersion": "v1.34.3", "bootID": "'$$'"}}}'"#;
    let admin = lab.write("admin.json", lab.admin_kubeconfig().to_string());
    estate.staging.write(
        "plans/upgrade.sh",
        format!(
            "echo $ROLLGATE_CONTEXT $({0:?} config current-context) >> asked\n\
         {0:?} --kubeconfig {admin:?} patch node $ROLLGATE_NODE --subresource status -p {patch}",
            kubectl
        ),
    );
    let steps = format!(
        "- {{target: nodes, selector: {}, version: v1.34.3, exec: sh upgrade.sh, soak: 1s}}\n",
        lab.selector()
    );
    // Both labs are in one cluster, so the second stage needs a step of its own to have work left.
    let steps = format!("- {{target: deploy/web, image: {{main: 'web:v2'}}}}\n{steps}");
    let _webs =
        [lab.deployment("web", 0).tagged("v2").create(), estate.staging.deployment("web", 0).create()];
    let stages = "[{name: first, contexts: [prod-eu], approve: auto, bake: 1h}, {name: second, contexts: [test-eu], approve: auto}]";
    // Every lab sees a pool, so it must not pass for a step of their playbooks.
    estate.staging.write(FILE, format!("version: 1\nname: pool-upgrade\nsteps:\n{steps}stages: {stages}"));
    estate.run("start --yes").done().says("exec      sh upgrade.sh");
    assert_eq!(estate.staging.lines("plans/asked"), ["prod-eu prod-eu"; 2]);

    // A kubelet that is upgraded in place never stops being Ready.
    for node in lab.nodes() {
        let ready =
            json!([{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
        lab.api.patch_by_key(
            &format!("/api/v1/nodes/{}/status", node.name()),
            json!({"status": {"conditions": ready}}),
        );
    }
    estate.by_colleague("approve --yes").asks_to_accept("bake");
    estate.by_colleague("approve --yes --accept bake").done();
    assert_eq!(lab.api.list(&lab.path("coordination.k8s.io/v1", "leases")), [] as [Value; 0]);
}

#[test]
fn a_control_plane_is_waited_for_and_its_command_never_runs_twice_unasked() {
    let lab = lab!(2);
    let (agent, [current, next]) = (lab.daemon_set("agent").create(), versions(&lab));
    let steps = |version: &str, exec: &str| {
        format!("- {{target: control-plane, version: {version}, {exec}}}\n{AGENT}")
    };
    write_auto(&lab, &steps(&next, ""));
    run(&lab, "start --yes --timeout 1s").halted().says("The API server is at");

    write_auto(&lab, &steps(&next, "exec: 'echo $ROLLGATE_VERSION >> ran; exit 7'"));
    run(&lab, "start --yes").halted().says("exited with 7");
    write_auto(&lab, &steps(&next, "exec: 'echo again >> ran'"));
    let mut driver = lab.spawn(&format!("approve -f {FILE} --yes"));
    driver.says("waiting for");
    lab.rollgate(&format!("hold -f {FILE} --yes"))
        .by(User::Colleague)
        .run()
        .done()
        .says("operator begins no further step");
    driver.finish().halted().says("held the playbook");
    assert_eq!(lab.lines("plans/ran"), [&next, "again"]);

    let mut driver = lab.spawn(&format!("approve -f {FILE} --yes"));
    driver.says("waiting for");
    lab.rollgate(&format!("abort -f {FILE} --yes")).by(User::Colleague).run().done().says("Stop operator");
    driver.finish().halted();

    let mut driver = lab.spawn(&format!("approve -f {FILE} --yes"));
    driver.says("waiting for");
    driver.kill();
    // The command's Lease is the one that a killed driver leaves to tell of it.
    let created = lab.proxy.requests(|request| request.method == "POST" && request.resource() == "leases");
    let of_command = created.iter().rfind(|it| it.body.name().starts_with("rollgate-control-plane"));
    let mut lapsed = of_command.expect("a Lease").body.clone();
    lapsed["spec"]["renewTime"] = "2020-01-01T00:00:00.000000Z".into();
    lab.lapse_leases();
    lab.api.create("/apis/coordination.k8s.io/v1/namespaces/default/leases", lapsed);
    run(&lab, "approve --yes").asks_to_accept("in-flight");
    lab.lapse_leases();
    agent.rests_at(&[("v1", 2)]);

    write_auto(&lab, &steps(&current, "exec: 'exit 1'"));
    run(&lab, "approve --yes").done();
    agent.settles_on("v2", 2);
}

#[test]
fn a_command_that_fails_after_the_version_is_reached_is_not_taken_for_done() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 1);
    let node = &fleet.names(OLD)[0];
    let spec = json!({"clusterName": "prod", "replicas": 1, "template": {"spec": {"version": OLD}}});
    create(&lab, "", "MachinePool", "spot", json!({"spec": spec, "status": {"nodeRefs": [{"name": node}]}}));
    let step =
        |exec: &str| write_auto(&lab, &format!("- {{target: mp/spot, version: {NEW}, exec: '{exec}'}}\n"));
    step("until test -e go; do sleep 0.1; done; exit 7");
    let mut driver = lab.spawn(&format!("start -f {FILE} --yes"));
    driver.says("running");
    lab.api
        .patch(&fleet.path("machinepools/spot"), json!({"spec": {"template": {"spec": {"version": NEW}}}}));
    lab.api.patch(&fleet.path("machinepools/spot"), json!({"status": {"observedGeneration": 3}}));
    lab.reboot(node, NEW);
    run(&lab, "status").done().says("Its command has yet to end");
    lab.write("plans/go", "");
    driver.finish().halted().says("exited with 7");
    assert_eq!(states(run(&lab, "status -o json")), ["failed"]);

    step("echo again >> ran");
    run(&lab, "approve --yes").done().says("every step");
    assert_eq!(
        (states(run(&lab, "status -o json")), lab.lines("plans/ran")),
        (vec!["done".into()], vec!["again".into()])
    );
}

#[test]
fn an_image_that_admission_moves_to_a_mirror_is_done_and_one_from_another_registry_is_not() {
    let lab = lab!(1);
    let agent = lab.daemon_set("agent").create();
    lab.move_to_mirror("agent:v2");
    write_auto(&lab, AGENT);
    run(&lab, "start --yes").done().says("every step");
    assert_eq!(agent.pods()[0]["spec"]["containers"][0]["image"], "mirror/agent:v2");
    assert_eq!(states(run(&lab, "status -o json")), ["done"]);
    write_auto(&lab, &AGENT.replace("agent:v2", "other/agent:v2"));
    assert_eq!(states(run(&lab, "status -o json")), ["pending"]);
}

#[test]
fn preflight_takes_each_step_as_the_earlier_ones_leave_the_cluster() {
    let lab = lab!(2);
    let ([current, next], _web) = (versions(&lab), crate::nodes::web(&lab, 2));
    lab.nodes().iter().for_each(|node| lab.reboot(node.name(), &current));
    let pool = format!("- {{target: nodes, selector: {}, version: {next}, soak: 2h}}\n", lab.selector());
    let skewed = |steps: &str| {
        let [from, to] = closed_window();
        write(
            &lab,
            &format!(
                "{steps}stages: [{{name: night, contexts: [lab], window: {{from: '{from}', to: '{to}', zone: UTC}}}}]"
            ),
        );
        let report = run(&lab, "preflight -o json").json();
        let has = |code: &str, target: Value| {
            report["findings"].items().iter().any(|it| it["code"] == code && it["target"] == target)
        };
        assert!(has("window-short", Value::Null) && !has("window-closed", "nodes".into()), "{report}");
        has("version-skew", "nodes".into())
    };
    let control_plane = format!("- {{target: control-plane, version: {next}}}\n");
    assert_eq!(
        [skewed(&format!("{control_plane}{pool}")), skewed(&format!("{pool}{control_plane}"))],
        [false, true]
    );
    lab.proxy.assert_no_writes();
}
