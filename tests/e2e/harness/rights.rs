//! Who may do what.

use std::fs;

use serde_json::{Value, json};

use super::plane::OPERATORS;
use super::{Api, Json, Lab, User, wait_until};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The rules of the role in `docs/rbac/NAME.yaml`.
pub fn shipped_rules(name: &str) -> Value {
    let file = format!("{}/docs/rbac/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(file).expect("a role's file");
    serde_saphyr::from_str::<Value>(&text).expect("a role")["rules"].take()
}

pub(super) fn bind_operators(api: &Api) {
    bind(api, Subject::Group(OPERATORS), None, shipped_rules("operator"));
}

impl Lab {
    /// Grants RBAC `rules` to [`User::Limited`], in the lab's namespace.
    pub fn grant(&self, rules: Value) {
        self.grant_to(User::Limited, rules);
    }

    /// Only in the lab's namespace, since other tests have the same operators.
    pub fn grant_to(&self, user: User, rules: Value) {
        bind(&self.api, Subject::User(&self.user_name(user)), Some(&self.namespace), rules);
    }

    /// Grants RBAC `rules` to [`User::Limited`], everywhere.
    pub fn grant_cluster_wide(&self, rules: Value) {
        bind(&self.api, Subject::User(&self.user_name(User::Limited)), None, rules);
    }

    /// Lets [`User::Limited`] use `--as` and `--as-group`.
    pub fn grant_impersonation(&self) {
        let rule = json!({"apiGroups": [""], "resources": ["users", "groups"], "verbs": ["impersonate"]});
        self.grant_cluster_wide(json!([rule]));
    }

    /// rollgate shows much that it may not read as unknown and goes on, so a test could pass without a right.
    pub(super) fn assert_the_operator_role_was_enough(&self) {
        let operators = [User::Operator, User::Colleague].map(|user| self.user_name(user));
        let mut denied = self.proxy.denied_by_rbac();
        denied.retain(|request| {
            let is_impersonating = request.headers.contains_key("impersonate-user");
            // A workload cluster's kubeconfig has an optional role of its own.
            let is_optional = request.resource() == "secrets";
            operators.iter().any(|name| name == request.user()) && !is_impersonating && !is_optional
        });
        let denied: Vec<_> = denied.iter().map(ToString::to_string).collect();
        assert!(denied.is_empty(), "docs/rbac/operator.yaml does not allow {denied:#?}");
    }
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    User(&'a str),
    Group(&'a str),
}

fn bind(api: &Api, subject: Subject, namespace: Option<&str>, rules: Value) {
    let (kind, name, mut review) = match subject {
        Subject::User(name) => ("User", name, json!({"spec": {"user": name}})),
        Subject::Group(name) => ("Group", name, json!({"spec": {"groups": [name]}})),
    };
    let metadata = json!({"generateName": format!("{name}-")});
    // The authorizer learns of a binding a moment later. A made-up right shows when it has.
    let probe = format!("probe-{}", fastrand::u64(..));
    let mut rules = rules.items().to_vec();
    rules.push(json!({"apiGroups": [""], "resources": [probe], "verbs": ["get"]}));
    let role = json!({"metadata": metadata, "rules": rules});
    let role = api.create(&format!("/apis/{RBAC}/v1/clusterroles"), role);
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role.name()},
        "subjects": [{"apiGroup": RBAC, "kind": kind, "name": name}],
    });
    let bindings = match namespace {
        Some(namespace) => format!("/apis/{RBAC}/v1/namespaces/{namespace}/rolebindings"),
        None => format!("/apis/{RBAC}/v1/clusterrolebindings"),
    };
    api.create(&bindings, binding);
    review["spec"]["resourceAttributes"] = json!({"namespace": namespace, "verb": "get", "resource": probe});
    let ask = || api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review.clone());
    wait_until("the rights to take effect", ask, |review| review["status"]["allowed"] == true);
}
