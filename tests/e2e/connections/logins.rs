//! Credential plugins, and logins that run out.

use super::*;

/// From now on the server answers this user with a 401.
fn expire(lab: &Lab, user: &'static str) {
    lab.proxy.inject(Fault::status(401, "Unauthorized"), usize::MAX, move |request| request.user() == user);
    lab.proxy.expire_watches();
}

#[test]
fn a_plugin_that_fails_is_explained_and_its_output_is_not_shown() {
    let lab = lab!(0);
    let garbled = with_user(&lab, plugin(&lab, "echo 'token: hunter2: x'"));
    using(&lab, &garbled, "status")
        .run()
        .exits(1)
        .says("bin/token printed no ExecCredential")
        .never_says("hunter2");

    let failing = with_user(&lab, plugin(&lab, "echo 'run sso login' >&2; grant hunter2; exit 3"));
    using(&lab, &failing, "status").run().exits(1).says("run sso login").never_says("hunter2");

    let missing = json!({"exec": {"command": "no-such-plugin", "installHint": "Ask the platform team."}});
    using(&lab, &with_user(&lab, missing), "status").run().exits(1).says("Ask the platform team.");
}

#[test]
fn a_plugin_is_told_about_the_cluster_and_gets_its_variables() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    let mut user = plugin(&lab, r#"printf %s "$KUBERNETES_EXEC_INFO" >info; grant "$WHO-$1""#);
    let more =
        json!({"provideClusterInfo": true, "args": ["token"], "env": [{"name": "WHO", "value": "operator"}]});
    json_patch::merge(&mut user["exec"], &more);

    sees_the_agent(using(&lab, &with_user(&lab, user), STATUS));

    let info: Value = serde_json::from_str(&lab.lines("info").concat()).unwrap();
    assert_eq!(
        (&info["spec"]["interactive"], info["spec"]["cluster"]["server"].text()),
        (&json!(false), &*lab.proxy.url())
    );
}

#[test]
fn a_plugin_prompts_before_the_console_opens_and_never_on_it() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    let script = r#"
        if [ -t 0 ]; then printf 'Who are you? ' >&2; read -r who; grant "$who-token"
        elif [ -e renewed ]; then grant colleague-token
        else echo 'SPOILER' >&2; echo 'session ended' >&2; exit 1
        fi"#;
    let console = using(&lab, &with_user(&lab, plugin(&lab, script)), "ds/agent").in_terminal(160, 30);
    console.sees("Who are you?").press("operator\r").sees("live");

    expire(&lab, "operator");
    console.sees("stale").sees("login has expired");

    lab.write("renewed", "");
    console.no_longer_sees("stale").sees("live");
    assert!(!String::from_utf8_lossy(&console.received()).contains("SPOILER"));
}

#[test]
fn a_token_is_renewed_before_it_expires() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(10);
    let script = format!(
        r#"if [ -e ran ]; then grant colleague-token; else : >ran; grant operator-token ',"expirationTimestamp":"{soon}"'; fi"#
    );
    sees_the_agent(using(&lab, &with_user(&lab, plugin(&lab, &script)), STATUS));
    assert!(!lab.proxy.requests(|request| request.user() == "colleague").is_empty());
}

#[test]
fn a_rollout_goes_on_once_the_operator_has_logged_in_again() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --image main=agent:v2 --soak 0s --yes").done();
    let second = lab.proxy.trap_nth(2, Request::is_eviction);
    let mut approval =
        using(&lab, &lab.kubeconfig(User::Operator), "approve ds/agent --width 1 --yes").spawn();

    let eviction = second.wait();
    expire(&lab, "operator");
    eviction.fail(Fault::status(401, "Unauthorized"));
    approval.says("login has expired");
    assert_eq!(lab.proxy.removed().len(), 2);

    // Logging in also switched the current context, which a running rollgate must not follow.
    let mut renewed = lab.kubeconfig(User::Colleague);
    renewed["current-context"] = json!("elsewhere");
    lab.write("kube/config", renewed.to_string());
    approval.finish().done().never_says("-token");
    agent.settles_on("v2", 4);
}

#[test]
fn a_context_that_now_leads_to_another_server_is_not_followed() {
    let (lab, other) = (lab!(1), lab!(0));
    lab.daemon_set("agent").create();
    let console = using(&lab, &lab.kubeconfig(User::Operator), "ds/agent").in_terminal(200, 30);
    console.sees("live");

    lab.write("kube/config", other.kubeconfig(User::Colleague).to_string());
    expire(&lab, "operator");

    console.sees("now leads to");
    assert!(other.proxy.requests(|_| true).is_empty());
}
