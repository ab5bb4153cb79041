//! What names an endpoint.

use std::fmt;

use shiponce_domain::{EndpointName, Tenant};

use crate::OperationError;

pub struct EndpointKey {
    pub tenant: Tenant,
    pub name: EndpointName,
}

impl fmt::Display for EndpointKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.name)
    }
}

impl EndpointKey {
    pub(super) fn missing(&self) -> OperationError {
        OperationError::NotFound(format!("there is no endpoint {self}"))
    }
}
