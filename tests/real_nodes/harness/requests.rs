//! HTTP requests to pods and node ports, from outside the nodes.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Json, images, node};

const TIMEOUT: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(20);

pub fn pod_address(pod: &Value) -> SocketAddr {
    format!("{}:{}", pod["status"]["podIP"].text(), images::PORT).parse().expect("a pod with an address")
}

pub fn node_port(service: &Value, node: &str) -> SocketAddr {
    format!("{}:{}", node::address(node), service["spec"]["ports"][0]["nodePort"])
        .parse()
        .expect("a node port")
}

/// The body of a 200, over a new connection.
pub fn get(address: SocketAddr, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").context("no reply")?;
    ensure!(head.split(' ').nth(1) == Some("200"), "{head}");
    Ok(body.trim().to_owned())
}

/// Sends 50 requests a second while `work` runs, to each address in turn, as a load balancer with no health check
/// would. One that hangs delays no other.
pub fn during(addresses: &[SocketAddr], work: impl FnOnce()) -> Vec<Result<String>> {
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let sender = scope.spawn(move || {
            let (replies, collected) = mpsc::channel();
            for &address in addresses.iter().cycle() {
                if ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
                let replies = replies.clone();
                thread::spawn(move || replies.send(get(address, "/").context(address)));
            }
            drop(replies);
            collected.into_iter().collect()
        });
        work();
        drop(working);
        sender.join().expect("the replies")
    })
}
