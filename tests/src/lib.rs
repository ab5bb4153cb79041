//! The harness. It drives the built binary from outside, and shares no code with it: not even the
//! signing, so that a mistake there cannot cancel itself out.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

pub mod broker;
pub mod browser;
pub mod gateway;
pub mod http;
pub mod mock;
pub mod process;
pub mod proxy;
pub mod read_api;
pub mod server;
pub mod servers;
pub mod shop;
pub mod sql;
pub mod visitor;
pub mod wait;

use std::path::{Path, PathBuf};

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// A variable that `./tests/run` sets.
pub fn from_runner(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; use ./tests/run, which starts the servers"))
}

/// A path beside the built binary.
pub fn built(path: &str) -> PathBuf {
    Path::new(&from_runner("TEST_BUILD")).join(path)
}

/// A folder that the servers' own user can reach.
pub fn scratch() -> tempfile::TempDir {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o755))
        .tempdir_in(from_runner("TEST_SCRATCH"))
        .unwrap()
}
