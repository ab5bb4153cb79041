//! Which jobs go into the next batch. No I/O and no clock.
//!
//! Each tenant has a queue, and a shared batch takes one from each in turn, so a flood delays only
//! its own tenant. Everyone in a batch pays for one member's lock or slow trigger. So trust is kept
//! by what becomes of each batch:
//!
//! | Tenant  | Its batches                              | Until                                       |
//! |---------|------------------------------------------|---------------------------------------------|
//! | trusted | are shared                               | one has trouble                             |
//! | suspect | are its own, in the shared slots         | the next one shows whether it was to blame  |
//! | apart   | are its own, in slots for such tenants   | sixteen in a row have been quick            |

use std::collections::{HashMap, VecDeque};

use shiponce_domain::Tenant;

const MAX_ITEMS: usize = 64;
/// The item that crosses this is a batch's last.
const MAX_BYTES: usize = 512 << 10;
const SHARED_SLOTS: usize = 2;
const APART_SLOTS: usize = 4;
const APART_SLOTS_OF_ONE_TENANT: usize = 2;
const QUICK_BATCHES_TO_RETURN: u32 = 16;

pub(super) trait Item {
    fn tenant(&self) -> &Tenant;
    fn bytes(&self) -> usize;
}

pub(super) struct Batch<T> {
    pub items: Vec<T>,
    pub tenants: Vec<Tenant>,
    /// `None` if every slot for tenants apart is taken. The items then go to the fallback at once.
    pub slot: Option<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Shared,
    Apart(Tenant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Quick,
    /// It was slow, met a lock, or was refused.
    Trouble,
}

#[derive(Clone, Copy)]
enum Distrust {
    Suspect,
    Apart { quick_batches: u32 },
}

pub(super) struct FairQueue<T> {
    /// A tenant's queue is removed when it becomes empty.
    queues: HashMap<Tenant, VecDeque<T>>,
    /// The tenants that have a queue. Whoever is served goes to the back.
    turns: VecDeque<Tenant>,
    distrusted: HashMap<Tenant, Distrust>,
    taken: Vec<Slot>,
}

impl<T: Item> Batch<T> {
    fn new(slot: Option<Slot>) -> Self {
        Self {
            items: Vec::new(),
            tenants: Vec::new(),
            slot,
        }
    }

    fn is_full(&self) -> bool {
        self.items.len() >= MAX_ITEMS || self.items.iter().map(T::bytes).sum::<usize>() >= MAX_BYTES
    }

    fn push(&mut self, item: T) {
        if !self.tenants.contains(item.tenant()) {
            self.tenants.push(item.tenant().clone());
        }
        self.items.push(item);
    }
}

impl<T: Item> FairQueue<T> {
    pub fn new() -> Self {
        Self {
            queues: HashMap::new(),
            turns: VecDeque::new(),
            distrusted: HashMap::new(),
            taken: Vec::new(),
        }
    }

    pub fn push(&mut self, item: T) {
        self.queue_of(item.tenant()).push_back(item);
    }

    /// Gives the items of a batch that failed their places back.
    pub fn put_back(&mut self, items: Vec<T>) {
        for item in items.into_iter().rev() {
            self.queue_of(item.tenant()).push_front(item);
        }
    }

    fn queue_of(&mut self, tenant: &Tenant) -> &mut VecDeque<T> {
        self.queues.entry(tenant.clone()).or_insert_with(|| {
            self.turns.push_back(tenant.clone());
            VecDeque::new()
        })
    }

    /// Whether a batch that is not full is about to take the last shared slot.
    pub fn could_gather(&self) -> bool {
        let waiting = || self.queues.values().map(VecDeque::len).sum();
        self.taken_like(&Slot::Shared) + 1 == SHARED_SLOTS && (1..MAX_ITEMS).contains(&waiting())
    }

    /// The caller gives the batch's slot to `free` when it is done with it.
    pub fn next_batch(&mut self) -> Option<Batch<T>> {
        let has_shared_slot = self.taken_like(&Slot::Shared) < SHARED_SLOTS;
        if !has_shared_slot && self.distrusted.is_empty() {
            return None;
        }
        let can_start = |tenant: &&Tenant| match self.distrusted.get(*tenant) {
            None | Some(Distrust::Suspect) => has_shared_slot,
            Some(Distrust::Apart { .. }) => {
                self.taken_like(&Slot::Apart((*tenant).clone())) < APART_SLOTS_OF_ONE_TENANT
            }
        };
        let first = self.turns.iter().find(can_start)?.clone();
        let batch = match self.distrusted.get(&first) {
            None => self.fill_shared(),
            Some(Distrust::Suspect) => self.fill_own(&first, Some(Slot::Shared)),
            Some(Distrust::Apart { .. }) => {
                let taken = self.taken.len() - self.taken_like(&Slot::Shared);
                let slot = (taken < APART_SLOTS).then(|| Slot::Apart(first.clone()));
                self.fill_own(&first, slot)
            }
        };
        if let Some(slot) = &batch.slot {
            self.taken.push(slot.clone());
        }
        Some(batch)
    }

    fn taken_like(&self, slot: &Slot) -> usize {
        self.taken.iter().filter(|taken| *taken == slot).count()
    }

    fn is_trusted(&self, tenant: &Tenant) -> bool {
        !self.distrusted.contains_key(tenant)
    }

