//! `shiponce init`: fills in `starter.toml`, and says what to set and to run next.

use std::{collections::BTreeSet, fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use shiponce_gateways::{Gateway, GatewayKind, gateway_names};
use url::Url;

use crate::{client, context::DEFAULT_SETTINGS, output};

/// What each variable that the file can name holds, after the gateway's secret.
const VARIABLES: [(&str, &str); 5] = [
    (
        "URL_TOKEN",
        "a secret of your own, such as `openssl rand -hex 24` prints",
    ),
    (
        "API_KEY",
        "the gateway's API key, to find lost webhooks; or remove `api`",
    ),
    (
        "API_SECRET",
        "the gateway's API secret, to find lost webhooks; or remove `api`",
    ),
    (
        "DELIVER_SECRET",
        "signs the posts to your shop: `echo whsec_$(openssl rand -base64 32)`",
    ),
    (
        "NOTIFY_URL",
        "a Slack or Mattermost webhook, to be told of problems; or remove `notify`",
    ),
];

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  shiponce init --gateway stripe --deliver-to https://shop.example/fulfil"
)]
pub struct Init {
    /// Where to write it. An existing file is left alone
    #[arg(default_value = DEFAULT_SETTINGS)]
    file: PathBuf,
    #[arg(long, default_value = "razorpay", value_parser = PossibleValuesParser::new(gateway_names()))]
    gateway: String,
    /// Your shop's URL for orders to ship. With it, the file is a whole one for `shiponce run`, with no broker
    #[arg(long, value_parser = client::url, value_name = "URL")]
    deliver_to: Option<Url>,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let path = self.file.display();
        let text = self.starter()?;
        let written =
            File::create_new(&self.file).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot create {path}"))?;

        output::lines(&format!(
            "Wrote {path}. Look it over, and set these variables:\n"
        ))?;
        let in_use: BTreeSet<&str> = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .flat_map(|line| line.split('"'))
            .filter_map(|word| word.strip_prefix("env:"))
            .collect();
        let mut variables = vec![
            ("DATABASE_URL", "postgres://user:password@host/database"),
            ("WEBHOOK_SECRET", self.gateway()?.secret_is),
        ];
        variables.extend(
            VARIABLES
                .into_iter()
                .filter(|(name, _)| in_use.contains(name)),
        );
        variables.push((
            "SHIPONCE_ADMIN_TOKEN",
            "opens the console: `openssl rand -hex 24`",
        ));
        if self.deliver_to.is_none() {
            variables.push((
                "AMQP_URL",
                "amqp://user:password@host; or give the queue `deliver_to`, and use no broker",
            ));
        }
        if self.file.as_os_str() != DEFAULT_SETTINGS {
            variables.push(("SHIPONCE_CONFIG", "the file's path"));
        }
        for (name, meaning) in variables {
            output::line(format!("  {name:22}{meaning}"))?;
        }
        Ok(output::lines(
            "\nThen:\n\n  shiponce run &\n  shiponce send --register --times 3\n  shiponce doctor",
        )?)
    }

    fn gateway(&self) -> Result<&'static Gateway> {
        Ok(self.gateway.parse::<GatewayKind>()?.gateway())
    }

    fn starter(&self) -> Result<String> {
        let names: Vec<&str> = gateway_names().collect();
        let gateway = self.gateway()?;
        let api = gateway.api.map(|api| {
            format!("# With the gateway's API keys, the payments whose webhook never came are found:\n{{off}}api = {}\n", api.starter_setting)
        });
        let deliver_to = self
            .deliver_to
            .as_ref()
            .map_or("https://shop.internal/fulfil", Url::as_str);
        Ok(include_str!("starter.toml")
            .replace("{gateways}", &format!("one of {}", names.join(", ")))
            .replace("{gateway}", &self.gateway)
            .replace("{secret_is}", gateway.secret_is)
            .replace("{own_settings}", gateway.starter_settings)
            .replace("{api}", &api.unwrap_or_default())
            .replace("{off}", if self.deliver_to.is_some() { "" } else { "# " })
            .replace("{deliver_to}", &serde_json::to_string(deliver_to)?))
    }
}
