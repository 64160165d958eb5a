//! Which proxy a server is reached through, by Go's rules.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use crate::cluster::ConnectError;

/// `configured` is the kubeconfig's `proxy-url`, which `NO_PROXY` does not override.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    env: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, ConnectError> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .filter_map(|name| env(name))
            .find(|value| !value.is_empty())
    };
    let from_environment = || {
        let is_exempt =
            variable("NO_PROXY").unwrap_or_default().split(',').any(|entry| exempts(entry, server));
        let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        variable(name).filter(|_| !is_exempt && !is_loopback(server))
    };
    let Some(proxy) = configured.map(str::to_owned).or_else(from_environment) else { return Ok(None) };
    let url = if proxy.contains("://") { proxy.parse::<Uri>() } else { format!("http://{proxy}").parse() };
    match url {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")) => Ok(Some(url)),
        // Not quoted: it may hold a password.
        _ => Err(ConnectError::Unusable(
            "proxy-url or HTTPS_PROXY must be an http, https or socks5 URL".into(),
        )),
    }
}

pub fn is_loopback(server: &Uri) -> bool {
    let host = host(server);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn host(server: &Uri) -> String {
    server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

/// Whether one entry of `NO_PROXY` covers the server. One that makes no sense covers nothing.
fn exempts(entry: &str, server: &Uri) -> bool {
    let entry = entry.trim().to_lowercase();
    let host = host(server);
    if let Ok(network) = entry.parse::<IpNet>() {
        return host.parse::<IpAddr>().is_ok_and(|address| network.contains(&address));
    }
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(&entry).trim_matches(['[', ']']);
    match name.trim_start_matches('*') {
        "" => name == "*",
        below if below.starts_with('.') => host.ends_with(below),
        domain => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, configured: Option<&str>, no_proxy: &str) -> Option<String> {
        let env = |name: &str| match name {
            "https_proxy" => Some("proxy.example:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        choose(&server.parse().unwrap(), configured, env).unwrap().map(|url| url.to_string())
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_networks_and_skips_what_it_cannot_read() {
        for entry in ["*", "k8s.example", ".example", "*.k8s.example", "<local>, API.k8s.example:6443,"] {
            assert_eq!(proxy("https://api.k8s.example:6443", None, entry), None, "{entry}");
        }
        for entry in ["", ",", "<local>", "8s.example", ".api.k8s.example", "k8s.example:443", "192.0.2.0/24"]
        {
            assert_eq!(
                proxy("https://api.k8s.example:6443", None, entry).unwrap(),
                "http://proxy.example:3128/"
            );
        }
        assert_eq!(proxy("https://192.0.2.7", None, "192.0.2.0/24"), None);
        assert_eq!(proxy("https://[2001:db8::1]", None, "2001:db8::1"), None);
    }

    #[test]
    fn loopback_is_direct_unless_the_kubeconfig_names_a_proxy() {
        assert_eq!(proxy("https://127.0.0.1:6443", None, ""), None);
        assert_eq!(
            proxy("https://localhost", Some("socks5://jump.example:1080"), "*").unwrap(),
            "socks5://jump.example:1080/"
        );
    }
}
