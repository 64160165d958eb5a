//! The remark above the hints, which stays until the next key.

use crate::{
    engine::Notice,
    rollout::Rollout,
    ui::{
        activity, display,
        styled_text::{StyledText, plain},
    },
};

#[derive(Debug)]
pub enum Flash {
    Remark(StyledText),
    /// Replaced by the notice that the drain has stopped.
    StoppingDrain,
    /// A halt or a failure of the rollout that is open.
    Halt(Notice),
}

impl Flash {
    /// A halt leaves out its cause for as long as the sentence at the top gives it.
    pub fn text(&self, sentence_of: Option<&Rollout>) -> StyledText {
        match self {
            Self::Remark(remark) => remark.clone(),
            Self::StoppingDrain => plain("Stopping the drain…"),
            Self::Halt(notice) => {
                let whole = display::capitalised(&notice.text);
                let rest =
                    sentence_of.and_then(|rollout| whole.strip_prefix(&format!("{} ", rollout.situation())));
                activity::describe(&Notice { text: rest.unwrap_or(&whole).to_owned(), ..notice.clone() })
            }
        }
    }
}
