//! Making and revoking a token.

use chrono::{TimeDelta, Utc};
use maud::{Markup, html};
use shiponce_domain::{Tenant, Time};
use shiponce_operations::{
    OperationError, Result, Role,
    tokens::{self, NewToken, Token},
};
use strum::VariantArray;

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
};
use crate::{
    access::ADMINS,
    console::{
        html::{
            fields::Field,
            parts::{ago, facts, text},
        },
        params::Params,
        session::Session,
    },
};

const LIFETIMES: [(&str, &str); 4] = [
    ("30", "30 days"),
    ("90", "90 days"),
    ("365", "a year"),
    ("", "as long as yours"),
];

const LIST: &str = "/tokens";

pub(super) enum TokenAction {
    Create {
        own_tenant: Option<String>,
        own_end: Option<Time>,
    },
    Revoke(Token),
}

pub(in crate::console) fn create_button(session: &Session) -> Markup {
    offer::<TokenAction>(session, "Make a token", &[])
}

pub(in crate::console) fn revoke_button(session: &Session, token: &Token) -> Markup {
    html! { .buttons { (offer::<TokenAction>(session, "Revoke", &[("revoke", &token.id.to_string())])) } }
}

impl Action for TokenAction {
    const PATH: &str = "/act/token";
    const ROLES: &[Role] = ADMINS;
    const SUBJECT: &str = "token";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let own_tenant = session.tenant();
        let Some(id) = address.number("revoke")? else {
            return Ok(Self::Create {
                own_tenant,
                own_end: session.rights().expires_at,
            });
        };
        let tokens = tokens::list(session.database(), own_tenant.as_deref()).await?;
        let token = tokens.into_iter().find(|token| token.id == id);
        let missing = || {
            OperationError::NotFound("there is no such token; it may have been revoked".to_owned())
        };
        token.map(Self::Revoke).ok_or_else(missing)
    }

    fn confirmation(&self) -> Confirmation {
        match self {
            Self::Create { own_tenant, own_end } => Confirmation {
                title: "Make a token".to_owned(),
                effect: "The token is shown once, on the next page. Its name is recorded with all that it does.".to_owned(),
                fields: vec![
                    Field::text("name", "Name").required(),
                    Field::word("role", "Role", None, Role::VARIANTS).starting_at(Some(Role::Read)),
                    Field::text("tenant", "Tenant, or empty for all that you have").starting_at(own_tenant.as_ref()),
                    Field::text("queue", "Queue, for a consumer"),
                    lifetime_field(*own_end),
                ],
                button: "Make it",
                back: LIST.to_owned(),
                ..Confirmation::default()
            },
            Self::Revoke(token) => Confirmation {
                title: "Revoke this token?".to_owned(),
                facts: facts(&[
                    ("Name", text(&token.name)),
                    ("Role", text(token.role.into_str())),
                    ("Tenant", text(token.tenant.as_ref().map_or("all", Tenant::as_str))),
                    ("Last used", token.last_used_at.map_or(text("never"), ago)),
                ]),
                effect: "Its calls and its sessions end within 2 s. Tokens that it has made stay.".to_owned(),
                button: "Revoke",
                back: LIST.to_owned(),
                ..Confirmation::default()
            },
        }
    }

    async fn perform(
        &self,
        Request {
            session,
            database,
            entered,
            actor,
        }: Request<'_>,
    ) -> Result<Done> {
        match self {
            Self::Create { .. } => {
                let made =
                    tokens::create(database, new_token(entered)?, session.rights(), actor).await?;
                let outcome = format!(
                    "The token {} is made. It is shown only once: if you have missed it, revoke it and make another.",
                    made.about.name
                );
                Ok(Done {
                    secret: Some(made.token),
                    ..Done::new(outcome, LIST.to_owned())
                })
            }
            Self::Revoke(token) => {
                let tenant = token.tenant.as_ref().map(Tenant::as_str);
                tokens::revoke(database, tenant, &token.name, actor).await?;
                Ok(Done::new(
                    format!("The token {} is revoked.", token.name),
                    LIST.to_owned(),
                ))
            }
        }
    }
}

/// No token may outlast its maker's, so only the lifetimes that end before that are offered.
fn lifetime_field(own_end: Option<Time>) -> Field {
    let fits = |days: i64| {
        own_end.is_none_or(|end| Utc::now() + TimeDelta::days(days) + TimeDelta::hours(8) < end)
    };
    let offered = LIFETIMES
        .into_iter()
        .filter(|(days, _)| days.parse().ok().is_none_or(fits));
    Field::choice("days", "Lasts", &Vec::from_iter(offered)).starting_at(fits(90).then_some(90))
}

fn new_token(entered: &Params) -> Result<NewToken> {
    let days: Option<u16> = entered.optional("days")?;
    Ok(NewToken {
        name: entered.filled("name")?,
        role: entered.filled("role")?,
        tenant: entered.word("tenant")?,
        queue: entered.optional("queue")?,
        expires_at: days.map(|days| Utc::now() + TimeDelta::days(days.into())),
    })
}
