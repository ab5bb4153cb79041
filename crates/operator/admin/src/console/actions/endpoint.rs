//! Adding, changing and deleting an endpoint, and setting its mode.

use chrono::{TimeDelta, Utc};
use maud::Markup;
use serde_json::{Map, Value, json};
use shiponce_domain::{Class, Mode, UnknownWord};
use shiponce_operations::{
    Actor, OperationError, Result, Role,
    endpoints::{
        EndpointKey, EndpointView, GatewayKind,
        modes::{self, EndpointModes, ModeChange},
    },
    exists, redact,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    action::{Action, Done, offer},
    confirmation::Confirmation,
};
use crate::{
    access::ADMINS,
    console::{
        html::{
            fields::Field,
            links,
            parts::{facts, id, text},
        },
        params::Params,
        session::Session,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Verb {
    Change,
    SetMode,
    Delete,
}

/// What becomes of a secret that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum SecretChange {
    Keep,
    #[strum(serialize = "expire in a day")]
    ExpireInDay,
    #[strum(serialize = "expire in a week")]
    ExpireInWeek,
    #[strum(serialize = "drop now")]
    Drop,
}

impl Verb {
    fn label(self) -> &'static str {
        match self {
            Self::Change => "Change",
            Self::SetMode => "Set the mode",
            Self::Delete => "Delete",
        }
    }
}

/// An endpoint as it stands.
pub(in crate::console) struct LoadedEndpoint {
    pub key: EndpointKey,
    pub view: EndpointView,
    modes: EndpointModes,
}

pub(super) enum EndpointAction {
    New { own_tenant: Option<String> },
    Existing(Verb, Box<LoadedEndpoint>),
}

impl LoadedEndpoint {
    pub fn is_stored(&self) -> bool {
        self.view.source == "stored"
    }

    pub fn modes(&self) -> Markup {
        let modes = &self.modes;
        facts(&[
            ("Endpoint", id(self.key.to_string())),
            ("Payments", text(modes.payment.into_str())),
            ("Refunds", text(modes.refund.into_str())),
            ("Disputes", text(modes.dispute.into_str())),
            ("Other events", text(modes.other.into_str())),
            ("In its settings", text(modes.file.into_str())),
            (
                "Old handler",
                text(if modes.has_old_handler { "yes" } else { "none" }),
            ),
        ])
    }
}

fn key_in(session: &Session, params: &Params) -> Result<EndpointKey> {
    let key = EndpointKey {
        tenant: params.filled("tenant")?,
        name: params.filled("name")?,
    };
    if !session.rights().reaches(key.tenant.as_str()) {
        return Err(OperationError::NotFound(
            "this token has no such tenant".to_owned(),
        ));
    }
    Ok(key)
}

/// The endpoint that an address names, if this session may see it.
pub(in crate::console) async fn named(
    session: &Session,
    address: &Params,
) -> Result<LoadedEndpoint> {
    let key = key_in(session, address)?;
    let view = session.app.endpoints.show(session.database(), &key).await?;
    let mut all = modes::list(session.database(), &[]).await?.into_iter();
    let modes = all.find(|modes| modes.tenant == key.tenant && modes.endpoint == key.name);
    Ok(LoadedEndpoint {
        modes: modes
            .ok_or_else(|| OperationError::NotFound(format!("there is no endpoint {key}")))?,
        key,
        view,
    })
}

pub(in crate::console) fn button(session: &Session, verb: Verb, key: &EndpointKey) -> Markup {
    let address = [
        ("act", verb.into_str()),
        ("tenant", key.tenant.as_str()),
        ("name", key.name.as_str()),
    ];
    offer::<EndpointAction>(session, verb.label(), &address)
}

pub(in crate::console) fn add_button(session: &Session) -> Markup {
    offer::<EndpointAction>(session, "Add an endpoint", &[])
}

impl Action for EndpointAction {
    const PATH: &str = "/act/endpoint";
    const ROLES: &[Role] = ADMINS;
    const SUBJECT: &str = "endpoint";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        Ok(match address.optional("act")? {
            None => Self::New {
                own_tenant: session.tenant(),
            },
            Some(verb) => Self::Existing(verb, Box::new(named(session, address).await?)),
        })
    }

    fn confirmation(&self) -> Confirmation {
        match self {
            Self::New { own_tenant } => adding(own_tenant.as_deref()),
            Self::Existing(verb, endpoint) => changing(*verb, endpoint),
        }
    }

    async fn perform(&self, session: &Session, entered: &Params, actor: &Actor) -> Result<Done> {
        match self {
            Self::New { .. } => add(session, entered, actor).await,
            Self::Existing(Verb::Change, endpoint) => {
                let keys = settings_in(entered, kept_secrets(&endpoint.view, entered)?)?;
                put(session, &endpoint.key, keys, actor).await
            }
            Self::Existing(Verb::SetMode, endpoint) => {
                set_mode(session, &endpoint.key, entered, actor).await
            }
            Self::Existing(Verb::Delete, endpoint) => {
                session
                    .app
                    .endpoints
                    .delete(session.database(), &endpoint.key, actor)
                    .await?;
                Ok(Done::new(
                    format!("{} is deleted.", endpoint.key),
                    "/endpoints".to_owned(),
                ))
            }
        }
    }
}

