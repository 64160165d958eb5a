//! Makes HTTP clients. kube's own speak only HTTP/1.1, which takes a connection, and two round trips to open it,
//! for each watch. These offer HTTP/2 as well, and the server or a proxy before it chooses.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{
    Body, ConfigExt,
    middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer},
};
use rustls::{ClientConfig, pki_types::ServerName};
use tower::{BoxError, Service, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The default of 16 KiB makes a large list slow to write.
const FRAME_BYTES: u32 = 256 << 10;

#[derive(Clone, Copy)]
pub enum Protocol {
    /// HTTP/2 if the server or a proxy before it agrees.
    Negotiated,
    Http1,
}

/// All that a client is made from. Each that it makes has connections of its own, and they share one login.
pub struct Transport {
    base: BaseUriLayer,
    login: Option<AuthLayer>,
    impersonation: ExtraHeadersLayer,
    tls: ClientConfig,
    server_name: Option<ServerName<'static>>,
    proxy: Option<Uri>,
    compresses: bool,
}

impl Transport {
    pub fn new(config: &kube::Config) -> kube::Result<Self> {
        let server_name = config.tls_server_name.clone().map(ServerName::try_from).transpose();
        Ok(Self {
            base: config.base_uri_layer(),
            login: config.auth_layer()?,
            impersonation: config.extra_headers_layer()?,
            tls: config.rustls_client_config()?,
            server_name: server_name
                .map_err(|_| kube::Error::Service("tls-server-name is no host name".into()))?,
            proxy: config.proxy_url.clone(),
            compresses: !config.disable_compression,
        })
    }

    pub fn client(&self, protocol: Protocol) -> kube::Client {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let Some(proxy) = self.proxy.clone() else { return self.over(tcp, protocol) };
        let login = proxy.authority().and_then(|it| basic_login(it.as_str().rsplit_once('@')?.0));
        if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) {
            return self.over(SocksV5::new(proxy, tcp), protocol);
        }
        let to_proxy = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        let tunnel = Tunnel::new(proxy, to_proxy.enable_http1().wrap_connector(tcp));
        self.over(login.into_iter().fold(tunnel, Tunnel::with_auth), protocol)
    }

    fn over<C>(&self, connector: C, protocol: Protocol) -> kube::Client
    where
        C: Service<Uri> + Clone + Send + Sync + 'static,
        C::Response: Connection + Read + Write + Send + Unpin + 'static,
        C::Future: Send + 'static,
        C::Error: Into<BoxError>,
    {
        let mut tls = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        if let Some(name) = self.server_name.clone() {
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let mut connector = TimeoutConnector::new(match protocol {
            Protocol::Negotiated => tls.enable_all_versions().wrap_connector(connector),
            Protocol::Http1 => tls.enable_http1().wrap_connector(connector),
        });
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let http: legacy::Client<_, Body> = legacy::Builder::new(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .http2_max_frame_size(FRAME_BYTES)
            .build(connector);
        let service = ServiceBuilder::new()
            .layer(&self.base)
            .layer(DecompressionLayer::new().gzip(self.compresses))
            .option_layer(self.login.as_ref())
            .layer(&self.impersonation)
            .map_err(BoxError::from)
            .service(http);
        kube::Client::new(service, "default")
    }
}

/// From the `user:password` of a URL.
pub fn basic_login(encoded: &str) -> Option<HeaderValue> {
    let plain: Vec<u8> = percent_encoding::percent_decode_str(encoded).collect();
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(plain))).ok()?;
    value.set_sensitive(true);
    Some(value)
}
