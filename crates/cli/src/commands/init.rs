//! `shiponce init`: writes `starter.toml`, and says what to run next.

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use shiponce_gateways::{gateway_names, gateways};

use crate::output;

#[derive(clap::Args)]
pub struct Init {
    /// Where to write it. An existing file is left alone
    #[arg(default_value = "shiponce.toml")]
    file: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let path = self.file.display();
        let written =
            File::create_new(&self.file).and_then(|mut file| file.write_all(starter().as_bytes()));
        written.with_context(|| format!("cannot create {path}"))?;
        output::lines(&format!(
            "Wrote {path}. Edit it, set DATABASE_URL, AMQP_URL and the secret that it names, and then:\n\n  \
             export SHIPONCE_CONFIG={path}\n  shiponce migrate\n  shiponce receiver --listen 127.0.0.1:8080 &\n  \
             shiponce relay &\n  shiponce send --register --times 3\n  shiponce doctor"
        ))?;
        Ok(())
    }
}

/// The template, with the gateways' names and their own examples.
fn starter() -> String {
    let names: Vec<&str> = gateway_names().collect();
    let examples: Vec<String> = gateways()
        .filter_map(|gateway| gateway.example)
        .map(|table| format!("# {}", table.replace('\n', "\n# ")))
        .collect();
    include_str!("starter.toml")
        .replace("{gateways}", &format!("one of {}", names.join(", ")))
        .replace("# {examples}", &examples.join("\n\n"))
}
