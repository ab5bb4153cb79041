//! Judging an order: from all that is known of its payments to its status and its new messages.

use crate::{
    Message, MessageType, Order, OrderStatus, Payment, PaymentStatus, RefundStatus, Resolution,
    Review, ReviewReason, Time, message::Details,
};

/// Judging the same facts again changes nothing and says nothing.
pub(crate) fn judge(order: &mut Order, payments: &[&Payment], now: Time) -> Vec<Message> {
    let was = order.status;
    let newly_covering: Vec<&Payment> = payments
        .iter()
        .copied()
        .filter(|p| !order.is_covered_by(p) && order.would_be_covered_by(p))
        .collect();
    order
        .covered_by
        .extend(newly_covering.iter().map(|payment| payment.key.clone()));
    order.status = order.status_given(payments);
    order.refunded_minor = payments
        .iter()
        .filter(|p| order.is_covered_by(p))
        .map(|p| p.refunded())
        .sum();

    let mut judge = Judge {
        order,
        payments,
        newly_covering,
        now,
        messages: Vec::new(),
    };
    judge.announce_attempts();
    judge.ship();
    judge.raise_reviews();
    judge.resolve_reviews();
    judge.announce_refunds(was);
    judge.announce_disputes();
    judge.order.assert_invariants();
    judge.messages
}

struct Judge<'a> {
    order: &'a mut Order,
    payments: &'a [&'a Payment],
    newly_covering: Vec<&'a Payment>,
    now: Time,
    messages: Vec<Message>,
}

fn about(payment: &Payment) -> Details<'_> {
    Details {
        gateway: Some(&payment.key.gateway),
        payment_id: Some(&payment.key.id),
        ..Details::default()
    }
}

