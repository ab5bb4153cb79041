//! The events of a monthly plan from its trial to its end, for `shiponce send --plan-life`.

use shiponce_domain::{GatewayRef, Minor, Money, SubscriptionState};
use shiponce_gateways::{Sample, SampleKind};

/// Each with what it stands for. `base` gives the order and the monthly price.
pub(super) fn steps(base: &Sample) -> Vec<(&'static str, Sample)> {
    use SampleKind::{DisputeLost, DisputeOpened, Proration, Renewal, Subscription};
    use SubscriptionState::{Active, Ended, PastDue, Trialing};

    let step = |kind, number, state, plan| {
        let mut sample = Sample {
            kind,
            number,
            ..base.clone()
        };
        sample.terms.state = state;
        sample.terms.plan = Some(GatewayRef::fitting(plan));
        sample
    };
    let leaving = |state| {
        let mut sample = step(Subscription, 2, state, "pro");
        sample.terms.cancel_at_period_end = true;
        sample
    };
    let disputed = |kind| Sample {
        of_period: Some(2),
        ..step(kind, 1, Active, "pro")
    };
    let proration = Sample {
        amount: Money {
            minor: Minor::try_from(base.amount.minor.get() / 4).unwrap_or_default(),
            ..base.amount.clone()
        },
        ..step(Proration, 1, Active, "pro")
    };
    vec![
        ("a trial begins", step(Subscription, 0, Trialing, "basic")),
        ("the trial ends", step(Subscription, 0, Active, "basic")),
        ("the first payment", step(Renewal, 0, Active, "basic")),
        ("a renewal", step(Renewal, 1, Active, "basic")),
        ("an upgrade", step(Subscription, 1, Active, "pro")),
        ("its proration", proration),
        ("a renewal fails", step(Subscription, 2, PastDue, "pro")),
        ("its retry is paid", step(Renewal, 2, Active, "pro")),
        ("the plan recovers", step(Subscription, 2, Active, "pro")),
        ("it is cancelled for the period's end", leaving(Active)),
        ("the last payment is disputed", disputed(DisputeOpened)),
        ("the dispute is lost", disputed(DisputeLost)),
        ("the plan ends", leaving(Ended)),
    ]
}
