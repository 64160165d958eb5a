//! Helm releases, with the real Helm 3 and Helm 4, and the policies that guard a gate.

mod guard;
mod playbook;
mod refusals;
mod upgrades;

use std::{env, fs, path::PathBuf, process::Command};

use crate::harness::{Json, Lab, Outcome, Rollgate, User, Value, Workload, json, programs, shipped_rules};

const HELM_3: &str = "3.19.0";
const HELM_4: &str = "4.2.0";
const START: &str = "start helm/shop --soak 1s --yes";
const PASSWORD: &str = "first-password";

/// The release `shop` at `v1`. Its chart names every field of every gate, until `pace` is 0.
struct Shop<'a> {
    lab: &'a Lab,
    helm: PathBuf,
    agent: Workload<'a>,
    db: Workload<'a>,
    web: Workload<'a>,
}

impl<'a> Shop<'a> {
    fn install(lab: &'a Lab, version: &str) -> Self {
        let rolling = |fields| json!({"type": "RollingUpdate", "rollingUpdate": fields});
        let drafts = [
            (lab.daemon_set("agent"), json!({"updateStrategy": rolling(json!({"maxUnavailable": "PACE"}))})),
            (lab.stateful_set("db", 2), json!({"updateStrategy": rolling(json!({"partition": 0}))})),
            (
                lab.deployment("web", 2),
                json!({"strategy": rolling(json!({"maxSurge": "PACE"})), "progressDeadlineSeconds": 900}),
            ),
        ];
        fs::create_dir_all(lab.folder().join("chart/templates")).expect("a folder");
        for (draft, settings) in &drafts {
            let name = draft.manifest.name();
            let plain = draft.clone().tagged(&format!("{{{{ .Values.{name} | default .Values.tag }}}}"));
            let paced = plain
                .clone()
                .spec(settings.clone())
                .manifest
                .to_string()
                .replace(r#""PACE""#, " {{ .Values.pace }} ");
            let text = format!(
                "{{{{ if int .Values.pace }}}}\n{paced}\n{{{{ else }}}}\n{}\n{{{{ end }}}}",
                plain.manifest
            );
            lab.write(&format!("chart/templates/{name}.yaml"), text);
        }
        let object = |kind: &str, metadata: &str, rest: &str| {
            format!("{{apiVersion: v1, kind: {kind}, metadata: {{{metadata}}}, {rest} }}\n---\n")
        };
        let others = [
            object("ConfigMap", "name: config", "data: {mode: {{ .Values.mode }} }"),
            object("Secret", "name: login", "stringData: {password: {{ .Values.login }} }"),
            object(
                "ConfigMap",
                "name: {{ .Values.hook }}, annotations: {helm.sh/hook: post-upgrade}",
                "data: {}",
            ),
        ];
        lab.write("chart/templates/others.yaml", others.concat());
        lab.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        lab.write(
            "chart/values.yaml",
            format!("{{tag: v1, mode: tunnel, pace: 2, hook: migrate, login: {PASSWORD}}}"),
        );
        let for_the_chart = json!([
            {"apiGroups": ["", "apps"], "resources": ["configmaps", "daemonsets", "deployments", "statefulsets"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["login"], "verbs": ["patch"]},
        ]);
        for user in [User::Operator, User::Colleague] {
            lab.grant_to(user, shipped_rules("helm"));
            lab.grant_to(user, for_the_chart.clone());
        }
        let helm = programs::helm(version);
        run_helm(lab, &helm, "install shop ./chart").done();
        let [agent, db, web] = drafts.map(|(draft, _)| draft.ready());
        Self { lab, helm, agent, db, web }
    }

    fn rollgate(&self, line: &str) -> Rollgate<'a> {
        let usual = env::var_os("PATH").unwrap_or_default();
        let folders = [self.helm.with_file_name("")].into_iter().chain(env::split_paths(&usual));
        self.lab.rollgate(line).env("PATH", env::join_paths(folders).expect("a search path"))
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        self.rollgate(line).run()
    }

    #[track_caller]
    fn helm(&self, line: &str) -> Outcome {
        run_helm(self.lab, &self.helm, line).done()
    }

    fn workloads(&self) -> [&Workload<'a>; 3] {
        [&self.agent, &self.db, &self.web]
    }

    fn settings(&self) -> [Value; 3] {
        self.workloads().map(Workload::settings)
    }

    fn mode(&self) -> Value {
        self.lab.api.get(&self.lab.path("v1", "configmaps/config"))["data"]["mode"].take()
    }

    #[track_caller]
    fn settles_on(&self, tag: &str) {
        self.workloads().iter().for_each(|workload| workload.settles_on(tag, 2));
    }

    #[track_caller]
    fn rests_at_canaries(&self, tag: &str) {
        self.agent.rests_at(&[("v1", 1), (tag, 1)]);
        self.db.rests_at(&[("v1", 1), (tag, 1)]);
        self.web.rests_at(&[("v1", 2), (tag, 1)]);
    }

    /// Neither a stored revision nor a ReplicaSet may bring anything of rollgate's back.
    #[track_caller]
    fn has_no_trace(&self, revisions: usize) {
        assert_eq!(self.helm("history shop -o json").json().items().len(), revisions);
        for revision in 1..=revisions {
            self.helm(&format!("get manifest shop --revision {revision}"))
                .never_says("rollgate")
                .never_says("OnDelete");
        }
        self.lab.kubectl("get ds,sts,deploy,rs -o json", "").done().never_says("rollgate/");
    }
}

fn run_helm(lab: &Lab, helm: &PathBuf, line: &str) -> Outcome {
    let mut command = Command::new(helm);
    command.args(line.split(' ')).current_dir(lab.folder()).env_clear().env("HOME", lab.folder());
    command.env("KUBECONFIG", lab.write("helm-admin.json", lab.admin_kubeconfig().to_string()));
    Outcome::new(format!("helm {line}"), command.output().expect("Helm's output"))
}
