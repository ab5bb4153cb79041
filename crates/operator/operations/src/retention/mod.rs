//! How long data is kept: pruning old rows to an archive, searching it, and erasing a buyer's data.

pub mod archive;
pub mod erase;
pub mod prune;
