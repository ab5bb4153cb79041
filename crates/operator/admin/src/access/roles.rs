//! How a route names the roles that may use it. A route that names none is closed to everyone.

use axum::{Extension, routing::MethodRouter};
use shiponce_operations::Role::{self, Admin, Checkout, Consumer, Operate, Read};
use utoipa_axum::router::UtoipaMethodRouter;

use super::pools::Pool;

pub(crate) const ADMINS: &[Role] = &[Admin];
pub(crate) const OPERATORS: &[Role] = &[Operate, Admin];
pub(crate) const READERS: &[Role] = &[Read, Operate, Admin];
pub(crate) const CHECKOUTS: &[Role] = &[Checkout, Operate, Admin];
pub(crate) const CONSUMERS: &[Role] = &[Consumer, Operate, Admin];

#[derive(Clone, Copy)]
pub(super) struct AllowedRoles(pub &'static [Role]);

pub(crate) trait Allow: Sized {
    /// Adds a value to each request of the route, for `Caller::admit` to read.
    fn tag(self, value: impl Clone + Send + Sync + 'static) -> Self;

    fn allow(self, roles: &'static [Role]) -> Self {
        self.tag(AllowedRoles(roles))
    }

    /// Serves the route from [`Pool::Quick`].
    fn quick(self) -> Self {
        self.tag(Pool::Quick)
    }
}

impl<S: Clone + Send + Sync + 'static> Allow for MethodRouter<S> {
    fn tag(self, value: impl Clone + Send + Sync + 'static) -> Self {
        self.route_layer(Extension(value))
    }
}

impl<S: Clone + Send + Sync + 'static> Allow for UtoipaMethodRouter<S> {
    fn tag(self, value: impl Clone + Send + Sync + 'static) -> Self {
        let (schemas, paths, router) = self;
        (schemas, paths, router.tag(value))
    }
}
