//! The remark above the hints, which stays until the next key.

use crate::{
    engine::Notice,
    rollout::Rollout,
    ui::{
        activity, look,
        phrase::{Phrase, plain},
    },
};

#[derive(Debug)]
pub enum Flash {
    Remark(Phrase),
    /// Replaced by the notice that the drain has stopped.
    StoppingDrain,
    /// A halt or a failure of the rollout that is open.
    Halt(Notice),
}

impl Flash {
    /// A halt leaves out its cause for as long as the sentence at the top gives it.
    pub fn phrase(&self, sentence_of: Option<&Rollout>) -> Phrase {
        match self {
            Self::Remark(remark) => remark.clone(),
            Self::StoppingDrain => plain("Stopping the drain…"),
            Self::Halt(notice) => {
                let whole = look::capitalised(&notice.text);
                let rest =
                    sentence_of.and_then(|rollout| whole.strip_prefix(&format!("{} ", rollout.situation())));
                activity::describe(&Notice { text: rest.unwrap_or(&whole).to_owned(), ..notice.clone() })
            }
        }
    }
}