impl Judge<'_> {
    /// Returns whether the message is new.
    fn announce(&mut self, kind: MessageType, key: &str, details: Details) -> bool {
        let message = Message::next_of(self.order, kind, key, details, self.now);
        message.map(|message| self.messages.push(message)).is_some()
    }

    fn announce_attempts(&mut self) {
        if self.order.is_marked_paid || !self.order.covered_by.is_empty() {
            return;
        }
        for payment in self.payments {
            if payment.has_failed && payment.status != PaymentStatus::Captured {
                self.announce(
                    MessageType::PaymentFailed,
                    &payment.key.to_string(),
                    about(payment),
                );
            }
            if self.order.status == OrderStatus::Authorized && self.order.is_authorized_by(payment)
            {
                self.announce(
                    MessageType::OrderAuthorized,
                    &self.order.reference.to_string(),
                    about(payment),
                );
            }
        }
    }

    fn ship(&mut self) {
        if self.order.is_shipped {
            return;
        }
        let details = if self.order.is_marked_paid {
            Details::default()
        } else {
            // A capture that covered earlier without shipping had been refunded. If that refund
            // fails, the buyer still does not expect the goods, so only an operator ships them.
            let accepted = self
                .payments
                .iter()
                .filter(|payment| self.order.has_accepted(payment));
            let Some(payment) = self
                .newly_covering
                .iter()
                .chain(accepted)
                .find(|p| !p.is_refunded_in_full())
            else {
                return;
            };
            let payment: &Payment = payment;
            self.order.handled_by = self.order.owner().following(payment.handled_by);
            self.order.shipped_by = Some(payment.key.clone());
            about(payment)
        };
        self.order.is_shipped = true;
        self.announce(
            MessageType::OrderPaid,
            &self.order.reference.to_string(),
            details,
        );
    }

    fn raise_reviews(&mut self) {
        for payment in self.payments {
            let Some(reason) = self.reason_to_review(payment) else {
                continue;
            };
            let mut earlier = self
                .order
                .reviews
                .iter()
                .filter(|review| review.concerns(payment));
            if earlier
                .any(|review| review.reason == reason || reason != ReviewReason::RefundReversed)
            {
                continue;
            }
            self.order.reviews.push(Review {
                payment: payment.key.clone(),
                reason,
                resolution: None,
            });
            let details = Details {
                reason: Some(reason),
                captured_minor: payment.charged.as_ref().map(|charged| charged.minor),
                captured_currency: payment.charged.as_ref().map(|charged| &charged.currency),
                ..about(payment)
            };
            self.announce(
                MessageType::PaymentNeedsReview,
                &format!("{}:{reason}", payment.key),
                details,
            );
        }
    }

    fn reason_to_review(&self, payment: &Payment) -> Option<ReviewReason> {
        let order = &*self.order;
        if payment.status != PaymentStatus::Captured
            || payment.figures.is_empty()
            || order.was_shipped_by(payment)
        {
            return None;
        }
        let covers = order.is_covered_by(payment);
        if covers
            && payment.is_refunded_in_full()
            && !(order.is_shipped && self.newly_covering.contains(&payment))
        {
            return None;
        }
        Some(if order.is_shipped {
            ReviewReason::AlreadyPaid
        } else if covers {
            ReviewReason::RefundReversed
        } else if order.is_cancelled {
            ReviewReason::OrderCancelled
        } else if payment
            .figures
            .iter()
            .any(|figure| figure.currency == order.amount.currency)
        {
            ReviewReason::AmountMismatch
        } else {
            ReviewReason::CurrencyMismatch
        })
    }

    fn resolve_reviews(&mut self) {
        for payment in self.payments {
            let by_facts = if self.order.was_shipped_by(payment) {
                Some(Resolution::Shipped)
            } else {
                payment
                    .is_refunded_in_full()
                    .then_some(Resolution::Refunded)
            };
            for review in self
                .order
                .reviews
                .iter_mut()
                .filter(|review| review.concerns(payment))
            {
                match review.resolution {
                    Some(Resolution::Accepted | Resolution::Dismissed) => {}
                    None | Some(Resolution::Shipped | Resolution::Refunded) => {
                        review.resolution = by_facts
                    }
                }
            }
        }
    }

    fn announce_refunds(&mut self, was: OrderStatus) {
        let mut last_counted = None;
        for payment in self.payments {
            for refund in &payment.refunds {
                let kind = match refund.status {
                    RefundStatus::Pending => continue,
                    _ if payment.was_refund_imported(refund) => continue,
                    RefundStatus::Succeeded if payment.is_history(refund) => continue,
                    RefundStatus::Succeeded => MessageType::RefundSucceeded,
                    RefundStatus::Failed => MessageType::RefundFailed,
                };
                let key = format!("{}:{}", payment.key.gateway, refund.refund_id);
                let details = || Details {
                    refund_id: Some(&refund.refund_id),
                    refund_minor: Some(refund.amount_minor),
                    ..about(payment)
                };
                let is_new = self.announce(kind, &key, details());
                let counts =
                    refund.status == RefundStatus::Succeeded && self.order.is_covered_by(payment);
                if counts && (is_new || last_counted.is_none()) {
                    last_counted = Some((key, details()));
                }
            }
        }
        let is_revoked = self.order.is_shipped
            && was != OrderStatus::Refunded
            && self.order.status == OrderStatus::Refunded;
        if is_revoked && let Some((key, details)) = last_counted {
            self.announce(MessageType::OrderRefunded, &key, details);
        }
    }

    fn announce_disputes(&mut self) {
        for payment in self.payments {
            for dispute in &payment.disputes {
                let key = format!(
                    "{}:{}:{}",
                    payment.key.gateway, dispute.dispute_id, dispute.stage
                );
                let details = |result| Details {
                    dispute_id: Some(&dispute.dispute_id),
                    dispute_minor: dispute.amount_minor,
                    stage: Some(&dispute.stage),
                    result,
                    ..about(payment)
                };
                let imported = payment.dispute_at_import(dispute);
                if imported.is_none() {
                    self.announce(MessageType::DisputeOpened, &key, details(None));
                }
                if dispute.result.is_some() && imported.is_none_or(|then| then.result.is_none()) {
                    self.announce(MessageType::DisputeClosed, &key, details(dispute.result));
                }
            }
        }
    }
}
