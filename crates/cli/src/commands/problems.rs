//! `shiponce problems`

use std::io;

use anyhow::Result;
use shiponce_operations::{
    Page,
    problems::{self, Problem, ProblemFilter},
};

use crate::{
    arguments::{Pages, Scope, Who},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(after_help = "\
With no command, it lists the problems, oldest first.

Examples:
  shiponce problems --kind review
  shiponce problems explain review
  shiponce problems dismiss razorpay:pay_1 --note 'refunded in cash'")]
pub struct Problems {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this kind
    #[arg(long, global = true)]
    kind: Option<String>,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a problem off the list until something new happens to its subject. It needs --note
    Dismiss {
        /// As the list shows it [default: every problem of --kind]
        subject: Option<String>,
        #[command(flatten)]
        who: Who,
    },
    /// Say what a kind of problem means, and what to do about it
    Explain {
        /// [default: every kind]
        #[arg(value_name = "KIND")]
        name: Option<String>,
    },
}

impl Problems {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        let mut filter = ProblemFilter {
            tenant: scope.owned_tenant(),
            kind: self.kind,
            subject: None,
        };
        match self.command {
            None => {
                let page = problems::list(database, &filter, self.pages.into()).await?;
                scope.print(&page, print)?;
                scope.mention_next_page(page.next);
                Ok(())
            }
            Some(Command::Dismiss { subject, who }) => {
                filter.subject = subject;
                let dismissed = problems::dismiss(database, &filter, &who.actor()).await?;
                scope.print_changed(&dismissed, "dismissed")
            }
            Some(Command::Explain { name }) => {
                let kinds = problems::kinds(database, name.or(filter.kind).as_deref()).await?;
                scope.print(&kinds, |kinds| output::lines(&problems::runbook(kinds)))
            }
        }
    }
}

fn print(page: &Page<Problem>) -> io::Result<()> {
    if page.items.is_empty() {
        return output::line("No problems.");
    }
    for problem in &page.items {
        let Problem {
            severity,
            kind,
            subject,
            ..
        } = problem;
        let since = problem.since.format("%Y-%m-%d %H:%M:%S");
        let tenant = problem
            .tenant
            .as_ref()
            .map(|tenant| format!("  (tenant {tenant})"));
        output::line(format!(
            "{since}  {severity:7}  {kind}  {subject}{}",
            tenant.unwrap_or_default()
        ))?;
        output::line(format!("    {}", problem.summary))?;
        output::line(format!("    remedy: {}", problem.remedy))?;
    }
    Ok(())
}
