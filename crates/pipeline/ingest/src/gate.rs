//! A few connections, of which no one tenant can take all.
//!
//! A tenant first queues for its own share, and only then for the gate. So however long its queue
//! is, another tenant finds a free place or, with several in trouble, a short line.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use shiponce_domain::Tenant;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub struct Gate {
    places: Semaphore,
    share: usize,
    shares: Mutex<HashMap<Tenant, Arc<Semaphore>>>,
}

/// Gives its place back when dropped.
pub struct Pass<'a> {
    _place: SemaphorePermit<'a>,
    _share: OwnedSemaphorePermit,
}

impl Gate {
    pub fn new(places: usize) -> Self {
        Self {
            places: Semaphore::new(places),
            share: places - 1,
            shares: Mutex::default(),
        }
    }

    pub async fn enter(&self, tenant: &Tenant) -> Pass<'_> {
        let share = self.share_of(tenant).acquire_owned().await;
        let place = self.places.acquire().await;
        Pass {
            _share: share.expect("it is never closed"),
            _place: place.expect("it is never closed"),
        }
    }

    fn share_of(&self, tenant: &Tenant) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        let share = shares.entry(tenant.clone());
        share
            .or_insert_with(|| Arc::new(Semaphore::new(self.share)))
            .clone()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn one_tenant_leaves_a_place_for_another() {
        let gate = Gate::new(3);
        let enter = |name: &str| gate.enter(&name.parse().unwrap()).now_or_never();
        let passes = ["a", "a", "a", "b", "c"].map(enter);
        assert_eq!(
            passes.each_ref().map(Option::is_some),
            [true, true, false, true, false]
        );
    }
}
