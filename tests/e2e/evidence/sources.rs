//! Reaching Prometheus: logins, certificates, and servers that misbehave.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn configure(lab: &Lab, prometheus: &str) {
    lab.write("home-operator/.config/rollgate/config.toml", format!("[prometheus]\n{prometheus}"));
}

#[test]
fn a_url_is_verified_against_the_ca_file() {
    let lab = lab!(2);
    let [certificate, key] = lab.server_identity();
    let (_db, monitor) =
        (lab.stateful_set("db", 3).create(), Monitor::start(&lab, 3, Some([&certificate, &key])));
    let (start, url) = (format!("{START} --analysis health.yaml --dry-run"), &monitor.prometheus.url);
    configure(&lab, &format!("url = '{url}'"));
    lab.run(&start).asks_to_accept("evidence-missing").says("ca-file");
    configure(&lab, &format!("url = '{url}'\nca-file = '{}'", certificate.display()));
    lab.run(&start).done().says("on 3 of 3 pods").says(format!("asked of {url}"));
}

#[test]
fn a_login_goes_only_to_its_own_address_and_is_never_shown() {
    let lab = lab!(2);
    let _db = lab.stateful_set("db", 3).create();
    let heads = Arc::new(Mutex::new(Vec::new()));
    let [own, other] = [(); 2].map(|()| {
        let heads = Arc::clone(&heads);
        serve(move |head| {
            heads.lock().unwrap().push(head.to_lowercase());
            reply("401 Unauthorized", head)
        })
    });
    lab.write("health.yaml", format!("{PACE}metrics:\n{LATENCY}"));
    lab.write("home-operator/.config/rollgate/token", "hunter2\r\n");
    configure(
        &lab,
        &format!("url = 'http://{own}/prometheus'\ntoken-file = 'token'\nheaders.X-Scope-OrgID = 'tenant-7'"),
    );

    let start = format!("{START} --analysis health.yaml");
    lab.run(&start)
        .refused()
        .says("answered 401: check the token-file")
        .never_says("hunter2")
        .never_says("tenant-7");
    let head = heads.lock().unwrap().pop().unwrap();
    assert!(head.starts_with("get /prometheus/api/v1/query_range?"), "{head}");
    assert!(
        head.contains("authorization: bearer hunter2") && head.contains("x-scope-orgid: tenant-7"),
        "{head}"
    );
    lab.run(&format!("{start} --prometheus http://{other}")).refused();
    let head = heads.lock().unwrap().iter().find(|head| head.contains(&other)).cloned().unwrap();
    assert!(!head.contains("hunter2") && !head.contains("tenant-7"), "{head}");
    lab.run(&format!("{start} --prometheus http://me:hunter2@{other}")).exits(2).never_says("hunter2");
}

#[test]
fn a_reply_has_a_size_limit_and_must_be_prometheuss() {
    let lab = lab!(2);
    let _db = lab.stateful_set("db", 3).create();
    lab.write("health.yaml", format!("{PACE}metrics:\n{LATENCY}"));
    let start =
        |address| lab.run(&format!("{START} --analysis health.yaml --prometheus http://{address}")).refused();
    start(serve(|_| reply("200 OK", &" ".repeat(33 << 20)))).says("more than 32 MiB");
    start(serve(|_| reply("200 OK", "<html>Sign in</html>"))).says("check that the address leads to its API");
}

#[test]
fn a_server_that_never_answers_is_no_pass_and_is_not_asked_by_hold_or_abort() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 3).create();
    let (silent, connections) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    configure(&lab, &format!("url = 'http://{}'", silent.local_addr().unwrap()));
    lab.write("health.yaml", format!("{PACE}metrics:\n{LATENCY}"));
    let start = format!("{START} --analysis health.yaml --accept evidence-missing");
    lab.run(&start).done().says("unclear").says("did not answer within 10s");

    let counted = Arc::clone(&connections);
    let counter = serve(move |_| reply("500 Error", &counted.fetch_add(1, Ordering::SeqCst).to_string()));
    configure(&lab, &format!("url = 'http://{counter}'"));
    lab.run("hold sts/db --yes").done();
    lab.run("abort sts/db --yes").done();
    db.settles_on("v1", 3);
    assert_eq!(connections.load(Ordering::SeqCst), 0);
}
