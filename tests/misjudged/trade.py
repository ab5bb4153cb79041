"""Orders and webhooks for a receiver of 0.1.0. `record` runs this.

An order whose name starts with `plain` is one that 0.1.0 gets right. It gets the others wrong.
"""

import base64
import hashlib
import hmac
import itertools
import json
import os
import subprocess
import sys
import time
import urllib.parse
import urllib.request

SECRET = b"whsec_dGhlIHRlc3RzIHNpZ24gd2l0aCB0aGlz"
TIME = 1767225600
serial = itertools.count(1)


def sql(text):
    command = ["psql", os.environ["DATABASE_URL"], "-qAt", "-v", "ON_ERROR_STOP=1", "-c", text]
    return subprocess.check_output(command, text=True).strip()


def settle():
    busy = """select exists (table shiponce.wakeups) or exists (table shiponce.orders_to_judge)
              or exists (select from shiponce.webhook_receipts where retry_at is not null)"""
    deadline = time.monotonic() + 60
    while sql(busy) == "t":
        assert time.monotonic() < deadline, "the receiver does not finish its work"
        time.sleep(0.1)


def register(reference, minor=50000, currency="INR", tenant="default"):
    sql(f"select shiponce.register_order('{reference}', {minor}, '{currency}', null, '{tenant}')")


def mac(text, secret=SECRET):
    return hmac.digest(secret, text.encode(), "sha256")


def post(path, body, headers):
    request = urllib.request.Request(f"http://{sys.argv[1]}/webhooks/{path}", body.encode(), headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30).close()


def razorpay(event, tenant="default", **entities):
    payload = {name: {"entity": entity} for name, entity in entities.items()}
    body = json.dumps({"event": event, "created_at": TIME, "payload": payload})
    secret = SECRET if tenant == "default" else tenant.encode()
    headers = {"x-razorpay-signature": mac(body, secret).hex(), "x-razorpay-event-id": f"old_{next(serial)}"}
    post(f"{tenant}/razorpay", body, headers)


def payment(name, note=None, **more):
    notes = {"order_ref": note} if note else []
    return {"id": f"pay_{name}", "amount": 50000, "currency": "INR", "notes": notes} | more


def order_paid(paid, receipt, notes=(), **more):
    order = {"id": paid["order_id"], "amount": 50000, "amount_paid": 50000, "currency": "INR",
             "status": "paid", "receipt": receipt, "notes": notes}
    razorpay("order.paid", payment=paid, order=order, **more)


def refund(paid, minor):
    entity = {"id": f"rfnd_{next(serial)}", "payment_id": paid["id"], "amount": minor, "currency": "INR",
              "status": "processed", "created_at": TIME}
    razorpay("refund.processed", payment=paid, refund=entity)


def stripe(kind, version="2024-06-20", **entity):
    body = json.dumps({"id": f"evt_old_{next(serial)}", "type": kind, "api_version": version, "created": TIME,
                       "livemode": True, "data": {"object": {"currency": "inr"} | entity}})
    now = int(time.time())
    post("default/stripe", body, {"stripe-signature": f"t={now},v1={mac(f'{now}.{body}').hex()}"})


def intent(name, kind="succeeded", **more):
    entity = {"id": f"pi_{name}", "object": "payment_intent", "amount": 50000, "metadata": {"order_ref": name}}
    stripe(f"payment_intent.{kind}", **entity | more)


def stripe_refund(name, minor, **more):
    stripe("refund.created", id=f"re_{name}", object="refund", payment_intent=f"pi_{name}", amount=minor,
           status="succeeded", created=TIME, **more)


def lose_dispute(name):
    stripe("charge.dispute.closed", id=f"dp_{name}", object="dispute", payment_intent=f"pi_{name}",
           amount=50000, status="lost")


def converted(name, minor, currency):
    register(name, 2000, "USD")
    stripe("checkout.session.completed", id=f"cs_{name}", object="checkout.session", mode="payment",
           payment_intent=f"pi_{name}", payment_status="paid", client_reference_id=name, currency=currency,
           amount_total=minor, amount_subtotal=minor,
           currency_conversion={"amount_total": 2000, "amount_subtotal": 2000, "source_currency": "usd"})


def payu(name, mihpayid, status="success", **more):
    detail = "captured" if status == "success" else "failed"
    signed = f"{SECRET.decode()}|{status}||||||||||{name}||||500.00|txn_{name}|shop"
    form = {"key": "shop", "txnid": f"txn_{name}", "mihpayid": mihpayid, "udf1": name, "status": status,
            "unmappedstatus": detail, "amount": "500.00", "hash": hashlib.sha512(signed.encode()).hexdigest()}
    post("default/payu?token=token-in-the-url", urllib.parse.urlencode(form | more), {})


def payu_refund(name, mihpayid, amount):
    body = {"action": "refund", "status": "success", "merchantTxnId": f"txn_{name}", "mihpayid": mihpayid,
            "request_id": f"req_{name}", "amt": amount, "key": "shop"}
    post("default/payu?token=token-in-the-url", json.dumps(body), {})


