//! The `oidc` auth-provider. A refresh token may work only once, so the new one is written back, as kubectl does.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{Method, Uri, header::AUTHORIZATION};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{
    Kubeconfig, certificates, proxy,
    schema::{AuthProvider, User},
    session::read_pem,
};
use crate::{
    cluster::{
        Call, Reply,
        call::JSON,
        failure::root_cause,
        transport::{Protocol, Transport, basic_login},
    },
    model::text,
};

pub const RENEW_MARGIN: SignedDuration = SignedDuration::from_secs(10);
const TIME_LIMIT: Duration = Duration::from_secs(15);
const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";

/// The tokens that each refresh token was spent on, in case they could not be saved. The lock keeps contexts that
/// share a user from each spending it.
static SUCCESSORS: Mutex<BTreeMap<String, AuthProvider>> = Mutex::const_new(BTreeMap::new());

pub fn is_oidc(provider: &AuthProvider) -> bool {
    provider.name == "oidc"
}

/// One that is still good, and its expiry.
pub async fn id_token(user: &User) -> Result<(String, Timestamp), String> {
    let mut successors = SUCCESSORS.lock().await;
    let known = user.auth_provider.clone().unwrap_or_default();
    // The file may have become another cluster's, with a user of the same name.
    let is_same_client = |saved: &AuthProvider| {
        ["idp-issuer-url", "client-id"].iter().all(|key| saved.get(key) == known.get(key))
    };
    let source = user.source.as_ref().filter(|(path, _)| path.is_file());
    let saved = source
        .and_then(|(path, name)| provider_in(Kubeconfig::read(path).ok()?, name))
        .filter(is_same_client);
    let on_file = saved.unwrap_or(known);
    let spent = on_file.get(REFRESH_TOKEN).unwrap_or_default().to_owned();
    let mut provider = successors.get(&spent).unwrap_or(&on_file).clone();
    let is_good = |(_, expiry): &(String, Timestamp)| expiry.duration_since(Timestamp::now()) > RENEW_MARGIN;
    if let Some(good) =
        [&on_file, &provider].iter().find_map(|it| it.get(ID_TOKEN).and_then(with_expiry).filter(is_good))
    {
        return Ok(good);
    }
    let no_token = |cause| format!("the OIDC provider gave no new token ({cause})");
    let granted = refresh(&provider).await.map_err(no_token)?;
    for (key, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
        provider.config.extend(granted[field].as_str().map(|new| (key.to_owned(), Some(new.to_owned()))));
    }
    let change = |key| Some((key, on_file.get(key)?, provider.get(key)?));
    if let Some((path, name)) = source
        && let Err(error) =
            save(path, name, &Vec::from_iter([ID_TOKEN, REFRESH_TOKEN].into_iter().filter_map(change)))
    {
        tracing::warn!("cannot write the new OIDC tokens to {}: {error}", path.display());
    }
    successors.insert(spent, provider);
    granted["id_token"]
        .as_str()
        .and_then(with_expiry)
        .ok_or_else(|| no_token("its reply has no id_token".into()))
}

fn provider_in(mut kubeconfig: Kubeconfig, user: &str) -> Option<AuthProvider> {
    kubeconfig.users.remove(user)?.auth_provider.filter(is_oidc)
}

fn with_expiry(token: &str) -> Option<(String, Timestamp)> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Some((token.to_owned(), Timestamp::from_second(seconds as i64).ok()?))
}

impl AuthProvider {
    fn get(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.as_deref().filter(|value| !value.is_empty())
    }
}

