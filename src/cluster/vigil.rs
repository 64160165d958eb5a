//! While anything is planned or written, each watch proves itself alive every few seconds. Only a console that
//! merely looks may let them take turns.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Vigils(watch::Sender<usize>);

/// Keeps every watch short, for as long as it lives.
#[must_use]
pub struct Vigil(watch::Sender<usize>);

impl Vigils {
    pub fn unending() -> Self {
        Self(watch::Sender::new(1))
    }

    pub fn on_demand() -> Self {
        Self(watch::Sender::new(0))
    }

    pub fn keep(&self) -> Vigil {
        self.0.send_modify(|count| *count += 1);
        Vigil(self.0.clone())
    }

    /// `None` during a vigil. Otherwise, what returns when the next begins, however short that is.
    pub fn next(&self) -> Option<impl Future<Output = ()> + use<>> {
        let mut count = self.0.subscribe();
        let is_at_ease = *count.borrow_and_update() == 0;
        is_at_ease.then_some(async move { drop(count.changed().await) })
    }
}

impl Drop for Vigil {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
