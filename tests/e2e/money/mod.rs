//! Money as gateways really move it. Each file holds one kind of case, told as stories that `stage`
//! plays in every order of their events.

mod attempts;
mod chargebacks;
mod currencies;
mod disputes;
mod fixtures;
mod going_back;
mod history;
mod holds;
mod invoices;
mod list_price;
mod parts;
mod plans;
mod ranks;
mod recorded;
mod shapes;
mod shared_account;
mod stage;
mod subscriptions;

mod prelude {
    pub use shiponce_tests::gateway::{Kind, Webhook};

    pub use super::{
        fixtures::{cashfree, event, payment_id, payu, razorpay, stripe, stripe::Api},
        stage::{ORDER, OTHER, Stage, Step, call},
    };
    pub use crate::prelude::*;

    pub const PAID: &str = "paid paid=50000 refunded=0 order.paid";
    pub const UNPAID: &str = "payment_pending paid=0 refunded=0";
    pub const REVOKED: &str =
        "refunded paid=50000 refunded=50000 order.paid refund.succeeded order.refunded";
}
