//! What one line of a capture file says about a payment.

use shiponce_domain::{GatewayKey, GatewayName, Money, PaymentEvent, PaymentId, Reference, Tenant};

/// An order, and the amount that it awaits.
#[derive(Clone, Debug)]
pub(crate) struct GivenOrder {
    pub reference: Reference,
    pub amount: Money,
}

pub(crate) struct PaymentLine {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub event: PaymentEvent,
    /// The payment's order, where the capture file gives it.
    pub order: Option<GivenOrder>,
}

impl PaymentLine {
    pub fn payment_key(&self) -> GatewayKey {
        GatewayKey {
            tenant: self.tenant.clone(),
            gateway: self.gateway.clone(),
            id: self.payment_id.to_gateway_ref(),
        }
    }
}