fn adding(own_tenant: Option<&str>) -> Confirmation {
    Confirmation {
        title: "Add an endpoint".to_owned(),
        effect: "Within 2 s every receiver takes webhooks at /webhooks/TENANT/NAME.".to_owned(),
        fields: vec![
            Field::text("tenant", "Tenant")
                .starting_at(own_tenant)
                .required(),
            Field::text("name", "Name, usually the gateway's").required(),
            Field::word("gateway", "Gateway", None, GatewayKind::VARIANTS),
            Field::secret("secret", "The webhook's secret").required(),
            Field::secret_lines("settings", "Other settings as JSON, if any"),
        ],
        button: "Add",
        back: "/endpoints".to_owned(),
        ..Confirmation::default()
    }
}

fn changing(verb: Verb, endpoint: &LoadedEndpoint) -> Confirmation {
    let settings = format!("{:#}", Value::Object(endpoint.view.settings.clone()));
    let fingerprints: Vec<&str> = endpoint
        .view
        .secrets
        .iter()
        .map(|secret| secret.fingerprint.as_str())
        .collect();
    let (effect, fields) = match verb {
        Verb::Change => {
            let field_for = |name: &&str| {
                Field::word(
                    &format!("secret_{name}"),
                    &format!("The secret {name}"),
                    None,
                    SecretChange::VARIANTS,
                )
            };
            let mut fields = vec![Field::secret("secret", "A new secret, if any")];
            fields.extend(fingerprints.iter().map(field_for));
            fields.push(
                Field::secret_lines("settings", "Settings as JSON").starting_at(Some(&settings)),
            );
            (
                "Every receiver follows within 2 s. Keep an old secret until it has stopped matching.",
                fields,
            )
        }
        Verb::SetMode => (
            "In shadow the old handler gets every webhook and ships. In dedupe it gets each event once, and ships. In enforce shiponce ships new payments. With no old handler, nothing ships in shadow.",
            vec![
                Field::word("mode", "Mode", Some("as in its settings"), Mode::VARIANTS)
                    .starting_at(Some(endpoint.modes.payment)),
                Field::word("class", "For", Some("all events"), Class::VARIANTS),
            ],
        ),
        Verb::Delete => (
            "Its address answers 404, and its secrets are forgotten. Its receipts stay, and one that waits for its order still ships it.",
            Vec::new(),
        ),
    };
    Confirmation {
        title: format!("{}: {}", verb.label(), endpoint.key),
        facts: endpoint.modes(),
        effect: effect.to_owned(),
        fields,
        button: verb.label(),
        version: format!("{settings} {fingerprints:?} {:?}", endpoint.modes),
        back: links::endpoint(endpoint.key.tenant.as_str(), endpoint.key.name.as_str()),
        ..Confirmation::default()
    }
}

async fn add(session: &Session, entered: &Params, actor: &Actor) -> Result<Done> {
    let key = key_in(session, entered)?;
    let endpoints = &session.app.endpoints;
    if exists(endpoints.show(session.database(), &key).await)? {
        return Err(OperationError::Conflict(format!(
            "there is an endpoint {key} already"
        )));
    }
    let mut keys = settings_in(entered, Vec::new())?;
    keys.insert(
        "gateway".to_owned(),
        entered.filled::<String>("gateway")?.into(),
    );
    put(session, &key, keys, actor).await
}

async fn put(
    session: &Session,
    key: &EndpointKey,
    keys: Map<String, Value>,
    actor: &Actor,
) -> Result<Done> {
    session
        .app
        .endpoints
        .put(
            session.database(),
            key,
            keys.into(),
            session.rights(),
            actor,
        )
        .await?;
    Ok(Done::new(
        "Saved.",
        links::endpoint(key.tenant.as_str(), key.name.as_str()),
    ))
}

async fn set_mode(
    session: &Session,
    key: &EndpointKey,
    entered: &Params,
    actor: &Actor,
) -> Result<Done> {
    let change = ModeChange {
        tenant: key.tenant.as_str(),
        endpoint: key.name.as_str(),
        mode: entered.optional("mode")?,
        class: entered.optional("class")?,
    };
    modes::set(session.database(), &[], change, actor).await?;
    Ok(Done::new(
        "The mode is set.",
        links::endpoint(change.tenant, change.endpoint),
    ))
}

fn settings_in(entered: &Params, mut secrets: Vec<Value>) -> Result<Map<String, Value>> {
    let settings = serde_json::from_str(entered.typed("settings").unwrap_or("{}"));
    let mut keys: Map<String, Value> = settings.map_err(|cause| {
        let cause = redact::parse_error(cause);
        OperationError::Invalid(format!("the settings are not a JSON object: {cause}"))
    })?;
    secrets.extend(entered.typed("secret").map(Value::from));
    keys.insert("secrets".to_owned(), secrets.into());
    Ok(keys)
}

fn kept_secrets(view: &EndpointView, entered: &Params) -> Result<Vec<Value>> {
    let mut kept = Vec::new();
    for secret in &view.secrets {
        let expires_at = match entered.filled(&format!("secret_{}", secret.fingerprint))? {
            SecretChange::Keep => secret.expires_at,
            SecretChange::ExpireInDay => Some(Utc::now() + TimeDelta::days(1)),
            SecretChange::ExpireInWeek => Some(Utc::now() + TimeDelta::weeks(1)),
            SecretChange::Drop => continue,
        };
        kept.push(json!({ "fingerprint": secret.fingerprint, "expires_at": expires_at }));
    }
    Ok(kept)
}
