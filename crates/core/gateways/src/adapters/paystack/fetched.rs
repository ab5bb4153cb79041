//! What was fetched from Paystack: a `transaction`, and its `refunds` and `disputes`.
//!
//! The API knows a refund by another id than its webhooks do. So here the refunds count only as their total, which is a
//! floor under those that the webhooks have told of.

use shiponce_domain::{Fact, Minor, Money, RefundTotal};

use super::{read, settings::Settings};
use crate::{Meaning, Unreadable, fetched::Parts, json::Object};

pub(super) fn read(settings: &Settings, evidence: &Object) -> Parts {
    let transaction = evidence.object("transaction");
    let own = meaning(settings, evidence, &transaction)
        .map_err(|fault| fault.about(transaction.field("reference").optional_id()));
    let time = |name| transaction.field(name).time();
    Parts {
        made_at: time("paid_at")
            .or(time("paidAt"))
            .or(time("created_at"))
            .or(time("createdAt")),
        meanings: vec![read::in_mode(settings, &transaction, own)],
    }
}

fn meaning(
    settings: &Settings,
    evidence: &Object,
    transaction: &Object,
) -> Result<Meaning, Unreadable> {
    let status = transaction.field("status");
    let capture = match status.text() {
        "success" | "reversed" => read::capture(transaction)?,
        "failed" => return read::about(settings, transaction, Fact::FAILED).map(Meaning::from),
        "abandoned" | "ongoing" | "pending" | "processing" | "queued" => {
            return Ok(Meaning::ignored("no money has moved yet", None));
        }
        "reversal-pending" => {
            return Ok(Meaning::ignored(
                "a refund is under way, and the payment is read when that ends",
                None,
            ));
        }
        _ => return Err(status.unknown()),
    };
    let charged = capture.charged.clone();
    let mut event = read::about(settings, transaction, Fact::Captured(capture))?;
    let disputes = evidence.objects("disputes");
    for dispute in &disputes {
        event.facts.push(read::dispute(
            dispute,
            dispute.text("status") == "resolved",
        )?);
    }

    let mut refunds = evidence.objects("refunds");
    let is_explained = !refunds.is_empty() || !disputes.is_empty();
    refunds.retain(|refund| refund.text("status") == "processed");
    let amounts: Result<Vec<Minor>, _> = refunds
        .iter()
        .map(|refund| Ok(read::money(refund, "amount")?.minor))
        .collect();
    let minor = if status.text() == "reversed" && !is_explained {
        charged.minor
    } else {
        amounts?.into_iter().sum()
    };
    if minor > Minor::ZERO {
        let at = refunds
            .iter()
            .filter_map(|refund| {
                refund
                    .field("refunded_at")
                    .or(refund.field("updatedAt"))
                    .time()
            })
            .max();
        event.facts.push(Fact::RefundTotal(RefundTotal {
            amount: Money { minor, ..charged },
            at,
        }));
    }
    Ok(event.into())
}
