//! A bearer who has been let in to one route.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::{StatusCode, request::Parts},
};
use shiponce_domain::Tenant;
use shiponce_operations::{Actor, Result, Rights};
use shiponce_postgres::Database;

use super::{
    authenticator::Bearer,
    pools::{Pool, Pools},
    roles::AllowedRoles,
};

pub(crate) struct Caller {
    /// The caller's name in the audit log.
    name: String,
    token_id: Option<i64>,
    pub rights: Rights,
    pub database: Database,
    pools: Arc<Pools>,
}

pub(crate) struct Denial {
    pub status: StatusCode,
    pub problem: String,
}

impl Denial {
    pub fn new(status: StatusCode, problem: impl Into<String>) -> Self {
        Self {
            status,
            problem: problem.into(),
        }
    }
}

impl Caller {
    /// `claimed_name` counts only for the admin token, which has no name of its own.
    pub async fn admit(
        head: &mut Parts,
        pools: &Arc<Pools>,
        bearer: Bearer,
        claimed_name: String,
    ) -> std::result::Result<Self, Denial> {
        let rights = bearer.rights();
        let allowed = head.extensions.get::<AllowedRoles>();
        if !allowed.is_some_and(|roles| roles.0.contains(&rights.role)) {
            return Err(Denial::new(
                StatusCode::FORBIDDEN,
                format!("the role `{}` may not do this", rights.role),
            ));
        }
        let parameters = RawPathParams::from_request_parts(head, &()).await;
        for (name, value) in
            &parameters.map_err(|error| Denial::new(StatusCode::BAD_REQUEST, error.body_text()))?
        {
            if name == "tenant" && !rights.reaches(value) {
                return Err(Denial::new(
                    StatusCode::NOT_FOUND,
                    "this token has no such tenant",
                ));
            }
            if name == "queue" && rights.queue.as_ref().is_some_and(|own| own != value) {
                return Err(Denial::new(
                    StatusCode::FORBIDDEN,
                    "this token is for another queue",
                ));
            }
        }
        let (name, token_id) = match bearer {
            Bearer::Admin => (claimed_name, None),
            Bearer::Named(token) => (token.name, Some(token.id)),
        };
        Ok(Self {
            name,
            token_id,
            rights,
            database: pools
                .get(head.extensions.get().copied().unwrap_or(Pool::Slow))
                .with_token(token_id),
            pools: pools.clone(),
        })
    }

    pub fn actor(&self, note: Option<String>) -> Actor {
        Actor {
            name: self.name.clone(),
            note,
        }
    }

    /// Runs a call of one transaction that may meet a lock. See [`Pools::retry_on_lock`].
    pub async fn retry_on_lock<T, Call>(
        &self,
        tenant: &Tenant,
        call: impl Fn(Database) -> Call,
    ) -> Result<T>
    where
        Call: Future<Output = Result<T>>,
    {
        let token_id = self.token_id;
        let call = move |database: Database| call(database.with_token(token_id));
        self.pools.retry_on_lock(tenant, call).await
    }
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    #[tokio::test]
    async fn a_route_that_names_no_role_is_closed_even_to_the_admin_token() {
        let database = Database::new("postgres://127.0.0.1/unused", "test", 1).unwrap();
        let pools = Arc::new(Pools::new(&database));
        let (mut head, ()) = Request::new(()).into_parts();
        let admitted = Caller::admit(&mut head, &pools, Bearer::Admin, "api".to_owned()).await;
        assert_eq!(admitted.err().unwrap().status, StatusCode::FORBIDDEN);
    }
}
