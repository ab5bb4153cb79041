//! Memory for whole requests that are not answered yet, shared fairly.
//!
//! A tenant may hold no more than is left free. So one alone gets half, the next finds half of the
//! rest, and a flood is refused before its neighbours are.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use shiponce_domain::Tenant;

pub(crate) struct Room(Arc<Mutex<Use>>);

struct Use {
    free_bytes: usize,
    /// Without the tenants that hold nothing.
    held_bytes: HashMap<Tenant, usize>,
}

/// Gives its bytes back when dropped.
pub(crate) struct Seat {
    room: Arc<Mutex<Use>>,
    tenant: Tenant,
    bytes: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Use {
            free_bytes: bytes,
            held_bytes: HashMap::new(),
        })))
    }

    pub fn admit(&self, tenant: &Tenant, bytes: usize) -> Option<Seat> {
        let mut room = self.0.lock();
        let held = room.held_bytes.get(tenant).copied().unwrap_or(0);
        let left = room.free_bytes.checked_sub(bytes)?;
        if held > left {
            return None;
        }
        room.free_bytes = left;
        room.held_bytes.insert(tenant.clone(), held + bytes);
        Some(Seat {
            room: self.0.clone(),
            tenant: tenant.clone(),
            bytes,
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut room = self.room.lock();
        room.free_bytes += self.bytes;
        if let Some(held) = room.held_bytes.get_mut(&self.tenant) {
            *held -= self.bytes;
            if *held == 0 {
                room.held_bytes.remove(&self.tenant);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flood_leaves_half_of_what_it_found() {
        let room = Room::new(64);
        let flood = |name: &str| -> Vec<Seat> {
            std::iter::from_fn(|| room.admit(&name.parse().unwrap(), 1)).collect()
        };
        let floods = ["a", "b", "c"].map(flood);
        assert_eq!(floods.each_ref().map(Vec::len), [32, 16, 8]);
        drop(floods);
        assert_eq!(flood("c").len(), 32);
    }
}
