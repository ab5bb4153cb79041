//! `shiponce completions`: prints a script made from the definitions of the flags.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shiponce completions bash > /etc/bash_completion.d/shiponce")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Cli::command(),
            "shiponce",
            &mut script,
        );
        Ok(std::io::stdout().write_all(&script)?)
    }
}
