//! Webhooks for money that moves in other ways than one capture for one order. Each is an ordinary
//! event with some of its JSON changed.

use serde_json::{Value, json};

use super::{Event, Gateway, Kind, Webhook};

const FIRST_INVOICE_AT: u32 = 1_760_000_000;
const MONTH: u32 = 30 * 24 * 3600;

impl Event {
    fn edited(&self, kind: Kind, edit: impl FnOnce(&mut Value)) -> Webhook {
        let mut webhook = Self {
            kind,
            ..self.clone()
        }
        .webhook();
        let mut body: Value = serde_json::from_slice(&webhook.body).unwrap();
        edit(&mut body);
        webhook.body = body.to_string().into();
        webhook
    }

    /// A further event about the same payment.
    fn sibling(&self, name: &str) -> Self {
        Self {
            id: format!("{}_{name}", self.id),
            ..self.clone()
        }
    }

    /// With a payment id that `record_payment` takes for one of its gateway's.
    pub fn recordable(self) -> Self {
        match self.gateway {
            Gateway::Razorpay => Self {
                payment: self.payment.replacen("pi_", "pay_", 1),
                ..self
            },
            _ => self,
        }
    }

    /// What Razorpay, Stripe or PayU sends when it lets this payment's hold go. The first two call
    /// that a refund.
    pub fn release(&self) -> Vec<Webhook> {
        let like = |kind, name| {
            Self {
                kind,
                ..self.sibling(name)
            }
            .webhook()
        };
        match self.gateway {
            Gateway::Razorpay => vec![self.edited(Kind::Refund, |body| {
                body["payload"]["payment"]["entity"]["captured"] = json!(false);
            })],
            Gateway::Stripe => vec![
                like(Kind::Refund, "refund"),
                like(Kind::Released, "released"),
            ],
            _ => vec![like(Kind::Released, "released")],
        }
    }

    /// Stripe's session for this charge, which is worth `paise` to the shop.
    pub fn converted_from(&self, paise: i64) -> Webhook {
        self.edited(Kind::Sibling, |body| {
            body["data"]["object"]["currency_conversion"] =
                json!({ "source_currency": "inr", "amount_subtotal": paise, "amount_total": paise });
        })
    }

    /// This Razorpay event, where the buyer's browser has put another order in the payment's notes.
    pub fn noting(&self, reference: &str) -> Webhook {
        self.edited(self.kind, |body| {
            body["payload"]["payment"]["entity"]["notes"]["order_ref"] = json!(reference);
        })
    }

    /// What Razorpay or Stripe sends when this payment pays an invoice, counted from 1, of the
    /// order's subscription. Only the subscription names the order, in the first of these.
    pub fn invoice(&self, number: u32) -> Vec<Webhook> {
        let invoice = format!("in_{}", self.payment);
        let subscription = format!("sub_{}", self.reference);
        let names = json!({ "order_ref": self.reference });
        if self.gateway == Gateway::Razorpay {
            let bare = |body: &mut Value| {
                let payment = &mut body["payload"]["payment"]["entity"];
                payment["notes"] = json!([]);
                payment["status"] = json!("captured");
                payment["invoice_id"] = json!(invoice);
            };
            let charged = self.edited(Kind::Captured, |body| {
                bare(body);
                body["event"] = json!("subscription.charged");
                body["payload"]["subscription"] =
                    json!({ "entity": { "id": subscription, "paid_count": number, "notes": names } });
            });
            return vec![
                charged,
                self.sibling("payment").edited(Kind::Captured, bare),
            ];
        }
        let stripe = |name: &str, event_type: &str, mut object: Value| {
            object["currency"] = json!(self.currency.to_lowercase());
            self.sibling(name).edited(Kind::Captured, |body| {
                body["type"] = json!(event_type);
                body["data"]["object"] = object;
            })
        };
        let reason = if number == 1 {
            "subscription_create"
        } else {
            "subscription_cycle"
        };
        let paid = json!({ "id": invoice, "amount_paid": self.minor, "billing_reason": reason,
            "created": FIRST_INVOICE_AT + number * MONTH,
            "parent": { "subscription_details": { "subscription": subscription, "metadata": names } } });
        let tie = json!({ "id": format!("inpay_{}", self.payment), "invoice": invoice,
            "amount_paid": self.minor, "payment": { "payment_intent": self.payment } });
        let intent = json!({ "id": self.payment, "amount": self.minor });
        vec![
            stripe("invoice", "invoice.paid", paid),
            stripe("tie", "invoice_payment.paid", tie),
            stripe("intent", "payment_intent.succeeded", intent),
        ]
    }
}
