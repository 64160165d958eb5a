//! The `oidc` auth-provider. The lab's server trusts no provider, so it answers each such token with a 401.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tokio_rustls::rustls::{ServerConnection, StreamOwned};

use super::*;

fn id_token(lasts: i64) -> String {
    let claims = json!({"exp": jiff::Timestamp::now().as_second() + lasts});
    format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

/// A provider with the lab's certificate, which gives these tokens: its URL, and each form that it is sent.
fn provider(lab: &Lab, granted: Value) -> (String, mpsc::Receiver<String>) {
    let tls = lab.proxy.tls();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (forms, received)) = (format!("https://{}", listener.local_addr().unwrap()), mpsc::channel());
    let about = json!({"token_endpoint": format!("{url}/token")});
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket));
            let head =
                Vec::from_iter(stream.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut form = String::new();
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut form).unwrap();
            let reply = if form.is_empty() { &about } else { forms.send(form).map(|()| &granted).unwrap() }
                .to_string();
            let _ =
                write!(stream.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{reply}", reply.len());
        }
    });
    (url, received)
}

#[test]
fn a_token_is_refreshed_once_and_the_new_ones_are_left_for_kubectl() {
    let lab = lab!(0);
    let (expired, fresh) = (id_token(-60), id_token(600));
    let (issuer, forms) = provider(&lab, json!({"id_token": fresh, "refresh_token": "second"}));
    let mut config =
        json!({"id-token": expired, "refresh-token": "lab", "client-id": "kube", "idp-issuer-url": issuer});
    let kubeconfig =
        |config: &Value| with_user(&lab, json!({"auth-provider": {"name": "oidc", "config": config}}));
    using(&lab, &kubeconfig(&config), "status").run().exits(1).says("the OIDC provider gave no new token");
    assert!(lab.proxy.requests(|_| true).is_empty());

    config["idp-certificate-authority"] =
        cluster(&mut lab.kubeconfig(User::Operator))["certificate-authority"].take();
    let file = lab.write("kube/config", format!("# mine\n{}", kubeconfig(&config)));
    for _ in 0..2 {
        lab.rollgate("status").env("KUBECONFIG", &file).run().exits(1).says("401").never_says(&fresh);
    }
    assert_eq!(Vec::from_iter(forms.try_iter()), ["grant_type=refresh_token&refresh_token=lab"]);
    assert_eq!(lab.proxy.requests(|_| true)[0].headers["Authorization"], format!("Bearer {fresh}"));
    (config["id-token"], config["refresh-token"]) = (fresh.into(), "second".into());
    assert_eq!(fs::read_to_string(file).unwrap(), format!("# mine\n{}", kubeconfig(&config)));
}
