//! `shiponce init`: writes `starter.toml`, and says what to run next.

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result};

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
        let written = File::create_new(&self.file)
            .and_then(|mut file| file.write_all(include_bytes!("starter.toml")));
        written.with_context(|| format!("cannot create {path}"))?;
        output::lines(&format!(
            "Wrote {path}. Edit it, set DATABASE_URL, AMQP_URL and the secret that it names, and then:\n\n  \
             export SHIPONCE_CONFIG={path}\n  shiponce migrate\n  shiponce receiver --listen 127.0.0.1:8080 &\n  \
             shiponce relay &\n  shiponce send --register --times 3\n  shiponce doctor"
        ))?;
        Ok(())
    }
}
