//! What Stripe says of money that goes back: a refund, a charge's running total, or a dispute.

use shiponce_domain::{
    Dispute, DisputeResult, Fact, Minor, Money, Refund, RefundStatus, RefundTotal, Releases, Time,
};

use super::event::Event;
use crate::{Meaning, Unreadable};

pub(super) fn refund(event: &Event) -> Result<Meaning, Unreadable> {
    let object = &event.object;
    let id = object.field("id");
    if !event.named_payment().is_present() && id.text().starts_with("pyr_") {
        let reason = "it gives back a customer's cash balance, and no payment";
        return Ok(Meaning::ignored(reason, None));
    }
    event.require_named_payment()?;
    if object.field("reason").text() == "expired_uncaptured_charge" {
        return Ok(event.report(Fact::Cancelled)?.into());
    }
    let status = match object.field("status").text() {
        "succeeded" => RefundStatus::Succeeded,
        "failed" | "canceled" => RefundStatus::Failed,
        "pending" | "requires_action" => RefundStatus::Pending,
        _ => return Err(object.field("status").unknown()),
    };
    let refund = Refund {
        gateway_time: object.field("created").time(),
        failed_at: event.created.filter(|_| status == RefundStatus::Failed),
        // Whether the rest of a hold comes back as a refund goes by the API version of the request
        // that captured it, and no event shows that.
        releases: Releases::AsRefunds,
        ..Refund::new(id.id()?, status, event.amount()?)
    };
    Ok(event.report(Fact::Refund(refund))?.into())
}

/// `amount_refunded` may count the rest of a hold too, and only `refunded` says that nothing is left.
pub(super) fn running_total(event: &Event) -> Result<Meaning, Unreadable> {
    let flag = |name| event.object.field(name).flag();
    if flag("captured") == Some(false) {
        return Ok(event.report(Fact::Cancelled)?.into());
    }
    let refunded = event.money("amount_refunded")?;
    let captured = event.part_or_whole("amount_captured")?.minor;
    let uncaptured = event.amount()?.minor.less(captured);
    let minor = match flag("refunded") {
        Some(true) => captured,
        None if uncaptured > Minor::ZERO => return Err(event.object.field("refunded").unknown()),
        Some(false) | None if refunded.minor >= uncaptured => refunded.minor.less(uncaptured),
        Some(false) | None => refunded.minor,
    };
    let total = RefundTotal {
        amount: Money { minor, ..refunded },
        at: event.created,
    };
    Ok(event.report(Fact::RefundTotal(total))?.into())
}

pub(super) fn dispute(event: &Event) -> Result<Meaning, Unreadable> {
    event.require_named_payment()?;
    let status = event.object.field("status");
    let (stage, result) = match status.text() {
        "warning_needs_response" | "warning_under_review" => ("inquiry", None),
        "warning_closed" => ("inquiry", Some(DisputeResult::Closed)),
        "needs_response" | "under_review" => ("chargeback", None),
        "won" => ("chargeback", Some(DisputeResult::Won)),
        "lost" => ("chargeback", Some(DisputeResult::Lost)),
        "prevented" | "charge_refunded" => ("chargeback", Some(DisputeResult::Closed)),
        "appeal_needs_response" | "appeal_under_review" => ("appeal", None),
        _ => return Err(status.unknown()),
    };
    let reported_at = event.created.unwrap_or(Time::UNIX_EPOCH);
    let dispute = Dispute {
        appealable_at: (stage != "inquiry").then_some(reported_at),
        ..Dispute::new(event.object.field("id").id()?, stage, result)
    };
    let dispute = dispute.of(Some(event.amount()?));
    Ok(event.report(Fact::Dispute(dispute))?.into())
}
