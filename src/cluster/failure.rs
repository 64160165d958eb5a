//! Why a request got no response, and what to do about it.

use std::{error::Error, io, time::Duration};

use kube::client::AuthError;

use crate::model::text::printable;

/// What a TLS or socket error says, and what to do about it.
const ADVICE: [(&str, &str); 12] = [
    (
        "UnsupportedSignatureAlgorithm",
        "a certificate uses a key that is not supported, such as P-521; connect through `kubectl proxy`",
    ),
    (
        "HandshakeFailure",
        "the server may have a key that is not supported, such as P-521; connect through `kubectl proxy`",
    ),
    ("CaUsedAsEndEntity", "the server's certificate is its own authority; connect through `kubectl proxy`"),
    ("UnsupportedCertVersion", "X.509 version 1 is not supported; connect through `kubectl proxy`"),
    ("KeyMismatch", "the client-key does not belong to the client-certificate"),
    ("no base64 data or file", "the client-certificate needs a client-key"),
    ("UnknownIssuer", "check the kubeconfig's certificate-authority"),
    ("not valid for name", "check the kubeconfig's server, or set tls-server-name"),
    ("certificate expired", "renew the server's certificate, or check this machine's clock"),
    ("CertificateExpired", "the client certificate has expired; log in again"),
    ("alert: UnknownCA", "the server does not trust the client-certificate; log in again"),
    ("corrupt message", "check whether the server's URL should start with http://"),
];

#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    /// The server may yet have acted on the request.
    #[error(
        "{server} did not answer within {request_timeout:?}; check the network, or raise --request-timeout"
    )]
    Timeout { server: String, request_timeout: Duration },
    /// The server may yet have acted on the request.
    #[error("{0}")]
    Connection(String),
    /// The server may yet have acted on the request.
    #[error("this machine has been asleep, or its clock was set")]
    Slept,
    /// The request was not sent.
    #[error("the login has expired: {0}. Log in again, in another terminal if rollgate is still running")]
    Login(String),
    /// The request was not sent.
    #[error("{0}. Name a way in with --workload-kubeconfig or --workload-context")]
    NoAccess(String),
}

impl RequestError {
    pub(super) fn from_client(server: &str, error: &kube::Error) -> Self {
        if let Some(error) = causes(error).find_map(|cause| cause.downcast_ref::<AuthError>()) {
            return Self::Login(login_failure(error));
        }
        let cause = root_cause(error);
        let advice = advice(&cause).unwrap_or("check the network, the VPN and --context");
        Self::Connection(format!("cannot reach {server}: {cause}; {advice}"))
    }

    /// The reply began, and did not end.
    pub(super) fn cut(error: &(dyn Error + 'static)) -> Self {
        Self::Connection(format!("the connection to the API server broke: {}", root_cause(error)))
    }
}

/// Some of these errors carry a program's output, or a provider's reply, with the token in it.
pub(super) fn login_failure(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => format!("{} ended with {}", printable(cmd), out.status),
        AuthError::OAuth(_) => "Google's default credentials gave no token".into(),
        _ => printable(&error.to_string()).into(),
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = causes(error).last().unwrap_or(error);
    match root.downcast_ref::<io::Error>().map(io::Error::kind) {
        // The runtime's own words are "deadline has elapsed".
        Some(io::ErrorKind::TimedOut) => "timed out".into(),
        // The TLS library goes on to list the bytes of every algorithm that it knows.
        _ => printable(root.to_string().split("Context {").next().unwrap_or_default()).into(),
    }
}

pub(super) fn advice(cause: &str) -> Option<&'static str> {
    ADVICE.iter().find(|(sign, _)| cause.contains(sign)).map(|(_, advice)| *advice)
}
