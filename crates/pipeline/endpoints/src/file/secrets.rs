//! Finding an endpoint's secrets.
//!
//! `env:NAME` stands for a variable and `file:PATH` for a file, relative to the settings file.
//! Anything else is the secret itself. No error quotes a secret, even one that follows `env:` or `file:`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use shiponce_gateways::NamedSecret;

use super::text::read_text;
use crate::redact;

const MAX_FILE_BYTES: u64 = 16 << 10;

pub(super) fn look_up_named(secrets: Vec<NamedSecret>, folder: &Path) -> Result<()> {
    for (setting, secret) in secrets {
        look_up_each([secret], folder).with_context(|| format!("`{setting}`"))?;
    }
    Ok(())
}

pub fn look_up_each<'a>(
    secrets: impl IntoIterator<Item = &'a mut SecretString>,
    folder: &Path,
) -> Result<()> {
    let variable = |name: &str| {
        std::env::var(name).map_err(|_| anyhow!("the variable {} is not set", redact::name(name)))
    };
    let file = |path: &str| read_text(&folder.join(path), MAX_FILE_BYTES);
    for secret in secrets {
        *secret = look_up(secret, variable, file)?;
    }
    Ok(())
}

pub fn file_of(written: &SecretString) -> Option<&str> {
    written.expose_secret().strip_prefix("file:")
}

fn look_up(
    written: &SecretString,
    variable: impl Fn(&str) -> Result<String>,
    file: impl Fn(&str) -> Result<String>,
) -> Result<SecretString> {
    match written.expose_secret().split_once(':') {
        Some(("env", name)) => secret_in(name, &variable(name)?),
        Some(("file", path)) => secret_in(path, &file(path)?),
        _ => Ok(written.clone()),
    }
}

fn secret_in(source: &str, text: &str) -> Result<SecretString> {
    ensure!(!text.trim().is_empty(), "{source} is empty");
    // `echo` and most editors add a newline, which is never part of a secret.
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_picks_the_source_and_only_the_newline_is_dropped() -> Result<()> {
        let found = |written: &str| {
            let variable = |name: &str| Ok(format!(" variable {name} \r\n"));
            let file = |path: &str| Ok(format!("file {path}\n"));
            look_up(&written.into(), variable, file)
        };
        assert_eq!(found("env:SALT")?.expose_secret(), " variable SALT ");
        assert_eq!(found("file:C:/salt")?.expose_secret(), "file C:/salt");
        assert_eq!(found("plain")?.expose_secret(), "plain");
        assert_eq!(found("other:text")?.expose_secret(), "other:text");
        Ok(())
    }

    #[test]
    fn a_blank_source_is_named() {
        let error = secret_in("SALT", " \n").expect_err("it is blank");
        assert_eq!(error.to_string(), "SALT is empty");
    }
}
