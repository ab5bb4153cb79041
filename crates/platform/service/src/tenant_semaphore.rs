//! A semaphore whose permits no one tenant can take all of.
//!
//! A task first waits for one of its tenant's own permits, of which there is one fewer, and only then for
//! a shared one. So however many tasks one tenant has waiting, another finds a free permit or a short queue.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub struct TenantSemaphore {
    shared: Semaphore,
    permits_of_one_tenant: usize,
    by_tenant: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Released when it is dropped.
pub struct TenantPermit<'a> {
    _shared: SemaphorePermit<'a>,
    _own: OwnedSemaphorePermit,
}

impl TenantSemaphore {
    pub fn new(permits: usize) -> Self {
        Self {
            shared: Semaphore::new(permits),
            permits_of_one_tenant: permits - 1,
            by_tenant: Mutex::default(),
        }
    }

    pub async fn acquire(&self, tenant: &str) -> TenantPermit<'_> {
        let own = self.semaphore_of(tenant).acquire_owned().await;
        let shared = self.shared.acquire().await;
        TenantPermit {
            _own: own.expect("the semaphore is never closed"),
            _shared: shared.expect("the semaphore is never closed"),
        }
    }

    fn semaphore_of(&self, tenant: &str) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(self.permits_of_one_tenant));
        let mut by_tenant = self.by_tenant.lock();
        by_tenant
            .entry(tenant.to_owned())
            .or_insert_with(new)
            .clone()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn one_tenant_leaves_a_permit_for_another() {
        let semaphore = TenantSemaphore::new(3);
        let permits =
            ["a", "a", "a", "b", "c"].map(|tenant| semaphore.acquire(tenant).now_or_never());
        assert_eq!(
            permits.each_ref().map(Option::is_some),
            [true, true, false, true, false]
        );
    }
}
