//! Adding, changing and deleting an endpoint, and setting its mode.

use maud::Markup;
use serde_json::{Map, Value};
use shiponce_domain::{Class, Mode, UnknownWord};
use shiponce_operations::{
    Actor, OperationError, Result, Role,
    audit_log::{self, AuditEntry},
    endpoints::{
        EndpointKey, EndpointView, GatewayKind,
        modes::{self, EndpointModes, ModeChange},
    },
    exists,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
    endpoint_form,
};
use crate::{
    access::ADMINS,
    console::{
        html::{
            fields::Field,
            links,
            parts::{facts, id, text},
        },
        params::{Params, missing},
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
    last_action: Option<AuditEntry>,
}

pub(super) enum EndpointAction {
    New {
        own_tenant: Option<String>,
        kind: Option<GatewayKind>,
    },
    Existing(Verb, Box<LoadedEndpoint>),
}

impl LoadedEndpoint {
    pub fn is_stored(&self) -> bool {
        self.view.source == "stored"
    }

    fn kind(&self) -> Option<GatewayKind> {
        self.view.settings.get("gateway")?.as_str()?.parse().ok()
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
        tenant: params.word("tenant")?.ok_or_else(|| missing("tenant"))?,
        name: params.word("name")?.ok_or_else(|| missing("name"))?,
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
        last_action: audit_log::last_on(session.database(), &key.tenant, key.to_string()).await?,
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
                kind: address.word("gateway")?,
            },
            Some(verb) => Self::Existing(verb, Box::new(named(session, address).await?)),
        })
    }

    fn confirmation(&self) -> Confirmation {
        match self {
            Self::New { own_tenant, kind } => adding(own_tenant.as_deref(), *kind),
            Self::Existing(verb, endpoint) => changing(*verb, endpoint),
        }
    }

    async fn perform(
        &self,
        Request {
            session,
            entered,
            actor,
            ..
        }: Request<'_>,
    ) -> Result<Done> {
        match self {
            Self::New { kind, .. } => {
                add(
                    session,
                    kind.ok_or_else(|| missing("gateway"))?,
                    entered,
                    actor,
                )
                .await
            }
            Self::Existing(Verb::Change, endpoint) => {
                let kind = endpoint.kind().ok_or_else(|| missing("gateway"))?;
                let keys = endpoint_form::read(kind, Some(&endpoint.view), entered)?;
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

fn adding(own_tenant: Option<&str>, kind: Option<GatewayKind>) -> Confirmation {
    let question = Confirmation {
        title: "Add an endpoint".to_owned(),
        effect: "Which gateway is it for?".to_owned(),
        fields: vec![Field::word(
            "gateway",
            "Gateway",
            None,
            GatewayKind::VARIANTS,
        )],
        button: "Next",
        is_question: true,
        back: "/endpoints".to_owned(),
        ..Confirmation::default()
    };
    let Some(kind) = kind else {
        return question;
    };
    let mut fields = vec![
        Field::text("tenant", "Tenant")
            .starting_at(own_tenant.or(Some("default")))
            .required(),
        Field::text("name", "Name")
            .starting_at(Some(kind))
            .required(),
    ];
    fields.extend(endpoint_form::fields(kind, None));
    Confirmation {
        title: format!("Add an endpoint for {}", kind.gateway().title),
        effect: "Within 2 s every receiver takes webhooks at /webhooks/TENANT/NAME.".to_owned(),
        fields,
        button: "Add",
        is_question: false,
        ..question
    }
}

fn changing(verb: Verb, endpoint: &LoadedEndpoint) -> Confirmation {
    let view = &endpoint.view;
    let secrets: Vec<_> = view
        .secrets
        .iter()
        .map(|secret| (&secret.fingerprint, secret.expires_at))
        .collect();
    let (effect, fields) = match verb {
        Verb::Change => (
            "Every receiver follows within 2 s. Keep an old secret until it has stopped matching.",
            endpoint
                .kind()
                .map(|kind| endpoint_form::fields(kind, Some(view)))
                .unwrap_or_default(),
        ),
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
        version: format!("{:?} {secrets:?} {:?}", view.settings, endpoint.modes),
        last_action: endpoint.last_action.clone(),
        back: links::endpoint(endpoint.key.tenant.as_str(), endpoint.key.name.as_str()),
        ..Confirmation::default()
    }
}

async fn add(
    session: &Session,
    kind: GatewayKind,
    entered: &Params,
    actor: &Actor,
) -> Result<Done> {
    let key = key_in(session, entered)?;
    let endpoints = &session.app.endpoints;
    if exists(endpoints.show(session.database(), &key).await)? {
        return Err(OperationError::Conflict(format!(
            "there is an endpoint {key} already"
        )));
    }
    put(
        session,
        &key,
        endpoint_form::read(kind, None, entered)?,
        actor,
    )
    .await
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