async fn refresh(provider: &AuthProvider) -> Result<Value, String> {
    let needed = |key| provider.get(key).ok_or(format!("the kubeconfig has no {key}"));
    let (token, issuer, client) = (needed(REFRESH_TOKEN)?, needed("idp-issuer-url")?, needed("client-id")?);
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let about = ask(provider, &discovery, Call::get("")).await?;
    let endpoint = about["token_endpoint"].as_str().ok_or("it names no token_endpoint")?;
    let grant = |more: &[(&str, &str)]| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token)]).extend_pairs(more);
        let (content_type, body) = ("application/x-www-form-urlencoded", form.finish().into_bytes());
        Call { method: Method::POST, content_type, body, ..Call::get("") }
    };
    // Some providers take the client's login only as a header, and some only in the form.
    let secret = provider.get("client-secret").unwrap_or_default();
    let [name, password] = [client, secret].map(|part| {
        // `basic_login` decodes once, and the provider again.
        form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('%', "%25")
    });
    let mut in_header = grant(&[]);
    in_header.headers.extend(basic_login(&format!("{name}:{password}")).map(|login| (AUTHORIZATION, login)));
    if let Ok(granted) = ask(provider, endpoint, in_header).await {
        return Ok(granted);
    }
    let login = [("client_id", client), ("client_secret", secret)];
    ask(provider, endpoint, grant(&login[..if secret.is_empty() { 1 } else { 2 }])).await
}

/// Of a refusal it gives only the code, since the rest may quote a token.
async fn ask(provider: &AuthProvider, url: &str, call: Call) -> Result<Value, String> {
    const AUTHORITY: &str = "idp-certificate-authority";
    let url: Uri = url.parse().map_err(|_| "its address is no URL")?;
    if url.scheme_str() != Some("https") && !proxy::is_loopback(&url) {
        return Err("a token is not sent over plain http".into());
    }
    let path = url.path_and_query().map_or("/", |path| path.as_str()).to_owned();
    let mut root = url.clone().into_parts();
    root.path_and_query = "/".parse().ok();
    let mut config = kube::Config::new(Uri::from_parts(root).map_err(|_| "its address is no URL")?);
    let data = provider.get(&format!("{AUTHORITY}-data")).map(str::to_owned);
    let authority =
        read_pem(AUTHORITY, &data, provider.get(AUTHORITY).map(Path::new)).map_err(|it| it.to_string())?;
    config.root_cert = authority.map(|pem| certificates(&pem).unwrap_or_default());
    config.proxy_url =
        proxy::choose(&url, None, |name| std::env::var(name).ok()).map_err(|it| it.to_string())?;
    let exchange = async {
        let client =
            Transport::new(&config).map_err(|error| root_cause(&error))?.client(Protocol::Negotiated);
        let request = Call { path, ..call }.into_request(JSON).map_err(|error| error.to_string())?;
        let response = client.send(request).await.map_err(|error| root_cause(&error))?;
        Reply::read(response).await.map_err(|error| error.to_string())
    };
    let reply = tokio::time::timeout(TIME_LIMIT, exchange).await.map_err(|_| "it did not answer")??;
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let code = text::shortened(body["error"].as_str().unwrap_or_default(), 40).to_string();
    if reply.is_success() {
        Ok(body)
    } else {
        Err(format!("it answered {} {code}", reply.code).trim().into())
    }
}

/// `tokens` has each key, with its old value and its new. Only those values change, so comments and layout stay.
fn save(path: &Path, user: &str, tokens: &[(&str, &str, &str)]) -> io::Result<()> {
    let lock = path.with_added_extension("lock");
    let _lock = File::create_new(&lock).and_then(|_| tempfile::TempPath::try_from_path(lock))?;
    let path = fs::canonicalize(path)?;
    let mut text = fs::read_to_string(&path)?;
    for (key, old, new) in tokens {
        let is_value = |at: &usize| text[..*at].trim_end_matches([' ', ':', '"', '\'']).ends_with(key);
        let places: Vec<_> = text.rmatch_indices(old).map(|(at, _)| at).filter(is_value).collect();
        places.into_iter().for_each(|at| text.replace_range(at..at + old.len(), new));
    }
    let saved = Kubeconfig::parse(&path, &text).ok().and_then(|kubeconfig| provider_in(kubeconfig, user));
    if !saved.is_some_and(|saved| tokens.iter().all(|(key, _, new)| saved.get(key) == Some(new))) {
        return Err(io::Error::other("they are not written there as plain values"));
    }
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    let original = fs::metadata(&path)?;
    fchown(&draft, Some(original.uid()), Some(original.gid()))?;
    draft.as_file().set_permissions(original.permissions())?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(&path).map(drop)?)
}
