//! What signals do, for the commands and the console alike.
//!
//! Any signal stops every operation with its gate closed, after a running `--exec`. Only a second interrupt cuts
//! that short. A hang-up never counts as one: a closed terminal sends several, and no person sent them.
//!
//! All of this runs in tasks that print nothing, since a client can block on its output for ever.

use std::{io, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{oneshot, watch},
    time::{Instant, sleep},
};

use super::Handle;

/// How long a client has to print its last lines, once every operation has ended.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(5);
/// The same, after a second interrupt.
const FORCED_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// `timeout` and `sudo` may deliver one signal twice: to the process, and to its group.
const ECHO: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Shutdown(watch::Sender<State>);

#[derive(Default)]
struct State {
    requested: bool,
    interrupts: usize,
    /// Those that are guarded, and have yet to shut down.
    engines: usize,
}

/// Shuts its engine down when it is dropped.
pub struct EngineGuard {
    _held: oneshot::Sender<()>,
}

impl Shutdown {
    /// Takes the signals over. Until then they kill the process, so call it before the first write.
    pub fn listen(&self) -> io::Result<()> {
        let hangup = SignalKind::hangup();
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit(), hangup] {
            let mut signals = signal(kind)?;
            let shutdown = self.clone();
            tokio::spawn(async move {
                let mut last: Option<Instant> = None;
                while signals.recv().await.is_some() {
                    let is_echo = last.is_some_and(|last| last.elapsed() < ECHO);
                    if kind == hangup || is_echo {
                        shutdown.request();
                    } else {
                        last = Some(Instant::now());
                        shutdown.interrupt();
                    }
                }
            });
        }
        Ok(())
    }

    /// Shuts this engine down on request, or when the guard is dropped.
    pub fn guard(&self, handle: &Handle) -> EngineGuard {
        let (held, dropped) = oneshot::channel();
        let shutdown = self.clone();
        let handle = handle.clone();
        self.0.send_modify(|state| state.engines += 1);
        tokio::spawn(async move {
            tokio::select! {
                () = shutdown.requested() => {}
                _ = dropped => {}
            }
            handle.shut_down().await;
            shutdown.0.send_modify(|state| state.engines -= 1);
        });
        EngineGuard { _held: held }
    }

    /// Stops every engine, and does not count as an interrupt.
    pub fn request(&self) {
        self.0.send_modify(|state| state.requested = true);
    }

    pub fn interrupt(&self) {
        self.0.send_modify(|state| {
            state.requested = true;
            state.interrupts += 1;
        });
    }

    pub fn is_requested(&self) -> bool {
        self.0.borrow().requested
    }

    pub async fn requested(&self) {
        self.until(|state| state.requested).await;
    }

    /// Returns at the second interrupt.
    pub async fn forced(&self) {
        self.until(|state| state.interrupts > 1).await;
    }

    /// Returns once a shutdown was requested and every engine has stopped.
    pub async fn completed(&self) {
        self.until(|state| state.requested && state.engines == 0).await;
    }

    /// Returns when the process should end, even though its client has not returned.
    pub async fn overdue(&self) {
        tokio::select! {
            () = async { self.completed().await; sleep(OUTPUT_TIMEOUT).await } => {}
            () = async { self.forced().await; sleep(FORCED_OUTPUT_TIMEOUT).await } => {}
        }
    }

    async fn until(&self, is_reached: impl FnMut(&State) -> bool) {
        // It cannot fail while `self` holds the sender.
        let _ = self.0.subscribe().wait_for(is_reached).await;
    }
}
