//! Memory for whole requests that are not answered yet, shared fairly.
//!
//! A tenant may hold no more than is left free. So one alone gets half, the next finds half of the
//! rest, and a flood is refused before its neighbours are.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use shiponce_domain::Tenant;

pub(crate) struct MemoryBudget(Arc<Mutex<Usage>>);

struct Usage {
    free_bytes: usize,
    /// A tenant is removed when it holds nothing.
    held_bytes: HashMap<Tenant, usize>,
}

/// Gives its bytes back when dropped.
pub(crate) struct Permit {
    usage: Arc<Mutex<Usage>>,
    tenant: Tenant,
    bytes: usize,
}

impl MemoryBudget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Usage {
            free_bytes: bytes,
            held_bytes: HashMap::new(),
        })))
    }

    pub fn admit(&self, tenant: &Tenant, bytes: usize) -> Option<Permit> {
        let mut usage = self.0.lock();
        let held = usage.held_bytes.get(tenant).copied().unwrap_or(0);
        let left = usage.free_bytes.checked_sub(bytes)?;
        if held > left {
            return None;
        }
        usage.free_bytes = left;
        usage.held_bytes.insert(tenant.clone(), held + bytes);
        Some(Permit {
            usage: self.0.clone(),
            tenant: tenant.clone(),
            bytes,
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut usage = self.usage.lock();
        usage.free_bytes += self.bytes;
        if let Some(held) = usage.held_bytes.get_mut(&self.tenant) {
            *held -= self.bytes;
            if *held == 0 {
                usage.held_bytes.remove(&self.tenant);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flood_leaves_half_of_what_it_found() {
        let usage = MemoryBudget::new(64);
        let flood = |name: &str| -> Vec<Permit> {
            std::iter::from_fn(|| usage.admit(&name.parse().unwrap(), 1)).collect()
        };
        let floods = ["a", "b", "c"].map(flood);
        assert_eq!(floods.each_ref().map(Vec::len), [32, 16, 8]);
        drop(floods);
        assert_eq!(flood("c").len(), 32);
    }
}
