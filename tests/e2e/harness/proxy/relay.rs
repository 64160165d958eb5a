//! The proxy's HTTP/1.1 side.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, DATE, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

use super::{Action, Caught, Fault, Request, Shared};

type Link = BufStream<TlsStream<TcpStream>>;
type Reply = http::Response<Body>;

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    let provider = CryptoProvider::get_default().context("kube's client has chosen no cryptography")?;
    let config = ServerConfig::builder_with_provider(Arc::clone(provider));
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?).into())
}

pub async fn serve(listener: TcpListener, tls: TlsAcceptor, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let (tls, shared) = (tls.clone(), Arc::clone(&shared));
        connections.spawn(async move {
            let cut = shared.cuts.notified();
            tokio::select! {
                () = cut => {}
                _ = converse(socket, tls, &shared) => {}
            }
        });
    }
}

/// An error breaks the connection.
async fn converse(socket: TcpStream, tls: TlsAcceptor, shared: &Arc<Shared>) -> Result<()> {
    ensure!(!shared.state().cut, "cut");
    socket.set_nodelay(true)?;
    let mut link = BufStream::new(tls.accept(socket).await?);
    loop {
        let (request, body) = read(&mut link).await?;
        let entry = shared.log(&request);
        shared.thawed(&request).await;
        let reply = match shared.fault_for(entry, &request).await {
            None => match shared.forward(entry, &request, body).await {
                // The server may close an idle connection just as the proxy reuses it.
                Err(_) if request.method == "GET" => shared.forward(entry, &request, Vec::new()).await?,
                reply => reply?,
            },
            Some(Fault::Answer(status)) => shared.answer(entry, &status)?,
            Some(Fault::LoseRequest) => bail!("the request is lost"),
            Some(Fault::LoseReply) => return shared.forward(entry, &request, body).await.map(drop),
        };
        write(&mut link, &request, reply, shared).await?;
    }
}

async fn read(link: &mut Link) -> Result<(Request, Vec<u8>)> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(link.read_until(b'\n', &mut head).await? > 0, "the client left");
    }
    let mut fields = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut fields);
    parsed.parse(&head)?;
    let mut headers = http::HeaderMap::new();
    for field in parsed.headers.iter() {
        headers.append(http::HeaderName::try_from(field.name)?, field.value.try_into()?);
    }
    let mut body = vec![0; headers.get(CONTENT_LENGTH).map_or(Ok("0"), |length| length.to_str())?.parse()?];
    link.read_exact(&mut body).await?;
    let request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        uri: parsed.path.unwrap_or_default().to_owned(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        at: Timestamp::now(),
        code: None,
    };
    Ok((request, body))
}

async fn write(link: &mut Link, request: &Request, reply: Reply, shared: &Shared) -> Result<()> {
    let mut expired = std::pin::pin!(shared.expiries.notified());
    let (head, mut body) = reply.into_parts();
    let date = (Timestamp::now() + shared.state().date_shift).strftime("%a, %d %b %Y %T GMT");
    let mut text = format!("HTTP/1.1 {}\r\ndate: {date}\r\ntransfer-encoding: chunked\r\n", head.status);
    for (name, value) in &head.headers {
        if ![DATE, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(name) {
            text += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
        }
    }
    link.write_all(format!("{text}\r\n").as_bytes()).await?;
    // Helm's cache of discovery gets this answer, which has no body.
    if head.status == http::StatusCode::NOT_MODIFIED {
        return Ok(link.flush().await?);
    }
    let mut between_events = true;
    loop {
        link.flush().await?;
        let frame = tokio::select! {
            frame = body.frame() => frame,
            _ = link.fill_buf() => bail!("the client left"),
            () = &mut expired, if request.is_watch() && between_events => {
                let status = json!({"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"});
                chunk(link, format!("{}\n", json!({"type": "ERROR", "object": status})).as_bytes()).await?;
                None
            }
        };
        shared.thawed(request).await;
        let Some(frame) = frame else { break };
        if let Some(data) = frame?.data_ref().filter(|data| !data.is_empty()) {
            between_events = data.ends_with(b"\n");
            chunk(link, data).await?;
        }
    }
    chunk(link, b"").await?;
    Ok(link.flush().await?)
}

async fn chunk(link: &mut Link, data: &[u8]) -> Result<()> {
    Ok(link.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat()).await?)
}

impl Shared {
    fn log(&self, request: &Request) -> usize {
        let log = &mut self.state().log;
        log.push(request.clone());
        log.len() - 1
    }

    async fn thawed(&self, request: &Request) {
        while self.state().frozen.as_mut().is_some_and(|matches| matches(request)) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn fault_for(self: &Arc<Self>, entry: usize, request: &Request) -> Option<Fault> {
        let verdict = {
            let mut state = self.state();
            if !request.uri.starts_with(&state.prefix) {
                return Some(Fault::status(404, "the request lacks the server's path"));
            }
            let mut live = state.rules.iter_mut().filter(|rule| rule.times > 0);
            let rule = live.find_map(|rule| (rule.matches)(request).then_some(rule))?;
            rule.times -= 1;
            match &rule.action {
                Action::Inject(fault) => return Some(fault.clone()),
                Action::Catch(trap) => {
                    let (verdict, receiver) = oneshot::channel();
                    trap.send(Caught { request: request.clone(), verdict, shared: Arc::clone(self), entry })
                        .ok()?;
                    receiver
                }
            }
        };
        verdict.await.unwrap_or(Some(Fault::LoseRequest))
    }

    fn answer(&self, entry: usize, status: &Value) -> Result<Reply> {
        let code = status["code"].as_u64().unwrap_or(500).try_into()?;
        self.state().log[entry].code = Some(code);
        let reply = http::Response::builder().status(code).header(CONTENT_TYPE, "application/json");
        let reply = if code == 429 { reply.header(RETRY_AFTER, "1") } else { reply };
        Ok(reply.body(status.to_string().into_bytes().into())?)
    }

    /// In a task of its own, so that the log gets the outcome even if the connection is cut meanwhile.
    async fn forward(self: &Arc<Self>, entry: usize, request: &Request, body: Vec<u8>) -> Result<Reply> {
        let uri = &request.uri[self.state().prefix.len()..];
        let mut onward =
            http::Request::builder().method(request.method.as_str()).uri(uri).body(body.into())?;
        onward.headers_mut().clone_from(&request.headers);
        onward.headers_mut().remove(HOST);
        let (shared, weight) = (Arc::clone(self), usize::from(request.is_write()));
        shared.state().writes_under_way += weight;
        let reply = tokio::spawn(async move {
            let reply = shared.upstream.send(onward).await;
            let mut state = shared.state();
            state.log[entry].code = reply.as_ref().ok().map(|reply| reply.status().as_u16());
            state.writes_under_way -= weight;
            reply
        });
        let reply =
            reply.await?.inspect_err(|error| eprintln!("the proxy could not relay {request}: {error:?}"))?;
        if reply.status() == 403 { self.note_denial(request, reply).await } else { Ok(reply) }
    }

    async fn note_denial(&self, request: &Request, reply: Reply) -> Result<Reply> {
        let (head, body) = reply.into_parts();
        let status = body.collect().await?.to_bytes();
        // The authorizer's words, which read the same in JSON and in protobuf.
        if String::from_utf8_lossy(&status).contains("is forbidden: User ") {
            self.state().denied_by_rbac.push(request.clone());
        }
        Ok(Reply::from_parts(head, status.into()))
    }
}
