//! What every request shares.

use std::sync::Arc;

use shiponce_operations::{endpoints::Endpoints, orders::check::Checks};
use tokio::sync::Semaphore;

use crate::{
    access::{Authenticator, Pools},
    console::MonthTotals,
};

#[derive(Clone)]
pub(crate) struct AppState {
    pub authenticator: Arc<Authenticator>,
    pub pools: Arc<Pools>,
    pub checks: Arc<Checks>,
    pub endpoints: Arc<Endpoints>,
    pub reports: Arc<Semaphore>,
    pub month_totals: Arc<MonthTotals>,
}
