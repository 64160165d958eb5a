//! Fits text to a number of terminal cells.

use std::{borrow::Cow, collections::HashSet};

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// The longest start of `text` that fits.
pub fn head(text: &str, room: usize) -> &str {
    &text[..bytes_within(text.graphemes(true), room)]
}

fn tail(text: &str, room: usize) -> &str {
    &text[text.len() - bytes_within(text.graphemes(true).rev(), room)..]
}

fn bytes_within<'a>(graphemes: impl Iterator<Item = &'a str>, mut room: usize) -> usize {
    let fitting = graphemes.map_while(|grapheme| {
        room = room.checked_sub(width(grapheme))?;
        Some(grapheme.len())
    });
    fitting.sum()
}

/// Cuts the end off: for sentences.
pub fn end(text: &str, room: usize) -> Cow<'_, str> {
    match room {
        _ if width(text) <= room => text.into(),
        0 => "".into(),
        _ => format!("{}…", head(text, room - 1)).into(),
    }
}

/// Cuts the middle out: for a name that stands alone.
pub fn middle(text: &str, room: usize) -> Cow<'_, str> {
    if width(text) <= room || room < 3 {
        return end(text, room);
    }
    let start = head(text, (room - 1) / 2);
    format!("{start}…{}", tail(text, room - 1 - width(start))).into()
}

/// What a list of names shares at each end, in bytes. That is cut first, since it tells none apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct CommonAffixes {
    prefix: usize,
    suffix: usize,
    /// Whether the last word is enough to tell them apart, as with generated names.
    by_last_word: bool,
}

impl CommonAffixes {
    pub fn among<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        fn common(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
            a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
        }
        let names: HashSet<_> = names.into_iter().collect();
        let mut others = names.iter();
        let Some(first) = others.next().filter(|_| names.len() > 1) else { return Self::default() };
        let prefix = others.clone().map(|name| common(first.chars(), name.chars())).min();
        let suffix = others.map(|name| common(first.chars().rev(), name.chars().rev())).min();
        let by_last_word =
            names.iter().map(|name| last_word(name)).collect::<HashSet<_>>().len() == names.len();
        Self { prefix: prefix.unwrap_or(0), suffix: suffix.unwrap_or(0), by_last_word }
    }

    pub fn cut(self, name: &str, room: usize) -> Cow<'_, str> {
        let own_end = name.len().saturating_sub(self.suffix);
        let (Some(through_own), Some(own)) = (name.get(..own_end), name.get(self.prefix..own_end)) else {
            return middle(name, room);
        };
        if width(name) <= room || width(through_own) < room {
            return end(name, room);
        }
        if let (true, Some(spare @ 4..)) = (self.by_last_word, room.checked_sub(width(last_word(name)) + 1)) {
            return format!("{}…{}", head(name, spare), last_word(name)).into();
        }
        let (kept, ending) = if self.suffix > 1 { (through_own, "…") } else { (name, "") };
        let from_own = width(&kept[self.prefix..]) + width(ending);
        match room.checked_sub(from_own + 1) {
            // What is left goes to the start of the name, and to the lead-in of its own part.
            Some(spare) => {
                let start = head(name, spare / 2);
                format!("{start}…{}{ending}", tail(kept, room - 1 - width(start) - width(ending))).into()
            }
            None if self.prefix > 1 && room > 4 => format!("…{}", middle(own, room - 1)).into(),
            None => middle(kept, room),
        }
    }
}

/// With the dash before it.
fn last_word(name: &str) -> &str {
    &name[name.rfind('-').unwrap_or(0)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut_all<const N: usize>(names: [&str; N], room: usize) -> [String; N] {
        let shared = CommonAffixes::among(names);
        names.map(|name| shared.cut(name, room).into_owned())
    }

    #[test]
    fn wide_characters_are_cut_by_the_cells_they_take() {
        assert_eq!(end("운영-클러스터", 8), "운영-클…");
        assert_eq!(end("운영-클러스터", 7), "운영-…");
        assert_eq!(middle("운영-클러스터", 9), "운영…스터");
    }

    #[test]
    fn names_keep_the_part_that_tells_them_apart() {
        let hosts = ["ip-10-0-3-17.eu-west-1.compute.internal", "ip-10-0-41-9.eu-west-1.compute.internal"];
        assert_eq!(cut_all(hosts, 14), ["ip-10-0-3-17.…", "ip-10-0-41-9.…"]);
        let machines = ["prod-eu-1-workers-7d9f8-x2k4p", "prod-eu-1-workers-7d9f8-b8w7z"];
        assert_eq!(cut_all(machines, 14), ["prod-eu…-x2k4p", "prod-eu…-b8w7z"]);
        let pods = ["edge-proxy-w4sr92ph9j-l9wjp", "edge-proxy-txxvmf2fl4-62bfv"];
        assert_eq!(cut_all(pods, 17), ["edge-proxy…-l9wjp", "edge-proxy…-62bfv"]);
        let ordinals = ["database-east-primary-0", "database-west-primary-0", "database-west-primary-1"];
        assert_eq!(cut_all(ordinals, 12), ["…east-…ary-0", "…west-…ary-0", "…west-…ary-1"]);
        let both = ["gke-production-pool-a1-node.internal", "gke-production-pool-b2-node.internal"];
        assert_eq!(cut_all(both, 12), ["gke-…ool-a1…", "gke-…ool-b2…"]);
    }

    #[test]
    fn nothing_is_ever_wider_than_its_room() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters = ["a", "b", "-", "한", "e\u{301}", "👩‍🚀"];
        for _ in 0..3000 {
            let mut word = || (0..random.usize(..6)).map(|_| letters[random.usize(..6)]).collect::<String>();
            let (before, after) = (word(), word());
            let names = [(); 2].map(|()| format!("{before}{}{after}", word()));
            let room = random.usize(..20);
            let cut = cut_all([&names[0], &names[1]], room);
            assert!(cut.iter().all(|name| width(name) <= room), "{names:?} in {room}: {cut:?}");
        }
    }
}
