//! Redraws a finished frame for a terminal that has no Unicode, one cell for one cell.

use std::env;

use ratatui::buffer::Buffer;

/// Every symbol that the console draws. Those that tell states apart keep distinct stand-ins.
const STAND_INS: [(&str, char); 19] = [
    ("─", '-'),
    ("│", '|'),
    ("╭╮╰╯├┤└✓", '+'),
    ("■┃", '#'),
    ("□·╌", '.'),
    ("◐", '%'),
    ("◧", '/'),
    ("✗×", 'x'),
    ("●◆", '*'),
    ("○◌", 'o'),
    ("▸▶›→", '>'),
    ("▲↑", '^'),
    ("▼↓", 'v'),
    ("…", '~'),
    ("░", ':'),
    ("▁▂", '_'),
    ("▃▄▅", '-'),
    ("▆▇", '^'),
    ("‖━", '='),
];

/// Whether the locale names a character set other than UTF-8. No locale at all, as in many containers,
/// says nothing about the terminal.
pub fn locale_needs_it() -> bool {
    let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let locale = set("LC_ALL").or_else(|| set("LC_CTYPE")).or_else(|| set("LANG"));
    locale.is_some_and(|locale| !locale.to_lowercase().replace('-', "").contains("utf8"))
}

pub fn redraw(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        if let Some((_, stand_in)) = STAND_INS.iter().find(|(symbols, _)| symbols.contains(cell.symbol())) {
            cell.set_char(*stand_in);
        }
    }
}
