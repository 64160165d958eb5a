//! Learns whether the terminal is dark or light, without waiting for it.
//!
//! The question is written once. The answer, if one ever comes, arrives among the keys as `alt-]`, some
//! text and a terminator, and must not be taken for typing.

use crossterm::event::{Event, KeyCode, KeyModifiers};

use crate::ui::theme::Shade;

pub const QUERY: &str = "\x1b]11;?\x1b\\";
const PREFIX: &str = "11;rgb";

#[derive(Debug, Default)]
pub struct ReplyParser {
    partial: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    Typing,
    PartOfAnswer,
    Answer(Shade),
}

impl ReplyParser {
    pub fn feed(&mut self, event: &Event) -> Parsed {
        let Event::Key(key) = event else { return Parsed::Typing };
        match (self.partial.take(), key.modifiers, key.code) {
            (_, KeyModifiers::ALT, KeyCode::Char(']')) => self.partial = Some(String::new()),
            (Some(answer), KeyModifiers::ALT, KeyCode::Char('\\'))
            | (Some(answer), KeyModifiers::CONTROL, KeyCode::Char('g')) => {
                return shade(&answer).map_or(Parsed::PartOfAnswer, Parsed::Answer);
            }
            (Some(answer), _, KeyCode::Char(next)) if continues(&answer, next) => {
                self.partial = Some(format!("{answer}{next}"));
            }
            _ => return Parsed::Typing,
        }
        Parsed::PartOfAnswer
    }
}

fn continues(answer: &str, next: char) -> bool {
    match PREFIX.chars().nth(answer.len()) {
        Some(expected) => next == expected,
        None => next.is_ascii_hexdigit() || matches!(next, ':' | '/'),
    }
}

fn shade(answer: &str) -> Option<Shade> {
    let mut channels = answer.split_once(':')?.1.split('/');
    let mut brightness = 0;
    for weight in [30, 59, 11] {
        // A channel has one to four hex digits, and the first is precise enough.
        brightness += weight * channels.next()?.chars().next()?.to_digit(16)?;
    }
    Some(if brightness > 750 { Shade::Light } else { Shade::Dark })
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyEvent;

    use super::*;

    fn press(parser: &mut ReplyParser, modifiers: KeyModifiers, key: char) -> Parsed {
        parser.feed(&Event::Key(KeyEvent::new(KeyCode::Char(key), modifiers)))
    }

    #[test]
    fn an_answer_is_never_taken_for_typing() {
        for (answer, modifiers, end, shade) in [
            ("11;rgb:fdfd/f6f6/e3e3", KeyModifiers::ALT, '\\', Shade::Light),
            ("11;rgba:1a/1d/2a/ff", KeyModifiers::CONTROL, 'g', Shade::Dark),
        ] {
            let mut parser = ReplyParser::default();
            assert_eq!(press(&mut parser, KeyModifiers::ALT, ']'), Parsed::PartOfAnswer);
            for key in answer.chars() {
                assert_eq!(press(&mut parser, KeyModifiers::NONE, key), Parsed::PartOfAnswer);
            }
            assert_eq!(press(&mut parser, modifiers, end), Parsed::Answer(shade));
            assert_eq!(press(&mut parser, KeyModifiers::NONE, 'a'), Parsed::Typing);
        }
    }

    #[test]
    fn a_stray_alt_bracket_swallows_no_key() {
        let mut parser = ReplyParser::default();
        press(&mut parser, KeyModifiers::ALT, ']');
        assert_eq!(press(&mut parser, KeyModifiers::NONE, 'p'), Parsed::Typing);
    }
}
