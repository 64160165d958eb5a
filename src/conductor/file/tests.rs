use jiff::SignedDuration;

use super::*;
use crate::{model::IntOrPercent, plan::CanaryChoice, playbook::Approving};

const STEP: &str = "name: a\nsteps:\n- target: ds/agent\n  image: {main: 'agent:v2'}\n";

fn read(text: &str) -> Result<Playbook, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("appends.yaml"), "- {op: add, path: /spec/list/-, value: 1}").unwrap();
    let file = PlaybookFile::parse(&folder.path().join("spring.yaml"), text.into());
    file.map(|file| file.playbook).map_err(|error| error.to_string())
}

#[test]
fn values_mean_what_they_do_after_a_flag() {
    let playbook = read(&format!(
        "{STEP}  width: 3\n  soak: 0\n  canary: per-zone\n  gates: [2, 50%]\n  by-zone: yes\n\
         - target: helm/shop\n  helm: [repo/shop, --version, 1.10, --set, key=hunter2]\n\
         - {{target: nodes, selector: pool=a, version: 1.33.5, kernel: 6.10}}\n\
         - {{target: nodes, version: v1.34.3}}\n\
         stages:\n- {{name: one, contexts: [a, 7], approve: auto, bake: 1h30m, window: {{days: [sun, Saturday], from: 23:00, to: 2:30, zone: utc}}}}\n"
    ))
    .unwrap();
    let [agent, shop, pool, all] = &playbook.steps[..] else { panic!("{playbook:?}") };
    assert_eq!(
        (agent.options.width, agent.options.soak, agent.options.by_zone),
        (Some(IntOrPercent::Count(3)), Some(SignedDuration::ZERO), Some(true))
    );
    assert_eq!(
        (&agent.canary, &agent.gates[..]),
        (&CanaryChoice::PerZone, &[IntOrPercent::Count(2), IntOrPercent::Percent(50)][..])
    );
    assert_eq!([shop, pool].map(|step| step.change_in_words()), ["chart repo/shop 1.10", "v1.33.5, 6.10"]);
    assert_eq!((&pool.later_versions[..], all.later_versions.len()), (&["v1.34.3".into()][..], 0));
    let Stage { contexts, approval, bake, window, .. } = &playbook.stages[0];
    assert_eq!(
        (contexts.join(" "), *approval, *bake),
        ("a 7".into(), Approving::Auto, Some(SignedDuration::from_mins(90)))
    );
    assert_eq!(window.as_ref().unwrap().to_string(), "Sat, Sun 23:00-02:30 UTC");
    assert!(!format!("{playbook:?}").contains("hunter2"));
}

#[test]
fn each_mistake_is_named_with_its_line_and_its_key() {
    let stage = "stages:\n- name: s\n  contexts: [a]\n";
    let window = |fields: &str| format!("{stage}  window: {{{fields}}}");
    let cases = [
        ("  saok: 1m", "line 5: unknown field `saok`; did you mean `soak`?"),
        ("  readyWithin: 1m", "did you mean `ready-within`?"),
        ("stagse: []", "line 5: unknown field `stagse`; did you mean `stages`?"),
        ("  soak: 5", "line 5: soak: \"5\" is not a duration"),
        ("  soak:", "line 5: soak: it has no value"),
        ("  width: 0", "line 5: width: it must be above 0"),
        ("  gates: 50%", "gates: "),
        ("  image: {main: b}", "duplicate"),
        ("  exec: ./x", "line 5: exec: a step for ds cannot have this"),
        ("  to-revision: 3", "line 5: to-revision: each cluster numbers its own"),
        ("  accept: [canary-unclear]", "line 5: accept: canary-unclear is for a person"),
        ("  check: \"true\\e[2K\"", "line 5: check: it has a control character"),
        ("  analysis: none.yaml", "none.yaml: no such file"),
        ("  patch-file: appends.yaml", "could not be made twice"),
        ("- target: ds/agent\n  restart: true", "line 5: target: an earlier step has ds/agent too"),
        ("- target: deplyo/web", "line 5: target: \"deplyo\" is not a kind; did you mean deploy?"),
        ("- target: controlplane", "did you mean control-plane?"),
        (
            "- target: nodes",
            "line 5: target: this step has no change, so nothing would tell when it is done; give `version` or",
        ),
        ("- image: {a: b}", "line 5: target: this key is missing"),
        ("- target: helm/a\n  helm: [c, --atomic]", "line 6: helm: leave Helm's --atomic out"),
        ("- target: helm/a\n  helm: c --set key=hunter2", "helm: "),
        ("- {target: control-plane, version: 1.34}", "line 5: version: \"1.34\" is not a Kubernetes version"),
        ("stages:", "line 5: stages: it has no value"),
        ("stages: []", "line 5: stages: the list is empty"),
        (&format!("{stage}  approve: automatic"), "line 8: approve: \"automatic\" is not `auto` or `manual`"),
        (&format!("{stage}  window:"), "line 8: window: it has no value"),
        (&format!("{stage}- name: t\n  contexts: [b, a]"), "line 9: contexts: a is named twice"),
        (&window("form: '1:00'"), "line 8: unknown field `form`; did you mean `from`?"),
        (&window("from: '1:00', to: '2:00'"), "missing field `zone`"),
        (
            &window("from: '1:00', to: '25:00', zone: UTC"),
            "line 8: window: to: \"25:00\" is not a time of day",
        ),
        (&window("days: [Mon-Fri], from: '1:00', to: '2:00', zone: UTC"), "days: \"Mon-Fri\" is not a day"),
        ("version: 2\nnovel: 1", "line 5: this rollgate reads version 1, not 2"),
        ("---\nname: b", "several documents"),
        (&"- {target: ds/a, restart: true}\n".repeat(100), "steps: there are 101, and the most is 100"),
    ];
    let mut wrong = Vec::new();
    for (rest, expected) in cases {
        let error = read(&format!("{STEP}{rest}\n")).err().unwrap_or_default();
        let is_right =
            error.contains("spring.yaml") && error.contains(expected) && !error.contains("hunter2");
        wrong.extend((!is_right).then(|| format!("{error:?} lacks {expected:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_shipped_playbooks_are_valid() {
    for path in [
        "examples/playbooks/add-on.yaml",
        "examples/playbooks/kubernetes-minor.yaml",
        "src/cli/playbook/demo.yaml",
    ] {
        assert!(PlaybookFile::read(Path::new(path)).unwrap().has_stages(), "{path}");
    }
}