    fn fill_shared(&mut self) -> Batch<T> {
        let mut batch = Batch::new(Some(Slot::Shared));
        while !batch.is_full()
            && let Some(place) = self.turns.iter().position(|tenant| self.is_trusted(tenant))
        {
            self.serve(place, &mut batch);
        }
        batch
    }

    fn fill_own(&mut self, tenant: &Tenant, slot: Option<Slot>) -> Batch<T> {
        let mut batch = Batch::new(slot);
        while !batch.is_full()
            && let Some(place) = self.turns.iter().position(|other| other == tenant)
        {
            self.serve(place, &mut batch);
        }
        batch
    }

    /// Takes one item of the tenant whose turn is at `place`.
    fn serve(&mut self, place: usize, batch: &mut Batch<T>) {
        let tenant = self.turns.remove(place).expect("the caller found it there");
        let queue = self.queues.get_mut(&tenant).expect("each turn has a queue");
        batch.push(queue.pop_front().expect("no queue is empty"));
        if queue.is_empty() {
            self.queues.remove(&tenant);
        } else {
            self.turns.push_back(tenant);
        }
    }

    pub fn free(&mut self, slot: &Slot) {
        if let Some(place) = self.taken.iter().position(|taken| taken == slot) {
            self.taken.swap_remove(place);
        }
    }

    /// Moves a batch's tenants between the states of the table above.
    pub fn note(&mut self, tenants: Vec<Tenant>, ending: Ending) {
        let was_alone = tenants.len() == 1;
        for tenant in tenants {
            let before = self.distrusted.remove(&tenant);
            let after = match (ending, was_alone, before) {
                (Ending::Trouble, true, _) => Some(Distrust::Apart { quick_batches: 0 }),
                (Ending::Trouble, false, _) => before.or(Some(Distrust::Suspect)),
                (Ending::Quick, true, Some(Distrust::Apart { quick_batches })) => {
                    let quick_batches = quick_batches + 1;
                    (quick_batches < QUICK_BATCHES_TO_RETURN)
                        .then_some(Distrust::Apart { quick_batches })
                }
                (Ending::Quick, true, Some(Distrust::Suspect) | None) => None,
                (Ending::Quick, false, _) => before,
            };
            if let Some(distrust) = after {
                self.distrusted.insert(tenant, distrust);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Item for (Tenant, usize) {
        fn tenant(&self) -> &Tenant {
            &self.0
        }

        fn bytes(&self) -> usize {
            self.1
        }
    }

    type Line = FairQueue<(Tenant, usize)>;

    fn tenants(letters: &str) -> Vec<Tenant> {
        letters
            .chars()
            .map(|letter| letter.to_string().parse().unwrap())
            .collect()
    }

    fn push(line: &mut Line, letters: &str) {
        for tenant in tenants(letters) {
            line.push((tenant, 1));
        }
    }

    fn letters(batch: &Batch<(Tenant, usize)>) -> String {
        batch.items.iter().map(|item| item.0.as_str()).collect()
    }

    /// Runs each batch to its end. One that holds `culprit` has trouble.
    fn drain(line: &mut Line, culprit: char) -> Vec<String> {
        let mut batches = Vec::new();
        while let Some(batch) = line.next_batch() {
            let letters = letters(&batch);
            let ending = if letters.contains(culprit) {
                Ending::Trouble
            } else {
                Ending::Quick
            };
            line.free(&batch.slot.unwrap());
            line.note(batch.tenants, ending);
            batches.push(letters);
        }
        batches
    }

    #[test]
    fn a_newcomer_is_in_the_first_batch_behind_any_flood() {
        let mut line = Line::new();
        push(&mut line, &("a".repeat(500) + "b"));
        let batch = line.next_batch().unwrap();
        assert_eq!(letters(&batch), "ab".to_owned() + &"a".repeat(62));
    }

    #[test]
    fn a_batch_is_bounded_by_bytes() {
        let mut line = Line::new();
        for tenant in tenants("aaa") {
            line.push((tenant, 300 << 10));
        }
        assert_eq!(drain(&mut line, 'x'), ["aa", "a"]);
    }

    #[test]
    fn the_tenant_to_blame_is_found_kept_apart_and_taken_back() {
        let mut line = Line::new();
        for expected in [&["abc"][..], &["a", "b", "c"], &["a", "bc"]] {
            push(&mut line, "abc");
            assert_eq!(drain(&mut line, 'a'), expected);
        }
        for _ in 0..QUICK_BATCHES_TO_RETURN {
            push(&mut line, "ab");
            assert_eq!(drain(&mut line, 'x'), ["a", "b"]);
        }
        push(&mut line, "ab");
        assert_eq!(drain(&mut line, 'x'), ["ab"]);
    }

    #[test]
    fn tenants_apart_take_no_shared_slot_and_do_not_wait_for_each_other() {
        let mut line = Line::new();
        for tenant in tenants("abc") {
            line.note(vec![tenant], Ending::Trouble);
        }
        let mut slot_of = |letter| {
            push(&mut line, letter);
            line.next_batch().map(|batch| batch.slot)
        };
        for letter in ["a", "a", "b", "b"] {
            assert!(matches!(slot_of(letter), Some(Some(Slot::Apart(_)))));
        }
        assert_eq!(slot_of("a"), None);
        assert_eq!(slot_of("c"), Some(None));
        assert_eq!(slot_of("d"), Some(Some(Slot::Shared)));
    }
}
