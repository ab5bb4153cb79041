//! Seeing and changing the mode of an endpoint.
//!
//! A change is written first and then judged by the modes that result. One that is refused rolls back.

use serde::Serialize;
use shiponce_domain::{Class, EndpointName, Mode, Modes, Tenant};
use shiponce_endpoints::modes::{self, Listing, Override};
use shiponce_postgres::{Database, Limits, Tx, audit};
use strum::VariantArray;
use utoipa::ToSchema;

use crate::{Actor, OperationError, Result};

/// The mode in force for each class of event.
#[derive(Debug, Serialize, ToSchema)]
pub struct EndpointModes {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub endpoint: EndpointName,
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
    /// It has a `dedupe` override and no `forward_to`, so the file's mode holds.
    pub has_refused_override: bool,
}

/// The names are as the operator typed them. One that no receiver has is not found.
#[derive(Clone, Copy)]
pub struct ModeChange<'a> {
    pub tenant: &'a str,
    pub endpoint: &'a str,
    /// With none, the file's mode holds again.
    pub mode: Option<Mode>,
    pub class: Option<Class>,
}

impl EndpointModes {
    fn new(listing: &Listing, overrides: &[Override]) -> Result<Self> {
        let overrides = modes::of_endpoint(&listing.tenant, &listing.name, overrides);
        let modes = Modes::new(listing.mode, listing.has_old_handler, overrides);
        let invalid = |problem| {
            OperationError::Invalid(format!(
                "each name in {}/{} {problem}",
                listing.tenant, listing.name
            ))
        };
        Ok(Self {
            tenant: listing.tenant.parse().map_err(invalid)?,
            endpoint: listing.name.parse().map_err(invalid)?,
            payment: modes.of(Class::Payment),
            refund: modes.of(Class::Refund),
            dispute: modes.of(Class::Dispute),
            other: modes.of(Class::Other),
            file: modes.file,
            has_old_handler: listing.has_old_handler,
            has_refused_override: modes.has_refused_override,
        })
    }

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
    let target = change.target();
    let classes = change
        .class
        .as_ref()
        .map_or(Class::VARIANTS, std::slice::from_ref);
    let mut tx = database.begin(Limits::PATIENT).await?;
    modes::lock(&mut tx).await?;
    modes::set(
        &mut tx,
        change.tenant,
        change.endpoint,
        classes,
        change.mode,
    )
    .await?;

    let after = read(&mut tx, unlisted)
        .await?
        .into_iter()
        .find(|found| {
            found.tenant.as_str() == change.tenant && found.endpoint.as_str() == change.endpoint
        })
        .ok_or_else(|| {
            OperationError::NotFound(format!("no receiver has an endpoint {target:?}"))
        })?;
    change.check(&after)?;

    let actor = Actor {
        name: actor.name.clone(),
        note: Some(change.note(actor.note.as_deref())),
    };
    audit::record(&mut tx, &actor, "mode.set", Some(&after.tenant), &target).await?;
    tx.commit().await?;
    Ok(after)
}

impl ModeChange<'_> {
    fn target(&self) -> String {
        format!("{}/{}", self.tenant, self.endpoint)
    }

    fn check(&self, after: &EndpointModes) -> Result<()> {
        if after.has_refused_override {
            return Err(OperationError::Conflict(format!(
                "dedupe needs `forward_to`, which {} does not have",
                self.target()
            )));
        }
        if self.class.is_some() && after.has(Mode::Enforce) {
            return Err(OperationError::Conflict(
                "a class moves only between shadow and dedupe; enforce is for the whole endpoint"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    /// What was changed, followed by the operator's own note.
    fn note(&self, own: Option<&str>) -> String {
        let mode = self.mode.map_or("the file's mode", <&str>::from);
        let classes = self.class.map_or("all", <&str>::from);
        match own {
            Some(own) => format!("{mode} for {classes}: {own}"),
            None => format!("{mode} for {classes}"),
        }
    }
}

/// Where a receiver has listed an endpoint, its listing wins over one in `unlisted`.
async fn read(tx: &mut Tx, unlisted: &[Listing]) -> Result<Vec<EndpointModes>> {
    let mut listings = modes::endpoints(tx).await?;
    let overrides = modes::overrides(tx).await?;
    listings.extend_from_slice(unlisted);
    listings.sort_by(|a, b| a.tenant.cmp(&b.tenant).then(a.name.cmp(&b.name)));
    listings.dedup_by(|a, b| a.tenant == b.tenant && a.name == b.name);
    listings
        .iter()
        .map(|listing| EndpointModes::new(listing, &overrides))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEDUPE_REFUNDS: ModeChange = ModeChange {
        tenant: "shop",
        endpoint: "stripe",
        mode: Some(Mode::Dedupe),
        class: Some(Class::Refund),
    };

    fn with_refunds_in_dedupe(file: Mode) -> EndpointModes {
        EndpointModes {
            tenant: "shop".parse().unwrap(),
            endpoint: "stripe".parse().unwrap(),
            payment: file,
            refund: Mode::Dedupe,
            dispute: file,
            other: file,
            file,
            has_old_handler: true,
            has_refused_override: false,
        }
    }

    #[test]
    fn one_class_may_move_only_while_nothing_is_enforced() {
        assert!(
            DEDUPE_REFUNDS
                .check(&with_refunds_in_dedupe(Mode::Shadow))
                .is_ok()
        );
        assert!(
            DEDUPE_REFUNDS
                .check(&with_refunds_in_dedupe(Mode::Enforce))
                .is_err()
        );
    }

    #[test]
    fn dedupe_needs_an_old_handler() {
        let mut after = with_refunds_in_dedupe(Mode::Shadow);
        after.has_refused_override = true;
        let refusal = DEDUPE_REFUNDS.check(&after).unwrap_err();
        assert!(refusal.to_string().contains("forward_to"));
    }
}
