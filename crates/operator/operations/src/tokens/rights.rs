//! What a token lets its bearer reach.
//!
//! A tenant's token finds nothing of another tenant: every tenant that a request names passes through
//! [`Rights::narrow`] or [`Rights::reaches`].

use serde::{Deserialize, Serialize};
use shiponce_domain::{Tenant, Time, UnknownWord};
use strum::{EnumString, IntoStaticStr, VariantArray};

/// No tenant can have this name, so a filter with it matches nothing.
const NO_TENANT: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Role {
    Checkout,
    Consumer,
    Read,
    Operate,
    Admin,
}

/// A role and its limits. A limit that is absent does not apply.
#[derive(Clone, Debug)]
pub struct Rights {
    pub role: Role,
    pub tenant: Option<Tenant>,
    pub queue: Option<String>,
    pub expires_at: Option<Time>,
}

impl Rights {
    /// The rights of the admin token, and of the command line.
    pub const ALL: Self = Self {
        role: Role::Admin,
        tenant: None,
        queue: None,
        expires_at: None,
    };

    pub fn reaches(&self, tenant: &str) -> bool {
        self.tenant
            .as_ref()
            .is_none_or(|own| own.as_str() == tenant)
    }

    /// A message's id begins with its tenant.
    pub fn reaches_message(&self, id: &str) -> bool {
        self.reaches(id.split_once(':').map_or(NO_TENANT, |(tenant, _)| tenant))
    }

    /// The tenant to filter by, given the one that was asked for.
    pub fn narrow(&self, asked: Option<String>) -> Option<String> {
        match asked {
            Some(asked) if self.reaches(&asked) => Some(asked),
            Some(_) => Some(NO_TENANT.to_owned()),
            None => self.tenant.as_ref().map(Tenant::to_string),
        }
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    pub fn may_operate(&self) -> bool {
        matches!(self.role, Role::Operate | Role::Admin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenants_filter_is_its_own_or_matches_nothing() {
        let rights = Rights {
            tenant: "acme".parse().ok(),
            ..Rights::ALL
        };
        assert_eq!(rights.narrow(None).as_deref(), Some("acme"));
        assert_eq!(
            rights.narrow(Some("other".to_owned())).as_deref(),
            Some(NO_TENANT)
        );
        assert!(NO_TENANT.parse::<Tenant>().is_err());
        assert!(rights.reaches_message("acme:order.paid:o"));
        assert!(!rights.reaches_message("acme2:order.paid:acme:o"));
        assert_eq!(Rights::ALL.narrow(None), None);
    }
}
