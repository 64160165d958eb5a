//! Whatever kubectl connects with.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

fn authority(lab: &Lab) -> Vec<u8> {
    fs::read(cluster(&mut lab.kubeconfig(User::Operator))["certificate-authority"].text()).unwrap()
}

#[test]
fn a_list_of_untidy_files_is_merged() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    lab.write("kube/certs/ca.crt", authority(&lab));
    lab.write("kube/empty", "apiVersion: v1\nkind: Config\nclusters: null\ncurrent-context: \"\"\n");
    let (server, namespace) = (lab.proxy.url(), &lab.namespace);
    let windows = format!(
        "\u{feff}# saved by Notepad
current-context: lab
clusters:
- name: lab
  cluster: {{server: '{server}', certificate-authority: certs/ca.crt}}
users:
- name: me
  user: {{token: operator-token}}
contexts:
- name: unused
  context: &base {{cluster: lab}}
- name: lab
  context: {{<<: *base, user: me, namespace: {namespace}}}
"
    );
    let windows: Vec<u8> = windows.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    lab.write("kube/windows", windows);

    sees_the_agent(lab.rollgate(STATUS).env("KUBECONFIG", ":kube/missing:kube/empty:kube/windows"));
}

#[test]
fn no_kubeconfig_names_the_paths_and_the_demo() {
    let lab = lab!(0);
    let listed = lab.rollgate("status").env("KUBECONFIG", "kube/one::kube/two").run();
    listed.exits(1).says("kube/one").says("kube/two").says("rollgate demo");
    lab.rollgate("status").env("KUBECONFIG", "").run().exits(1).says(".kube/config");
    lab.run("status --context lba").exits(1).says("choose from: lab");
}

#[test]
fn a_path_in_the_url_stays_on_every_request_and_the_plugin_runs_once() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.proxy.serve_under("/k8s/clusters/c-1");
    let kubeconfig = with_user(&lab, plugin(&lab, "echo >>runs; grant operator-token"));

    using(&lab, &kubeconfig, "start ds/agent --image main=agent:v2 --soak 0s --yes").run().done();

    agent.rests_at(&[("v1", 1), ("v2", 1)]);
    assert_eq!(lab.proxy.requests(Request::is_eviction).len(), 1);
    assert!(lab.proxy.requests(|request| !request.uri.starts_with("/k8s/clusters/c-1/api")).is_empty());
    assert_eq!(lab.lines("runs").len(), 1);
}

#[test]
fn wrapped_certificate_data_a_token_file_and_a_server_name_work() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    lab.write("kube/token", "operator-token\r\n");
    let mut kubeconfig = with_user(&lab, json!({"tokenFile": "token"}));
    let lines: Vec<_> = authority(&lab).chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    *cluster(&mut kubeconfig) = json!({
        "server": lab.proxy.url(),
        "certificate-authority-data": lines.join("\n"),
        "tls-server-name": "kubernetes.default",
    });
    sees_the_agent(using(&lab, &kubeconfig, STATUS));

    cluster(&mut kubeconfig)["tls-server-name"] = json!("other.example");
    using(&lab, &kubeconfig, STATUS).run().exits(1).says("tls-server-name").never_says("operator-token");
}

#[test]
fn impersonation_takes_on_the_other_users_rights() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    lab.grant_cluster_wide(shipped_rules("viewer"));
    lab.grant_impersonation();
    lab.rollgate("status ds/agent --as guest").by(User::Limited).run().exits(1).says("guest");
    sees_the_agent(lab.rollgate(&format!("{STATUS} --as guest --as-group operators")).by(User::Limited));
}

#[test]
fn a_proxy_url_is_tunnelled_through_with_its_password() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    let (proxy, heads) = tunnel(lab.proxy.url().replace("https://", ""));
    let mut kubeconfig = lab.kubeconfig(User::Operator);
    cluster(&mut kubeconfig)["proxy-url"] = json!(format!("http://me:secret@{proxy}"));

    sees_the_agent(using(&lab, &kubeconfig, STATUS).env("NO_PROXY", "127.0.0.1,<local>,"));

    let head = heads.try_recv().expect("a connection through the proxy");
    assert!(head.starts_with("CONNECT 127.0.0.1:") && head.contains(&BASE64_STANDARD.encode("me:secret")));
}

