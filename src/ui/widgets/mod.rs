//! Parts that know nothing of rollouts.

mod bar;
mod card;
mod chart;
mod cursor;
mod field;
mod filter;
mod scroll;
mod table;

pub use bar::{bar, progress};
pub use card::Card;
pub use chart::{Plot, sparkline};
pub use cursor::{Cursor, Motion};
pub use field::Field;
pub use filter::Filter;
pub use scroll::Scroll;
pub use table::{Column, Row, Table};
