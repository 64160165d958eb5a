use super::*;

const LAB: &str = "
current-context: lab
clusters: [{name: lab, cluster: {server: 'https://lab.example'}}]
contexts: [{name: lab, context: {cluster: lab, user: me}}]
";

fn parse(text: &str) -> Kubeconfig {
    Kubeconfig::parse(Path::new("config"), text).unwrap()
}

fn refusal(text: &str, context: Option<&str>) -> String {
    parse(text).resolve(context, &Overrides::default()).err().unwrap().to_string()
}

#[test]
fn the_first_file_to_define_a_name_wins() {
    let mut merged = parse("current-context: ''\nclusters: null\nusers: [{name: me, user: {token: first}}]");
    merged.merge(parse(&format!("{LAB}users: [{{name: me, user: {{token: second, as: boss}}}}]")));
    merged.merge(parse("current-context: other\ncontexts: [{name: other, context: null}]"));
    let resolved = merged.resolve(None, &Overrides::default()).unwrap();
    assert_eq!((resolved.context.as_str(), resolved.namespace.as_str()), ("lab", "default"));
    assert_eq!((resolved.user.token.as_deref(), resolved.user.impersonate), (Some("first"), None));
    assert_eq!(merged.context_names(), ["lab", "other"]);
}

#[test]
fn paths_count_from_the_file_and_a_bare_command_from_the_path_variable() {
    let folder = tempfile::tempdir().unwrap();
    let users = "users:\n- {name: a, user: {tokenFile: t, client-key: /k, exec: {command: ./get, args: null}}}\n\
                 - {name: b, user: {exec: {command: aws, env: [{name: N, value: 1}]}}}";
    std::fs::write(folder.path().join("config"), users).unwrap();
    let users = Kubeconfig::read(&folder.path().join("config")).unwrap().users;
    let command = |name: &str| users[name].exec.clone().unwrap().command;
    assert_eq!(
        (&users["a"].token_file, &users["a"].client_key),
        (&Some(folder.path().join("t")), &Some("/k".into()))
    );
    assert_eq!((command("a"), command("b")), (folder.path().join("get"), "aws".into()));
}

#[test]
fn each_gap_is_named_with_the_way_out() {
    assert!(refusal("", None).contains("rollgate demo"));
    assert!(refusal(LAB, Some("lba")).ends_with("no context \"lba\"; choose from: lab"));
    assert!(refusal(&LAB.replace("current-context: lab", ""), None).contains("no current-context"));
    assert!(refusal(&LAB.replace("cluster: lab,", "cluster: gone,"), None).contains("\"gone\""));
    assert!(refusal(&LAB.replace("https://lab.example", ""), None).contains("needs a server"));
    assert!(
        parse(LAB).resolve(None, &Overrides::default()).unwrap().impersonate(None, &["ops".into()]).is_err()
    );
}

#[test]
fn a_server_keeps_its_path_and_loses_its_password() {
    let shown = |server| server_url(server).map(|url| url.to_string());
    assert_eq!(
        shown("https://me:hunter2@lab.example:6443/k8s/c-1?k=v").unwrap(),
        "https://lab.example:6443/k8s/c-1"
    );
    assert_eq!(shown("lab.example:6443").unwrap(), "https://lab.example:6443/");
    assert_eq!(shown("ftp://lab.example"), None);
}

#[test]
fn no_complaint_about_a_file_quotes_a_credential() {
    let broken = [
        "users: [{name: me, user: hunter2}]",
        "users: [{name: me, user: {token: \"hunter2}}]",
        "users: [{name: me, user: {token: *hunter2}}]",
        "users: [{name: me, user: {token: !!int hunter2}}]",
        "users: [{name: me, user: {exec: {provideClusterInfo: hunter2}}}]",
        "users:\n- user:\n    token: hunter2\n   name: me",
        "hunter2",
    ];
    for text in broken {
        let error = Kubeconfig::parse(Path::new("config"), text).err().map(|error| error.to_string());
        assert!(
            error.as_ref().is_some_and(|error| error.contains("line") && !error.contains("hunter2")),
            "{text}: {error:?}"
        );
    }
}

#[test]
fn a_secret_may_neither_run_a_program_nor_name_a_file() {
    let with_user = |user: &str| format!("{LAB}users: [{{name: me, user: {{{user}}}}}]");
    let cases = [
        ("exec", with_user("exec: {command: 'true'}")),
        ("auth-provider", with_user("auth-provider: {name: gcp}")),
        ("tokenFile", with_user("tokenFile: t")),
        ("client-certificate", with_user("client-certificate: c")),
        ("client-key", with_user("client-key: k")),
        ("certificate-authority", LAB.replace("{server:", "{certificate-authority: ca, server:")),
    ];
    for (key, text) in cases {
        assert!(Kubeconfig::resolve_untrusted(&text).err().unwrap().contains(&format!("`{key}`")));
    }
    assert!(
        Kubeconfig::resolve_untrusted(&with_user("token: t").replace("current-context: lab", "")).is_ok()
    );
}

#[test]
fn a_pod_uses_its_service_account() {
    let folder = tempfile::tempdir().unwrap();
    let resolved = || ResolvedContext::of_service_account(folder.path(), "2001:db8::1", "443");
    assert!(resolved().is_none());
    std::fs::write(folder.path().join("token"), "t").unwrap();
    std::fs::write(folder.path().join("namespace"), "ops\n").unwrap();
    let resolved = resolved().unwrap();
    assert_eq!(
        (resolved.server().as_str(), resolved.namespace.as_str()),
        ("https://[2001:db8::1]:443", "ops")
    );
}
