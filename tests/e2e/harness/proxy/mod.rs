//! Stands between the binary and the API server: logs each request, and injects faults.

mod relay;
mod request;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use jiff::SignedDuration;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;

pub use self::request::Request;
use super::api::RUNTIME;
use super::{PATIENCE, wait_until};

#[derive(Clone, Debug)]
pub enum Fault {
    /// The server never sees the request, and the client gets this `Status` object.
    Answer(Value),
    /// The server acts, and the client's connection breaks before the reply.
    LoseReply,
    /// The server never sees the request, and the client's connection breaks.
    LoseRequest,
}

impl Fault {
    pub fn status(code: u16, message: &str) -> Self {
        let phrase = http::StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason());
        let reason = phrase.unwrap_or_default().replace(' ', "");
        Self::Answer(json!({
            "kind": "Status", "apiVersion": "v1", "status": "Failure",
            "code": code, "reason": reason, "message": message,
        }))
    }
}

type Filter = Box<dyn FnMut(&Request) -> bool + Send>;

enum Action {
    Inject(Fault),
    Catch(mpsc::Sender<Caught>),
}

struct Rule {
    matches: Filter,
    action: Action,
    times: usize,
}

#[derive(Default)]
struct State {
    log: Vec<Request>,
    /// How much of the log a test has cleared.
    cleared: usize,
    denied_by_rbac: Vec<Request>,
    rules: Vec<Rule>,
    frozen: Option<Filter>,
    cut: bool,
    prefix: String,
    date_shift: SignedDuration,
    writes_under_way: usize,
}

struct Shared {
    state: Mutex<State>,
    upstream: kube::Client,
    cuts: Notify,
    expiries: Notify,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    tls: tokio_rustls::TlsAcceptor,
    task: JoinHandle<()>,
}

impl Proxy {
    /// It serves with the API server's own certificate.
    pub(super) fn start(upstream: kube::Client, certificate: &Path, key: &Path) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a port");
        let address = listener.local_addr().expect("an address");
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            upstream,
            cuts: Notify::new(),
            expiries: Notify::new(),
        });
        let tls = relay::acceptor(certificate, key).expect("the server's certificate");
        Self {
            task: RUNTIME.spawn(relay::serve(listener, tls.clone(), Arc::clone(&shared))),
            shared,
            address,
            tls,
        }
    }

    pub fn tls(&self) -> Arc<tokio_rustls::rustls::ServerConfig> {
        self.tls.config().clone()
    }

    pub fn url(&self) -> String {
        format!("https://{}{}", self.address, self.shared.state().prefix)
    }

    /// Serves only under this path from now on, as Rancher does. Anything else gets a 404.
    pub fn serve_under(&self, prefix: &str) {
        prefix.clone_into(&mut self.shared.state().prefix);
    }

    /// Moves the server's clock, as its `Date` header tells it.
    pub fn shift_date(&self, by: SignedDuration) {
        self.shared.state().date_shift = by;
    }

    /// Applies to the next `times` requests that match; `usize::MAX` lasts until [`Self::heal`].
    pub fn inject(&self, fault: Fault, times: usize, matches: impl FnMut(&Request) -> bool + Send + 'static) {
        self.shared.state().rules.push(Rule {
            matches: Box::new(matches),
            action: Action::Inject(fault),
            times,
        });
    }

    /// Stops the next request that matches before the server sees it, so that a test can act at that instant.
    pub fn trap(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        let (sender, receiver) = mpsc::channel();
        self.shared.state().rules.push(Rule {
            matches: Box::new(matches),
            action: Action::Catch(sender),
            times: 1,
        });
        Trap(receiver)
    }

    /// Stops the `nth` request that matches, counting from 1.
    pub fn trap_nth(&self, nth: usize, matches: impl Fn(&Request) -> bool + Send + 'static) -> Trap {
        let mut seen = 0;
        self.trap(move |request| {
            seen += usize::from(matches(request));
            seen == nth
        })
    }

    /// Connections stay open and nothing moves, as when the server hangs.
    pub fn freeze(&self) {
        self.freeze_only(|_| true);
    }

    /// Holds back matching requests, and the events of matching watches that are already open.
    pub fn freeze_only(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) {
        self.shared.state().frozen = Some(Box::new(matches));
    }

    /// Breaks every connection, new ones too, as when the server is gone.
    pub fn cut(&self) {
        self.shared.state().cut = true;
        self.shared.cuts.notify_waiters();
    }

    /// Ends every open watch with a 410.
    pub fn expire_watches(&self) {
        self.shared.expiries.notify_waiters();
    }

    /// Ends a freeze, a cut and all injected faults and traps.
    pub fn heal(&self) {
        let mut state = self.shared.state();
        (state.frozen, state.cut) = (None, false);
        state.rules.clear();
    }

    /// The requests so far that match, in order. Writes that the server is working on are awaited first.
    pub fn requests(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        wait_until("writes to be answered", || self.shared.state().writes_under_way, |&count| count == 0);
        let state = self.shared.state();
        state.log[state.cleared..].iter().filter(|request| matches(request)).cloned().collect()
    }

    /// The names of what was evicted or deleted, in order.
    pub fn removed(&self) -> Vec<String> {
        let removals = self.requests(|request| request.is_removal() && request.succeeded());
        removals.iter().map(|request| request.name().to_owned()).collect()
    }

    pub fn clear_log(&self) {
        let mut state = self.shared.state();
        state.cleared = state.log.len();
    }

    /// Not even an Event or a Lease.
    #[track_caller]
    pub fn assert_no_writes(&self) {
        assert!(self.requests(Request::is_write).is_empty(), "expected no writes:\n{}", self.transcript());
    }

    #[track_caller]
    pub fn assert_no_changes(&self) {
        assert!(self.requests(Request::is_change).is_empty(), "expected no changes:\n{}", self.transcript());
    }

    /// An injected 403, or one from admission, is not among these.
    pub(super) fn denied_by_rbac(&self) -> Vec<Request> {
        self.shared.state().denied_by_rbac.clone()
    }

    pub(super) fn transcript(&self) -> String {
        let state = self.shared.state();
        state.log.iter().filter(|request| request.is_write()).map(|request| format!("{request}\n")).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Trap(mpsc::Receiver<Caught>);

impl Trap {
    #[track_caller]
    pub fn wait(&self) -> Caught {
        self.0.recv_timeout(PATIENCE).expect("the request that the trap was set for")
    }

    pub fn sprung(&self) -> Option<Caught> {
        self.0.try_recv().ok()
    }
}

/// A request that waits in a [`Trap`]. Dropping it loses the request.
pub struct Caught {
    pub request: Request,
    verdict: oneshot::Sender<Option<Fault>>,
    shared: Arc<Shared>,
    entry: usize,
}

impl Caught {
    pub fn pass(self) {
        let _ = self.verdict.send(None);
    }

    /// Passes it, and waits until the server has answered.
    pub fn land(self) {
        let (shared, entry) = (Arc::clone(&self.shared), self.entry);
        self.pass();
        wait_until("the server's answer", || shared.state().log[entry].code, Option::is_some);
    }

    pub fn fail(self, fault: Fault) {
        let _ = self.verdict.send(Some(fault));
    }
}