#[test]
fn the_api_server_itself_is_spoken_to_over_one_connection() {
    let lab = lab!(1);
    let agent = lab.daemon_set("agent").create();
    let mut kubeconfig = lab.admin_kubeconfig();
    let (proxy, heads) = tunnel(cluster(&mut kubeconfig)["server"].text().replace("https://", ""));
    cluster(&mut kubeconfig)["proxy-url"] = json!(format!("http://{proxy}"));
    let console = using(&lab, &kubeconfig, &format!("ds/agent -n {}", lab.namespace)).in_terminal(160, 30);
    console.sees("live").sees("1/1");
    // The first requests each begin a connection, since they cannot know that they will share one.
    heads.try_iter().for_each(drop);

    agent.set_tag("v2");
    console.sees("agent:v2").press(":nodes\r").no_longer_sees("agent:v2").sees(&lab.node(0));
    assert_eq!(heads.try_iter().count(), 0);
}

#[test]
fn kubectls_flags_take_the_place_of_the_contexts_own_or_of_any_kubeconfig() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    let mut kubeconfig = lab.kubeconfig(User::Operator);
    let authority = cluster(&mut kubeconfig)["certificate-authority"].text().to_owned();
    let token = lab.kubeconfig(User::Colleague)["users"][0]["user"]["token"].text().to_owned();
    let bare = |trust: &str| {
        let line =
            format!("{STATUS} -n {} --server {} --token {token} {trust}", lab.namespace, lab.proxy.url());
        lab.rollgate(&line).env("KUBECONFIG", "absent")
    };
    sees_the_agent(bare(&format!("--certificate-authority {authority}")));
    sees_the_agent(bare("--insecure-skip-tls-verify"));
    bare("").run().exits(1).never_says(&token);

    kubeconfig["users"] = json!([kubeconfig["users"][0], {"name": "other", "user": {"token": token}}]);
    kubeconfig["clusters"] = json!([{"name": "real", "cluster": cluster(&mut kubeconfig)}]);
    sees_the_agent(using(&lab, &kubeconfig, &format!("{STATUS} --cluster real --user other")));
    assert!(lab.proxy.requests(|request| request.user() != "colleague").is_empty());
    let mistyped = using(&lab, &kubeconfig, &format!("{STATUS} --cluster real --user ohter"));
    mistyped.run().exits(1).says("has no user \"ohter\"; choose from: other");
}

/// An HTTP proxy that leads only to `target`: its address, and the head of each request.
fn tunnel(target: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (heads, received)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut reader = BufReader::new(client.try_clone().unwrap());
            let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let _ = heads.send(head.collect());
            let mut server = TcpStream::connect(&target).unwrap();
            let mut to_server = server.try_clone().unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            thread::spawn(move || io::copy(&mut reader, &mut to_server));
            thread::spawn(move || io::copy(&mut server, &mut client));
        }
    });
    (address.to_string(), received)
}

#[test]
fn a_server_that_is_gone_is_named_without_its_password() {
    let lab = lab!(0);
    lab.proxy.cut();
    let mut kubeconfig = lab.kubeconfig(User::Operator);
    cluster(&mut kubeconfig)["server"] = json!(lab.proxy.url().replace("://", "://me:hunter2@"));
    let outcome = using(&lab, &kubeconfig, "status").run().exits(1);
    outcome.says(format!("cannot reach {}", lab.proxy.url())).never_says("hunter2");
}

#[test]
fn the_config_file_makes_a_context_read_only_and_a_misspelt_key_is_refused() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    let start = || lab.rollgate("start ds/agent --restart --yes").env("XDG_CONFIG_HOME", lab.folder()).run();

    lab.write("rollgate/config.toml", "\u{feff}version = 1\r\n[contexts.'l*']\r\nreadonly = true\r\n");
    start().refused();
    lab.write("rollgate/config.toml", "version = 1\n[contexts.lab]\nreadonyl = true\n");
    start().exits(1).says("config.toml, line 3").says("readonyl");
    lab.proxy.assert_no_writes();
}