def cashfree(name, message):
    data = {"order": {"order_id": name, "order_amount": 500, "order_currency": "INR"},
            "payment": {"cf_payment_id": f"cf_{name}", "payment_status": "SUCCESS", "payment_amount": 500,
                        "payment_currency": "INR", "payment_message": message}}
    body = json.dumps({"type": "PAYMENT_SUCCESS_WEBHOOK", "data": data})
    now = str(int(time.time() * 1000))
    post("default/cashfree", body,
         {"x-webhook-timestamp": now, "x-webhook-signature": base64.b64encode(mac(now + body)).decode()})


def captured(name, **more):
    paid = payment(name, name, order_id=f"order_{name}", **more)
    razorpay("payment.captured", payment=paid)
    return paid


def plain_orders():
    for name in """open paid back part failed held short accepted dismissed cancelled marked linked twice
                   disputed amended stripe payu cashfree""".split():
        register(f"plain-{name}")
    order_paid(captured("plain-paid"), "plain-paid")
    refund(captured("plain-back"), 50000)
    refund(captured("plain-part"), 100)
    razorpay("payment.failed", payment=payment("plain-failed", "plain-failed"))
    razorpay("payment.authorized", payment=payment("plain-held", "plain-held"))
    for name in ["short", "accepted", "dismissed", "amended"]:
        captured(f"plain-{name}", amount=400)
    subprocess.check_call([sys.argv[2], "orders", "accept", "plain-accepted", "--actor", "clerk"])
    subprocess.check_call([sys.argv[2], "orders", "dismiss", "plain-dismissed", "--actor", "clerk"])
    sql("""set search_path = shiponce;
           select amend_order('plain-amended', 400), cancel_order('plain-cancelled'),
                  mark_paid('plain-marked', 'voucher'), link_order('plain-linked', 'razorpay', 'order_linked'),
                  import_order('plain-imported', 50000, 'INR', 'razorpay', 'pay_plain-imported', now(), 100)""")
    captured("plain-cancelled")
    captured("plain-imported")
    # The shop's link outranks what the event says.
    order_paid(payment("linked", order_id="order_linked"), "plain-open")
    captured("plain-twice")
    razorpay("payment.captured", payment=payment("second", "plain-twice"))
    intent("plain-disputed")
    lose_dispute("plain-disputed")
    intent("plain-stripe")
    stripe_refund("plain-stripe", 20000)
    payu("plain-payu", "1")
    cashfree("plain-cashfree", "Done")
    captured("plain-late")
    refund(captured("plain-late-back"), 50000)
    register("plain-late")
    register("plain-late-back")
    register("plain-list", tenant="list")
    paid = payment("list", order_id="order_list", amount=45000)
    razorpay("payment.captured", "list", payment=paid)
    order_paid(paid, "plain-list", tenant="list")


def misjudged_orders():
    for name in """hold release pre-auth discount attempt parts tenth by-receipt by-note by-browser
                   by-order lost subscription qr""".split():
        register(name)
    intent("hold", "amount_capturable_updated", amount_capturable=50000)
    sql("select shiponce.amend_order('hold', 20000)")
    intent("hold", amount_received=20000)
    stripe_refund("hold", 30000)

    held = payment("release", "release", captured=False)
    razorpay("payment.authorized", payment=held)
    refund(held, 50000)
    cashfree("pre-auth", "PRE_AUTH|Held")

    converted("into-rupees", 170000, "inr")
    stripe_refund("into-rupees", 17000)
    converted("into-euros", 1850, "eur")
    stripe_refund("into-euros", 1850, currency="eur")

    payu("discount", "2", discount="50.00", net_amount_debit="450")
    payu_refund("discount", "2", "450.00")
    payu("attempt", "6")
    payu("attempt", "7", "failure")
    payu_refund("attempt", "7", "500.00")

    for name in ["parts", "tenth"]:
        first = captured(name, amount=45000)
        if name == "tenth":
            refund(first, 45000)
        last = first | {"id": f"pay_{name}_2", "amount": 5000}
        razorpay("payment.captured", payment=last)
        order_paid(last, name)
        if name == "parts":
            refund(last, 5000)

    order_paid(payment("noted", order_id="order_noted"), "by-receipt", {"order_ref": "by-note"})
    razorpay("payment.failed", payment=payment("tried", "by-browser", order_id="order_tried"))
    order_paid(payment("retried", order_id="order_tried"), "by-order")

    register("silent", tenant="list")
    razorpay("payment.captured", "list", payment=payment("silent", "silent"))

    lose_dispute("lost")
    intent("lost")

    basil = "2025-03-31.basil"
    stripe("checkout.session.completed", basil, id="cs_subscription", object="checkout.session",
           mode="subscription", invoice="in_first", subscription="sub_one", payment_status="paid",
           client_reference_id="subscription", amount_total=50000, amount_subtotal=50000)
    intent("subscription", version=basil, metadata={})
    stripe("invoice_payment.paid", basil, id="inpay_first", object="invoice_payment", invoice="in_first",
           amount_paid=50000, status="paid", payment={"type": "payment_intent", "payment_intent": "pi_subscription"})
    stripe_refund("subscription", 50000, version=basil)

    razorpay("qr_code.credited", payment=payment("qr", status="captured"),
             qr_code={"id": "qr_one", "notes": {"order_ref": "qr"}})


plain_orders()
misjudged_orders()
settle()
