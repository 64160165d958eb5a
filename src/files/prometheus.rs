//! Where Prometheus is and how to log in to it: `--prometheus`, and the config's key of that name.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use serde::{Deserialize, Deserializer, de::Error as _};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PrometheusConfig {
    /// With none, the usual Services are looked for.
    pub address: Option<PrometheusAddress>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// Marked as sensitive, so `Debug` leaves their values out.
    pub headers: HeaderMap,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PrometheusAddress {
    Url(Uri),
    /// Through the API server. `service` is `[https:]NAME:PORT`, and `prefix` is empty or begins with a slash.
    Service {
        namespace: String,
        service: String,
        prefix: String,
    },
}

impl FromStr for PrometheusAddress {
    type Err = String;

    /// An error never quotes the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "give a URL such as https://thanos.example.com, or svc/NAMESPACE/NAME:PORT";
        let text = text.trim().trim_end_matches('/');
        if let Some(rest) = text.strip_prefix("svc/").or(text.strip_prefix("service/")) {
            let parts: Vec<_> = rest.split('/').collect();
            let is_plain = |part: &&str| {
                part.starts_with(char::is_alphanumeric)
                    && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
            };
            return match parts.as_slice() {
                [namespace, service, prefix @ ..] if service.contains(':') && parts.iter().all(is_plain) => {
                    let prefix = prefix.iter().map(|part| format!("/{part}")).collect();
                    Ok(Self::Service { namespace: (*namespace).into(), service: (*service).into(), prefix })
                }
                _ => Err(FORMS.into()),
            };
        }
        let url = text.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        match url.ok_or(FORMS)? {
            url if url.authority().is_some_and(|host| host.as_str().contains('@'))
                || url.query().is_some() =>
            {
                Err("a URL takes no login or parameters; put a token-file or headers in config.toml".into())
            }
            url => Ok(Self::Url(url)),
        }
    }
}

impl fmt::Display for PrometheusAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url.to_string().trim_end_matches('/')),
            Self::Service { namespace, service, prefix } => write!(f, "svc/{namespace}/{service}{prefix}"),
        }
    }
}

impl PrometheusConfig {
    /// With `--prometheus` laid over it. A login stays with the address that it was given for.
    pub fn at(self, address: Option<PrometheusAddress>) -> Self {
        match (&self.address, address) {
            (_, None) => self,
            (Some(own), Some(other)) if *own != other => Self { address: Some(other), ..Self::default() },
            (_, address) => Self { address, ..self },
        }
    }

    /// Its paths count from that folder, or from the home folder.
    pub(super) fn within(self, folder: &Path) -> Self {
        let place = |path: PathBuf| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.join(path),
        };
        Self { token_file: self.token_file.map(place), ca_file: self.ca_file.map(place), ..self }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
struct Table {
    url: Option<String>,
    #[serde(alias = "token_file")]
    token_file: Option<PathBuf>,
    #[serde(alias = "ca_file")]
    ca_file: Option<PathBuf>,
    headers: BTreeMap<String, toml::Value>,
}

/// An address alone, or a table.
impl<'de> Deserialize<'de> for PrometheusConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let refuse = |cause: &str| D::Error::custom(format!("prometheus: {cause}"));
        let table = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(url) => Table { url: Some(url), ..Table::default() },
            table if table.get("headers").is_some_and(|headers| !headers.is_table()) => {
                return Err(refuse("`headers` is a table of names and values"));
            }
            table => table.try_into().map_err(|error: toml::de::Error| refuse(error.message()))?,
        };
        let header = |(name, value): (&String, &toml::Value)| {
            let value = value.as_str().and_then(|value| HeaderValue::from_str(value.trim()).ok());
            let (Ok(name), Some(mut value)) = (HeaderName::from_str(name), value) else {
                return Err(refuse("each header needs a plain name, and a value of one line in quotes"));
            };
            value.set_sensitive(true);
            Ok((name, value))
        };
        Ok(Self {
            address: table.url.map(|url| url.parse()).transpose().map_err(|cause: String| refuse(&cause))?,
            headers: table.headers.iter().map(header).collect::<Result<_, _>>()?,
            token_file: table.token_file,
            ca_file: table.ca_file,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_as_it_was_typed() {
        for text in
            ["https://mimir.example:9009/prometheus", "svc/a/b:9090", "svc/a/https:b:web/select/0/prometheus"]
        {
            assert_eq!(format!("{text}/").parse::<PrometheusAddress>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_address_is_refused_and_not_quoted() {
        let bad = [
            "localhost:9090",
            "svc/a/b",
            "svc/a/b:1/../../secrets",
            "http://me:hunter2@a",
            "http://a?k=hunter2",
        ];
        for text in bad {
            assert!(!text.parse::<PrometheusAddress>().unwrap_err().contains("hunter2"));
        }
    }

    #[test]
    fn a_login_does_not_follow_the_flag_to_another_address() {
        let address = |text: &str| text.parse().ok();
        let config = PrometheusConfig {
            address: address("https://a"),
            token_file: Some("t".into()),
            ..Default::default()
        };
        assert_eq!(config.clone().at(address("https://a/")), config);
        assert_eq!(config.at(address("https://b")).token_file, None);
    }
}
