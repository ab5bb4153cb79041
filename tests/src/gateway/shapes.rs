//! Webhooks for money that moves in other ways than one capture for one order. Each is an ordinary
//! event with some of its JSON changed.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{Event, Gateway, Kind, Webhook};

const MONTH: i64 = 30 * 24 * 3600;
/// A plan's events are some seconds after this, which is just past.
static PLAN_BEGAN: LazyLock<i64> = LazyLock::new(|| Utc::now().timestamp() - 1000);

/// When a plan's period of this number ends.
pub fn period_end(number: u32) -> i64 {
    *PLAN_BEGAN + i64::from(number) * MONTH
}

fn rfc3339(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0).unwrap().to_rfc3339()
}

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
    pub fn sibling(&self, name: &str) -> Self {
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

    /// What Razorpay, Stripe or a Standard sender sends when the order's subscription has come to a state, in
    /// shiponce's words, and a plan. It is within period `number`, `second` seconds after that one's invoice.
    pub fn change(&self, number: u32, second: i64, state: &str, plan: &str) -> Webhook {
        let id = format!("sub_{}", self.reference);
        let names = json!({ "order_ref": self.reference });
        let at = *PLAN_BEGAN + 100 * i64::from(number) + second;
        let end = period_end(number.max(1));
        let event_id = format!("evt_{id}_{number}_{second}_{state}_{plan}");
        let body = match self.gateway {
            Gateway::Stripe => {
                let (verb, status) = if state == "ended" {
                    ("deleted", "canceled")
                } else {
                    ("updated", state)
                };
                let item =
                    json!({ "price": { "id": plan }, "quantity": 1, "current_period_end": end });
                json!({ "id": event_id, "type": format!("customer.subscription.{verb}"), "created": at, "livemode": true,
                    "data": { "object": { "id": id, "status": status, "items": { "data": [item] }, "metadata": names } } })
            }
            Gateway::Razorpay => {
                let status = match state {
                    "trialing" => "authenticated",
                    "past_due" => "pending",
                    "unpaid" => "halted",
                    "ended" => "cancelled",
                    same => same,
                };
                let entity = json!({ "id": id, "status": status, "plan_id": plan, "quantity": 1, "paid_count": number,
                    "current_start": end - MONTH, "current_end": end, "notes": names, "created_at": *PLAN_BEGAN });
                json!({ "event": "subscription.updated", "created_at": at, "payload": { "subscription": { "entity": entity } } })
            }
            _ => {
                json!({ "type": "subscription.changed", "timestamp": rfc3339(at), "data": { "reference": self.reference,
                "subscription_id": id, "state": state, "plan": plan, "period_end": rfc3339(end) } })
            }
        };
        self.gateway.raw(&event_id, body.to_string())
    }

    /// What Razorpay, Stripe or a Standard sender sends when this payment pays an invoice, counted from 1, of the
    /// order's subscription. Only the subscription names the order, in the first of these.
    pub fn invoice(&self, number: u32) -> Vec<Webhook> {
        let invoice = format!("in_{}", self.payment);
        let subscription = format!("sub_{}", self.reference);
        let names = json!({ "order_ref": self.reference });
        let (start, end) = (period_end(number - 1), period_end(number));
        let issued_at = *PLAN_BEGAN + 100 * i64::from(number);
        if self.gateway == Gateway::Standard {
            return vec![self.edited(Kind::Captured, |body| {
                body["data"]["subscription_id"] = json!(subscription);
                body["data"]["period_start"] = json!(rfc3339(start));
                body["data"]["period_end"] = json!(rfc3339(end));
            })];
        }
        if self.gateway == Gateway::Razorpay {
            let bare = |body: &mut Value| {
                let payment = &mut body["payload"]["payment"]["entity"];
                payment["notes"] = json!([]);
                payment["status"] = json!("captured");
                payment["invoice_id"] = json!(invoice);
                payment["created_at"] = json!(issued_at);
            };
            let charged = self.edited(Kind::Captured, |body| {
                bare(body);
                body["event"] = json!("subscription.charged");
                let change: Value =
                    serde_json::from_slice(&self.change(number, 0, "active", "basic").body)
                        .unwrap();
                body["created_at"] = json!(issued_at);
                body["payload"]["subscription"] = change["payload"]["subscription"].clone();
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
            "created": issued_at, "lines": { "data": [{ "period": { "start": start, "end": end } }] },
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
