//! While anything is planned or written, each watch proves itself alive every few seconds. Only a console that
//! merely looks may let them take turns.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Vigils {
    kept: watch::Sender<usize>,
    /// The watches that have gone long without proof, or may have.
    dozing: watch::Sender<usize>,
}

/// Counts, for as long as it lives.
pub struct Counted(watch::Sender<usize>);

/// Keeps every watch short, for as long as it lives.
#[must_use]
pub struct Vigil {
    _counted: Counted,
    dozing: watch::Receiver<usize>,
}

impl Vigils {
    pub fn unending() -> Self {
        Self { kept: watch::Sender::new(1), dozing: watch::Sender::new(0) }
    }

    pub fn on_demand() -> Self {
        Self { kept: watch::Sender::new(0), ..Self::unending() }
    }

    pub fn keep(&self) -> Vigil {
        Vigil { _counted: Counted::new(&self.kept), dozing: self.dozing.subscribe() }
    }

    /// `None` during a vigil. Otherwise, what returns when the next begins, however short that is.
    pub fn next(&self) -> Option<impl Future<Output = ()> + use<>> {
        let mut count = self.kept.subscribe();
        let is_at_ease = *count.borrow_and_update() == 0;
        is_at_ease.then_some(async move { drop(count.changed().await) })
    }

    /// A watch holds this from the start of a long turn until it has been resumed, or has gone stale.
    pub fn doze(&self) -> Counted {
        Counted::new(&self.dozing)
    }
}

impl Vigil {
    /// Returns once nothing is taken for live on the strength of a long turn.
    pub async fn all_awake(mut self) -> Self {
        let _ = self.dozing.wait_for(|count| *count == 0).await;
        self
    }
}

impl Counted {
    pub fn new(count: &watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
