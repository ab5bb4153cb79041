//! Adding, changing and deleting an endpoint, and setting its mode.

use chrono::{TimeDelta, Utc};
use maud::{Markup, html};
use serde_json::{Map, Value, json};
use shiponce_domain::{Class, Mode, UnknownWord};
use shiponce_operations::{
    Actor, OperationError, Result,
    endpoints::{EndpointView, GatewayKind, Place},
    exists,
    modes::{self, EndpointModes, ModeChange},
    redact,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{Done, Proposal, Remedy, Visit, offer};
use crate::{
    Admin,
    console::{
        fields::Field,
        links,
        params::Params,
        parts::{facts, id, text},
        session::Session,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Act {
    Change,
    SetMode,
    Delete,
}

/// What becomes of a secret that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Fate {
    Keep,
    #[strum(serialize = "expire in a day")]
    ExpireInDay,
    #[strum(serialize = "expire in a week")]
    ExpireInWeek,
    #[strum(serialize = "drop now")]
    Drop,
}

impl Act {
    fn label(self) -> &'static str {
        match self {
            Self::Change => "Change",
            Self::SetMode => "Set the mode",
            Self::Delete => "Delete",
        }
    }
}

/// An endpoint as it stands.
pub(in crate::console) struct Shown {
    pub place: Place,
    pub view: EndpointView,
    modes: EndpointModes,
}

pub(super) enum OnEndpoint {
    New { own_tenant: Option<String> },
    Existing(Act, Box<Shown>),
}

impl Shown {
    pub fn is_stored(&self) -> bool {
        self.view.source == "stored"
    }

    pub fn modes(&self) -> Markup {
        let modes = &self.modes;
        facts(&[
            ("Endpoint", id(self.place.to_string())),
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

fn place_in(session: &Session, params: &Params) -> Result<Place> {
    let place = Place {
        tenant: params.filled("tenant")?,
        name: params.filled("name")?,
    };
    if !session.rights().reaches(place.tenant.as_str()) {
        return Err(OperationError::NotFound(
            "this token has no such tenant".to_owned(),
        ));
    }
    Ok(place)
}

/// The endpoint that an address names, if this session may see it.
pub(in crate::console) async fn named(
    admin: &Admin,
    session: &Session,
    address: &Params,
) -> Result<Shown> {
    let place = place_in(session, address)?;
    let view = admin.endpoints.show(session.database(), &place).await?;
    let mut all = modes::list(session.database(), &[]).await?.into_iter();
    let modes = all.find(|modes| modes.tenant == place.tenant && modes.endpoint == place.name);
    Ok(Shown {
        modes: modes
            .ok_or_else(|| OperationError::NotFound(format!("there is no endpoint {place}")))?,
        place,
        view,
    })
}

pub(in crate::console) fn button(session: &Session, act: Act, place: &Place) -> Markup {
    let address = [
        ("act", act.into_str()),
        ("tenant", place.tenant.as_str()),
        ("name", place.name.as_str()),
    ];
    offer::<OnEndpoint>(session, act.label(), &address)
}

pub(in crate::console) fn add_button(session: &Session) -> Markup {
    html! { @if session.rights().is_admin() { (offer::<OnEndpoint>(session, "Add an endpoint", &[])) } }
}

impl Remedy for OnEndpoint {
    const PATH: &str = "/act/endpoint";
    const SUBJECT: &str = "endpoint";

    async fn load(
        Visit {
            admin,
            session,
            address,
        }: &Visit,
    ) -> Result<Self> {
        Ok(match address.optional("act")? {
            None => Self::New {
                own_tenant: session.tenant(),
            },
            Some(act) => Self::Existing(act, Box::new(named(admin, session, address).await?)),
        })
    }

    fn proposal(&self) -> Proposal {
        match self {
            Self::New { own_tenant } => adding(own_tenant.as_deref()),
            Self::Existing(act, shown) => changing(*act, shown),
        }
    }

    async fn perform(&self, visit: &Visit, entered: &Params, actor: &Actor) -> Result<Done> {
        match self {
            Self::New { .. } => add(visit, entered, actor).await,
            Self::Existing(Act::Change, shown) => {
                let keys = keys_in(entered, kept_secrets(&shown.view, entered)?)?;
                put(visit, &shown.place, keys, actor).await
            }
            Self::Existing(Act::SetMode, shown) => {
                set_mode(visit, &shown.place, entered, actor).await
            }
            Self::Existing(Act::Delete, shown) => {
                visit
                    .admin
                    .endpoints
                    .delete(visit.session.database(), &shown.place, actor)
                    .await?;
                Ok(Done::new(
                    format!("{} is deleted.", shown.place),
                    "/endpoints".to_owned(),
                ))
            }
        }
    }
}

fn adding(own_tenant: Option<&str>) -> Proposal {
    Proposal {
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
        ..Proposal::default()
    }
}

fn changing(act: Act, shown: &Shown) -> Proposal {
    let settings = format!("{:#}", Value::Object(shown.view.settings.clone()));
    let fingerprints: Vec<&str> = shown
        .view
        .secrets
        .iter()
        .map(|secret| secret.fingerprint.as_str())
        .collect();
    let (effect, fields) = match act {
        Act::Change => {
            let fate = |name: &&str| {
                Field::word(
                    &format!("secret_{name}"),
                    &format!("The secret {name}"),
                    None,
                    Fate::VARIANTS,
                )
            };
            let mut fields = vec![Field::secret("secret", "A new secret, if any")];
            fields.extend(fingerprints.iter().map(fate));
            fields.push(
                Field::secret_lines("settings", "Settings as JSON").starting_at(Some(&settings)),
            );
            (
                "Every receiver follows within 2 s. Keep an old secret until it has stopped matching.",
                fields,
            )
        }
        Act::SetMode => (
            "In shadow the old handler gets every webhook and ships. In dedupe it gets each event once, and ships. In enforce shiponce ships new payments. With no old handler, nothing ships in shadow.",
            vec![
                Field::word("mode", "Mode", Some("as in its settings"), Mode::VARIANTS)
                    .starting_at(Some(shown.modes.payment)),
                Field::word("class", "For", Some("all events"), Class::VARIANTS),
            ],
        ),
        Act::Delete => (
            "Its address answers 404, and its secrets are forgotten. Its receipts stay, and one that waits for its order still ships it.",
            Vec::new(),
        ),
    };
    Proposal {
        title: format!("{}: {}", act.label(), shown.place),
        facts: shown.modes(),
        effect: effect.to_owned(),
        fields,
        button: act.label(),
        version: format!("{settings} {fingerprints:?} {:?}", shown.modes),
        back: links::endpoint(shown.place.tenant.as_str(), shown.place.name.as_str()),
        ..Proposal::default()
    }
}

async fn add(visit: &Visit, entered: &Params, actor: &Actor) -> Result<Done> {
    let place = place_in(&visit.session, entered)?;
    let endpoints = &visit.admin.endpoints;
    if exists(endpoints.show(visit.session.database(), &place).await)? {
        return Err(OperationError::Conflict(format!(
            "there is an endpoint {place} already"
        )));
    }
    let mut keys = keys_in(entered, Vec::new())?;
    keys.insert(
        "gateway".to_owned(),
        entered.filled::<String>("gateway")?.into(),
    );
    put(visit, &place, keys, actor).await
}

async fn put(
    visit: &Visit,
    place: &Place,
    keys: Map<String, Value>,
    actor: &Actor,
) -> Result<Done> {
    let Visit { admin, session, .. } = visit;
    admin
        .endpoints
        .put(
            session.database(),
            place,
            keys.into(),
            session.rights(),
            actor,
        )
        .await?;
    Ok(Done::new(
        "Saved.",
        links::endpoint(place.tenant.as_str(), place.name.as_str()),
    ))
}

async fn set_mode(visit: &Visit, place: &Place, entered: &Params, actor: &Actor) -> Result<Done> {
    let change = ModeChange {
        tenant: place.tenant.as_str(),
        endpoint: place.name.as_str(),
        mode: entered.optional("mode")?,
        class: entered.optional("class")?,
    };
    modes::set(visit.session.database(), &[], change, actor).await?;
    Ok(Done::new(
        "The mode is set.",
        links::endpoint(change.tenant, change.endpoint),
    ))
}

fn keys_in(entered: &Params, mut secrets: Vec<Value>) -> Result<Map<String, Value>> {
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
            Fate::Keep => secret.expires_at,
            Fate::ExpireInDay => Some(Utc::now() + TimeDelta::days(1)),
            Fate::ExpireInWeek => Some(Utc::now() + TimeDelta::weeks(1)),
            Fate::Drop => continue,
        };
        kept.push(json!({ "fingerprint": secret.fingerprint, "expires_at": expires_at }));
    }
    Ok(kept)
}
