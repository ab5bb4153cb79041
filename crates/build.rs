//! The build script of each crate that has queries.

fn main() {
    // Queries are checked against .sqlx, so a build needs no database even when DATABASE_URL is set.
    println!("cargo:rerun-if-env-changed=SQLX_OFFLINE");
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo:rustc-env=SQLX_OFFLINE=true");
    }
    // `sqlx::migrate!` does not notice a new file by itself.
    if std::env::var("CARGO_PKG_NAME").is_ok_and(|name| name == "shiponce-postgres") {
        println!("cargo:rerun-if-changed=../../../migrations");
    }
}
