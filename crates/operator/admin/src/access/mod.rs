//! Who is calling, and whether they may.
//!
//! [`Authenticator::identify`] finds a token's bearer. [`Caller::admit`] holds the bearer to the roles
//! that the route [allows](Allow), and to the tenant and queue in its path. A tenant anywhere else in a
//! request goes through the caller's rights.

mod admin_token;
mod authenticator;
mod caller;
mod pools;
mod roles;

pub(crate) use self::{
    authenticator::{Authenticator, Bearer},
    caller::{Caller, Denial},
    pools::Pools,
    roles::{ADMINS, Allow, CHECKOUTS, CONSUMERS, OPERATORS, READERS},
};
