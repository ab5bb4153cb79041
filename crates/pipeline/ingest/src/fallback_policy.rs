//! What to do when one observation's transaction fails. No I/O.
//!
//! Each step down writes less, and so leaves out something that may be locked or refused:
//!
//! | Scope     | Writes                            | Leaves out                            |
//! |-----------|-----------------------------------|---------------------------------------|
//! | `Order`   | receipt, payment, order, messages |                                       |
//! | `Payment` | receipt, payment                  | the order's lock, the shop's trigger  |
//! | `Receipt` | receipt                           | the payment's lock                    |
//!
//! A receipt that stops short is stored as `waiting` or `error`, and a duty tries it again.

use shiponce_postgres::Fault;

/// How much of an observation's work a transaction takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteScope {
    Order,
    /// The facts are kept, so a parked refund still stops a shipment.
    Payment,
    Receipt,
}

/// Why a transaction stops short of the order, in the words that the receipt will hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Parking {
    /// Something was in the way, and will pass.
    Blocked(String),
    /// The database objects, and a person may have to mend the cause.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub scope: WriteScope,
    /// The first failure that led down here.
    pub parking: Option<Parking>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// The same step, after a short wait.
    Again,
    Down(Step),
    GiveUp,
}

impl Step {
    pub const WHOLE: Self = Self {
        scope: WriteScope::Order,
        parking: None,
    };

    /// `may_wait` says that there is still time to wait for a lock.
    pub fn after(&self, fault: Fault, cause: String, may_wait: bool) -> Next {
        let lower = match self.scope {
            WriteScope::Order => Some(WriteScope::Payment),
            WriteScope::Payment => Some(WriteScope::Receipt),
            WriteScope::Receipt => None,
        };
        let (scope, parking) = match (fault, lower) {
            (Fault::Unavailable, _) | (Fault::Refused, None) => return Next::GiveUp,
            // At the receipt, what is in the way is a copy of this event that may yet roll back.
            (Fault::Contended, None) => return Next::Again,
            (Fault::Contended, Some(_)) if may_wait => return Next::Again,
            (Fault::Contended, Some(scope)) => (scope, Parking::Blocked(cause)),
            (Fault::Refused, Some(scope)) => (scope, Parking::Refused(cause)),
        };
        Next::Down(Self {
            scope,
            parking: self.parking.clone().or(Some(parking)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn down(step: &Step, fault: Fault, cause: &str) -> Step {
        match step.after(fault, cause.to_owned(), false) {
            Next::Down(lower) => lower,
            other => panic!("expected a step down, and got {other:?}"),
        }
    }

    #[test]
    fn a_lock_is_waited_for_and_then_parks_the_receipt() {
        let waiting = Step::WHOLE.after(Fault::Contended, "lock".to_owned(), true);
        assert_eq!(waiting, Next::Again);
        let parked = down(&Step::WHOLE, Fault::Contended, "lock");
        assert_eq!(parked.scope, WriteScope::Payment);
        assert_eq!(parked.parking, Some(Parking::Blocked("lock".to_owned())));
    }

    #[test]
    fn a_refusal_is_not_waited_for_and_the_first_cause_is_kept() {
        let first = Step::WHOLE.after(Fault::Refused, "trigger".to_owned(), true);
        let Next::Down(payment) = first else {
            panic!("a refusal was waited for");
        };
        let receipt = down(&payment, Fault::Contended, "lock");
        assert_eq!(receipt.scope, WriteScope::Receipt);
        assert_eq!(
            receipt.parking,
            Some(Parking::Refused("trigger".to_owned()))
        );
    }

    #[test]
    fn the_receipt_itself_is_waited_for_and_never_left_out() {
        let payment = down(&Step::WHOLE, Fault::Contended, "lock");
        let receipt = down(&payment, Fault::Contended, "lock");
        let next = |fault| receipt.after(fault, String::new(), false);
        assert_eq!(next(Fault::Contended), Next::Again);
        assert_eq!(next(Fault::Refused), Next::GiveUp);
    }

    #[test]
    fn nothing_is_tried_on_a_database_that_is_away() {
        let next = Step::WHOLE.after(Fault::Unavailable, String::new(), true);
        assert_eq!(next, Next::GiveUp);
    }
}
