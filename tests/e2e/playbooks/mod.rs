//! Playbooks. Each context is a lab of its own, with its own address, namespace and nodes.

mod console;
mod kinds;
mod stepping_in;
mod stops;

use crate::harness::*;

const AGENT: &str = "- {target: ds/agent, image: {main: 'agent:v2'}, soak: 1s, width: 100%}\n";
const WEB: &str = "- {target: deploy/web, image: {main: 'web:v2'}, soak: 1s, width: 100%}\n";
const AUTO: &str = "approve: auto";
const WAITING: &str = "awaiting-approval";

/// The contexts `test-eu` and `prod-eu`. Commands run in the first one's folder.
struct Estate {
    staging: Lab,
    production: Lab,
}

impl Estate {
    fn new(nodes: usize) -> Option<Self> {
        Some(Self { staging: Lab::shared(nodes)?, production: Lab::shared(nodes)? })
    }

    fn labs(&self) -> [&Lab; 2] {
        [&self.staging, &self.production]
    }

    fn agents(&self) -> [Workload<'_>; 2] {
        self.labs().map(|lab| lab.daemon_set("agent").create())
    }

    /// `rules` are each stage's further keys.
    fn write(&self, steps: &str, rules: [&str; 2]) {
        let stages = format!(
            "- {{name: staging, contexts: [test-eu], {}}}\n- {{name: production, contexts: [prod-eu], {}}}",
            rules[0], rules[1]
        );
        write(&self.staging, &format!("{steps}stages:\n{stages}"));
    }

    fn as_user(&self, user: User, line: &str) -> Rollgate<'_> {
        let mut config = self.staging.kubeconfig(user);
        let named = || ["test-eu", "prod-eu"].into_iter().zip(self.labs());
        config["clusters"] = named().map(|(name, lab)| json!({"name": name, "cluster": lab.kubeconfig(user)["clusters"][0]["cluster"]})).collect();
        config["contexts"] = named().map(|(name, lab)| json!({"name": name, "context": {"cluster": name, "user": "user", "namespace": lab.namespace}})).collect();
        config["current-context"] = "test-eu".into();
        let file = format!("estate-{}.json", fastrand::u64(..));
        self.staging.write(&file, config.to_string());
        // A relative path, which must hold in the playbook's folder too.
        self.staging.rollgate(&format!("{line} -f {FILE}")).by(user).env("KUBECONFIG", file)
    }

    fn rollgate(&self, line: &str) -> Rollgate<'_> {
        self.as_user(User::Operator, line)
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        self.rollgate(line).run()
    }

    #[track_caller]
    fn by_colleague(&self, line: &str) -> Outcome {
        self.as_user(User::Colleague, line).run()
    }

    #[track_caller]
    fn states(&self) -> Vec<String> {
        states(self.by_colleague("status -o json"))
    }
}

pub const FILE: &str = "plans/spring.yaml";

pub fn write(lab: &Lab, steps: &str) {
    lab.write(FILE, format!("version: 1\nname: spring-upgrade\nticket: CHG-1234\nsteps:\n{steps}"));
}

#[track_caller]
pub fn states(status: Outcome) -> Vec<String> {
    status.done().json()["steps"].items().iter().map(|row| row["state"].text().to_owned()).collect()
}

/// A window that opens six hours from now.
fn closed_window() -> [String; 2] {
    [6, 7].map(|hours| {
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)).strftime("%H:%M").to_string()
    })
}
