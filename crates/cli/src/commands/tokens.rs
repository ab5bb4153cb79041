//! `shiponce tokens`

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use shiponce_operations::{
    Rights, Role,
    tokens::{self, NewToken},
};

use crate::{
    arguments::{Scope, Who, age, word},
    context::Context,
    output,
};

const FIELDS: [&str; 8] = [
    "id",
    "name",
    "role",
    "tenant",
    "queue",
    "created_by",
    "expires_at",
    "last_used_at",
];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  TOKEN=$(shiponce tokens create web --role checkout --tenant acme)
  shiponce tokens create asha --role operate --expires-in 90d
  shiponce tokens revoke asha")]
pub struct Tokens {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a new token, this once. With no --tenant it reaches every tenant
    Create {
        /// Who or what will use it, for the record of what it changes
        name: String,
        #[arg(long, value_parser = word::<Role>())]
        role: Role,
        /// For a consumer, the only queue that it may acknowledge for
        #[arg(long)]
        queue: Option<String>,
        /// Such as 12h or 90d [default: never]
        #[arg(long, value_parser = age, value_name = "AGE")]
        expires_in: Option<TimeDelta>,
        #[command(flatten)]
        who: Who,
    },
    /// List the tokens, and when each was last used
    List,
    /// End a token's calls and console sessions
    Revoke {
        name: String,
        #[command(flatten)]
        who: Who,
    },
}

impl Tokens {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        match self.command {
            Command::Create {
                name,
                role,
                queue,
                expires_in,
                who,
            } => {
                let new = NewToken {
                    name,
                    role,
                    tenant: scope.tenant.clone(),
                    queue,
                    expires_at: expires_in.map(|age| Utc::now() + age),
                };
                let created = tokens::create(database, new, &Rights::ALL, &who.actor()).await?;
                scope.print(&created, |created| output::line(&created.token))
            }
            Command::List => {
                let all = tokens::list(database, scope.tenant()).await?;
                scope.print(&all, |all| output::records(&FIELDS, all))
            }
            Command::Revoke { name, who } => {
                let token = tokens::revoke(database, scope.tenant(), &name, &who.actor()).await?;
                scope.print(&token, |token| {
                    let tenant = token
                        .tenant
                        .as_ref()
                        .map_or("every tenant", |tenant| tenant.as_str());
                    output::line(format!(
                        "revoked: {} ({}, for {tenant})",
                        token.name, token.role
                    ))
                })
            }
        }
    }
}
