//! One request and its reply.

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use serde_json::Value;

use super::{RequestError, Status, failure::root_cause};

pub(super) const JSON: &str = "application/json";
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub content_type: &'static str,
    pub body: Vec<u8>,
    pub headers: HeaderMap,
    pub reply_size: ReplySize,
}

#[derive(Clone, Copy, Debug)]
pub enum ReplySize {
    Usual,
    /// Tens of megabytes, in a large cluster.
    Large,
}

impl Call {
    pub fn get(path: impl Into<String>) -> Self {
        Self {
            method: Method::GET,
            path: path.into(),
            content_type: JSON,
            body: Vec::new(),
            headers: HeaderMap::new(),
            reply_size: ReplySize::Usual,
        }
    }

    pub fn json(method: Method, path: impl Into<String>, body: &Value) -> Self {
        Self { method, body: body.to_string().into_bytes(), ..Self::get(path) }
    }

    pub(super) fn into_request(self, accept: &str) -> Result<Request<Body>, RequestError> {
        let mut request = Request::builder()
            .method(self.method)
            .uri(&self.path)
            .header(header::ACCEPT, accept)
            .header(header::USER_AGENT, concat!("rollgate/", env!("CARGO_PKG_VERSION")));
        if !self.body.is_empty() {
            request = request.header(header::CONTENT_TYPE, self.content_type);
        }
        if let Some(headers) = request.headers_mut() {
            headers.extend(self.headers);
        }
        let invalid = |_| RequestError::Connection(format!("{:?} is not a valid API path", self.path));
        request.body(self.body.into()).map_err(invalid)
    }
}

// No `Debug`: the body may be a Secret.
#[derive(Clone)]
pub struct Reply {
    pub code: u16,
    pub body: Bytes,
    retry_after: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error("the reply is too large")]
    TooLarge,
    #[error("{0}")]
    Cut(String),
}

impl Reply {
    pub(super) async fn read(response: Response<Body>) -> Result<Self, RequestError> {
        Self::read_at_most(response, MAX_BYTES).await.map_err(|error| RequestError::cut(&error))
    }

    pub(super) async fn read_at_most(response: Response<Body>, bytes: usize) -> Result<Self, ReadError> {
        let (head, body) = response.into_parts();
        let retry_after =
            head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = Limited::new(body, bytes).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() {
                ReadError::TooLarge
            } else {
                ReadError::Cut(root_cause(&*error))
            }
        })?;
        Ok(Self { code: head.status.as_u16(), body: body.to_bytes(), retry_after })
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// Whether the server says that this very object does not exist, as against its whole resource.
    pub fn is_object_missing(&self) -> bool {
        self.code == 404 && self.status().message.contains("\" not found")
    }

    /// Whether an API server that is still starting could give this reply. An admission denial is not one.
    pub fn could_be_startup(&self) -> bool {
        if !matches!(self.code, 403 | 404) || self.is_object_missing() {
            return false;
        }
        let message = self.status().message;
        !message.contains("admission webhook") && !message.contains("denied request")
    }

    /// Why the server refused. The message is never empty.
    pub fn status(&self) -> Status {
        let mut status = Status::read(&self.body);
        status.retry_after = status.retry_after.or(self.retry_after);
        if status.message.is_empty() {
            let name = StatusCode::from_u16(self.code)
                .map_or_else(|_| self.code.to_string(), |code| code.to_string());
            status.message = format!("the server answered {name}");
        }
        status
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn refusal(body: &str) -> Status {
        let response = Response::builder().status(429).header("Retry-After", "7");
        Reply::read(response.body(body.as_bytes().to_vec().into()).unwrap()).await.unwrap().status()
    }

    #[tokio::test]
    async fn a_refusal_is_read_from_a_status_from_text_or_from_nothing() {
        let budget = r#"{"message": "no\u001b", "reason": "TooManyRequests",
            "details": {"retryAfterSeconds": 10, "causes": [{"reason": "DisruptionBudget", "message": "needs 3"}]}}"#;
        let causes = vec![("DisruptionBudget".into(), "needs 3".into())];
        let expected =
            Status { message: "no".into(), reason: "TooManyRequests".into(), causes, retry_after: Some(10) };
        assert_eq!(refusal(budget).await, expected);

        let plain = Status { message: "slow down".into(), retry_after: Some(7), ..Status::default() };
        assert_eq!(refusal("slow\ndown\n").await, plain);
        assert_eq!(refusal("").await.message, "the server answered 429 Too Many Requests");
    }
}
