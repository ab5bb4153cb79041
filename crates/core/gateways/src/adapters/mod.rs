//! A folder per gateway. This file is the only one outside a gateway's folder that names it.
//!
//! | File in the folder | Job                                                   |
//! |--------------------|-------------------------------------------------------|
//! | `mod.rs`           | Joins the rest into a [`Gateway`]                     |
//! | `settings.rs`      | Checks the gateway's part of the endpoint's table     |
//! | `verify.rs`        | Checks and makes signatures                           |
//! | `read.rs`          | Says what a webhook's body means                      |
//! | `sample.rs`        | Writes test bodies                                    |
//! | `api.rs`           | Lists and looks up payments in the read API, if any   |
//! | `fetched.rs`       | Says what the read API's answers mean                 |
//! | `export.rs`        | Describes the dashboard's exports                     |

mod cashfree;
mod paypal;
mod paystack;
mod payu;
mod phonepe;
mod razorpay;
mod standard;
mod stripe;
mod vyapar;

use shiponce_domain::UnknownWord;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::Gateway;

/// The modules are declared above and not by this, because rustfmt does not follow a macro.
macro_rules! gateways {
    ($($kind:ident => $folder:ident,)*) => {
        /// A wire format: the value of the `gateway` setting.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "lowercase", const_into_str)]
        #[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
        pub enum GatewayKind { $($kind,)* }

        impl GatewayKind {
            pub fn gateway(self) -> &'static Gateway {
                match self { $(Self::$kind => &$folder::GATEWAY,)* }
            }
        }
    };
}

gateways! {
    Razorpay => razorpay,
    Stripe => stripe,
    PayU => payu,
    Cashfree => cashfree,
    Vyapar => vyapar,
    Standard => standard,
    PayPal => paypal,
    PhonePe => phonepe,
    Paystack => paystack,
}

/// The values that the `gateway` setting can take.
pub fn names() -> impl Iterator<Item = &'static str> {
    GatewayKind::VARIANTS.iter().map(|kind| kind.into_str())
}

pub fn all() -> impl Iterator<Item = &'static Gateway> {
    GatewayKind::VARIANTS.iter().map(|kind| kind.gateway())
}
