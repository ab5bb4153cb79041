//! The pieces that pages are made of. maud escapes all text.

pub(super) mod badge;
pub(super) mod describe;
pub(super) mod fields;
pub(super) mod layout;
pub(super) mod links;
pub(super) mod parts;
