//! Comparing a dashboard's export with what is stored.
//!
//! The file is read twice and never held whole. The `survey` refuses it if any row cannot be read,
//! so nothing is applied from half a file. Then `compare` gives each row its `standing`, and
//! `apply` records what was never seen. Both readings go through `table` (bytes to rows),
//! `layout` (the header), `row` (its cells), and `kind` and `entry` (its meaning).

mod apply;
mod compare;
mod comparison;
mod date;
mod entry;
mod error;
mod format;
mod kind;
mod layout;
mod number;
mod row;
mod standing;
mod stored;
mod survey;
mod table;

pub use encoding_rs::Encoding;
pub use shiponce_gateways::export::Field;

pub use self::{
    compare::Export,
    comparison::{Applier, Comparison},
    date::DateOrder,
    error::ExportError,
    format::{Format, Notation},
    number::DecimalMark,
    standing::{ComparedRow, Standing},
};
