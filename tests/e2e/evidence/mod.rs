//! New against old: an analysis on a real Prometheus, the built-in signals, and a hand-over's safeguards.

mod built_in;
mod handover;
mod queries;
mod sources;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::harness::*;

const PACE: &str = "warmUp: 0s\ninterval: 1s\n";
/// A busy machine may miss a scrape.
const LATENCY: &str = "- name: latency\n  query: last_over_time(reply_seconds{pod=~\"$name-.*\"}[1m])\n";
const START: &str = "start sts/db --image main=db:v2 --soak 5s --yes";
const APPROVE: &str = "approve sts/db --yes";

/// Serves each request's head to `answer`, on loopback, and sends back what that returns.
fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let reply = answer(&head.collect::<Vec<_>>().join("\n"));
            let _ = stream.write_all(&reply);
        }
    });
    address
}

fn reply(status: &str, body: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
}

/// A Prometheus that scrapes what the test sets. A StatefulSet's pods keep their names, so a new pod's figures can
/// be there before it is, and no test races the scrape.
struct Monitor {
    prometheus: Prometheus,
    page: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Monitor {
    /// Pods `db-0` and on answer in about 0.1 s. Each `trouble{kind="X"}` fires the alert X, which is critical
    /// unless it is Mild.
    fn start(lab: &Lab, pods: usize, tls: Option<[&std::path::Path; 2]>) -> Self {
        let page = Arc::new(Mutex::new(BTreeMap::new()));
        let served = Arc::clone(&page);
        let exporter = serve(move |_| {
            let lines: String =
                served.lock().unwrap().iter().map(|(series, value)| format!("{series} {value}\n")).collect();
            reply("200 OK", &lines)
        });
        let alert = |(name, severity)| {
            let expr = format!(r#"sum(last_over_time(trouble{{kind="{name}"}}[1m]))"#);
            json!({"alert": name, "expr": expr, "labels": {"severity": severity}})
        };
        let rules = json!(
            [("Old", "critical"), ("New", "critical"), ("Later", "critical"), ("Mild", "warning")].map(alert)
        );
        let job = json!({"job_name": "lab", "static_configs": [{"targets": [exporter]}]});
        let monitor =
            Self { prometheus: Prometheus::start(lab.folder(), "127.0.0.1", job, rules, tls), page };
        (0..pods).for_each(|pod| monitor.put(&latency_of(pod), 0.1 + 0.001 * pod as f64));
        monitor.prometheus.until("reply_seconds offset 4s");
        lab.write("health.yaml", format!("{PACE}metrics:\n{LATENCY}"));
        monitor
    }

    fn put(&self, series: &str, value: f64) {
        self.page.lock().unwrap().insert(series.to_owned(), value.to_string());
    }

    /// Returns once Prometheus has it.
    fn set(&self, series: &str, value: f64) {
        self.put(series, value);
        let test = if value.is_nan() { format!("!= {series}") } else { format!("== {value}") };
        self.prometheus.until(&format!("{series} {test}"));
    }

    fn fire(&self, alert: &str) {
        self.put(&format!(r#"trouble{{kind="{alert}"}}"#), 1.0);
        // A step later, so that the latest sample of any reader has it.
        self.prometheus.until(&format!(r#"ALERTS{{alertname="{alert}"}} offset 2s"#));
    }

    fn address(&self) -> String {
        format!("--prometheus {}", self.prometheus.url)
    }

    fn flags(&self) -> String {
        format!("--analysis health.yaml {}", self.address())
    }
}

fn latency_of(pod: usize) -> String {
    format!(r#"reply_seconds{{pod="db-{pod}"}}"#)
}

#[track_caller]
fn signal<'s>(status: &'s Value, name: &str) -> &'s Value {
    let found = status["canary"]["signals"].items().iter().find(|signal| signal["name"] == name);
    found.unwrap_or_else(|| panic!("no signal {name} in {}", status["canary"]))
}

/// The canary's verdict, and that signal's.
#[track_caller]
fn verdicts<'s>(status: &'s Value, name: &str) -> (&'s str, &'s str) {
    (status["canary"]["verdict"].text(), signal(status, name)["verdict"].text())
}
