//! Seeing and changing the mode of an endpoint.

use serde::Serialize;
use shiponce_domain::{Class, Mode};
use shiponce_store::{
    Database, Limits, Tx,
    modes::{self, Listing},
    operator::actions::{self, Actor},
};
use utoipa::ToSchema;

use crate::{OperationError, error::Result};

/// The mode in force for each class of event.
#[derive(Debug, Serialize, ToSchema)]
pub struct EndpointModes {
    pub tenant: String,
    pub endpoint: String,
    #[schema(value_type = String)]
    pub payment: Mode,
    #[schema(value_type = String)]
    pub refund: Mode,
    #[schema(value_type = String)]
    pub dispute: Mode,
    #[schema(value_type = String)]
    pub other: Mode,
    /// The mode in the settings file.
    #[schema(value_type = String)]
    pub file: Mode,
    pub has_old_handler: bool,
}

pub struct ModeChange<'a> {
    pub tenant: &'a str,
    pub endpoint: &'a str,
    /// With none, the file's mode holds again.
    pub mode: Option<Mode>,
    pub class: Option<Class>,
}

impl EndpointModes {
    pub(crate) fn has(&self, mode: Mode) -> bool {
        [self.payment, self.refund, self.dispute, self.other].contains(&mode)
    }
}

/// `unlisted` adds endpoints that no receiver has served yet.
pub async fn list(database: &Database, unlisted: &[Listing]) -> Result<Vec<EndpointModes>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let modes = read(&mut tx, unlisted).await?;
    tx.commit().await?;
    Ok(modes)
}

pub async fn set(
    database: &Database,
    unlisted: &[Listing],
    change: ModeChange<'_>,
    actor: &Actor,
) -> Result<EndpointModes> {
    let ModeChange {
        tenant,
        endpoint,
        mode,
        class,
    } = change;
    let target = format!("{tenant}/{endpoint}");
    let mut tx = database.begin(Limits::PATIENT).await?;
    modes::lock(&mut tx).await?;
    modes::set(
        &mut tx,
        tenant,
        endpoint,
        class.as_ref().map_or(Class::ALL, std::slice::from_ref),
        mode,
    )
    .await?;

    let found = read(&mut tx, unlisted)
        .await?
        .into_iter()
        .find(|e| e.tenant == tenant && e.endpoint == endpoint);
    let after = found.ok_or_else(|| {
        OperationError::NotFound(format!("no receiver has an endpoint {target:?}"))
    })?;
    if after.has(Mode::Dedupe) && !after.has_old_handler {
        return Err(OperationError::Conflict(format!(
            "dedupe needs `forward_to`, which {target} does not have"
        )));
    }
    if class.is_some() && after.has(Mode::Enforce) {
        return Err(OperationError::Conflict(
            "a class moves only between shadow and dedupe; enforce is for the whole endpoint"
                .to_owned(),
        ));
    }
    let what = format!(
        "{} for {}",
        mode.map_or("the file's mode", Mode::as_str),
        class.map_or("all", Class::as_str)
    );
    let note = Some(
        actor
            .note
            .as_ref()
            .map_or(what.clone(), |note| format!("{what}: {note}")),
    );
    actions::record(
        &mut tx,
        &Actor {
            note,
            ..actor.clone()
        },
        "mode.set",
        Some(tenant),
        &target,
    )
    .await?;
    tx.commit().await?;
    Ok(after)
}

async fn read(tx: &mut Tx, unlisted: &[Listing]) -> Result<Vec<EndpointModes>> {
    let (mut listings, overrides) = (modes::endpoints(tx).await?, modes::overrides(tx).await?);
    listings.extend_from_slice(unlisted);
    listings.sort_by(|a, b| (&a.tenant, &a.name).cmp(&(&b.tenant, &b.name)));
    listings.dedup_by(|a, b| (&a.tenant, &a.name) == (&b.tenant, &b.name));
    let in_force = |Listing {
                        tenant,
                        name,
                        mode: file,
                        has_old_handler,
                    }| {
        let [payment, refund, dispute, other] =
            [Class::Payment, Class::Refund, Class::Dispute, Class::Other].map(|class| {
                overrides
                    .iter()
                    .find(|o| o.tenant == tenant && o.name == name && o.class == class)
                    .map_or(file, |o| o.mode)
            });
        EndpointModes {
            tenant,
            endpoint: name,
            payment,
            refund,
            dispute,
            other,
            file,
            has_old_handler,
        }
    };
    Ok(listings.into_iter().map(in_force).collect())
}
