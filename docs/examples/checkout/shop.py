"""The shop of docs/tutorial.md. Each command is what one route of a web shop would do.

    shop.py checkout REFERENCE        make Razorpay's order, then register and link it
    shop.py callback REFERENCE FORM   check what the browser posted, and record it
    shop.py thanks REFERENCE          print the thank-you page
    shop.py refund REFERENCE          ask Razorpay to give all the money back

It reads DATABASE_URL, RAZORPAY_URL, RAZORPAY_KEY_ID and RAZORPAY_KEY_SECRET. `thanks`
also reads SHIPONCE_ADMIN_URL and CHECKOUT_TOKEN.
"""

import base64
import hmac
import json
import os
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote
from urllib.request import Request, urlopen

import psycopg

Json = dict[str, Any]

PRICE_MINOR = 49900
CURRENCY = "INR"


def call(url: str, authorization: str, body: Json | None) -> Json:
    """A POST if there is a body, and otherwise a GET."""
    content = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": authorization, "Content-Type": "application/json"}
    try:
        with urlopen(Request(url, content, headers), timeout=40) as response:
            answer: Json = json.load(response)
            return answer
    except HTTPError as error:
        sys.exit(f"{url} answered {error.code}: {error.read().decode()}")


def razorpay(path: str, body: Json | None = None) -> Json:
    pair = f"{os.environ['RAZORPAY_KEY_ID']}:{os.environ['RAZORPAY_KEY_SECRET']}"
    authorization = "Basic " + base64.b64encode(pair.encode()).decode()
    return call(os.environ["RAZORPAY_URL"] + path, authorization, body)


def stored_order_id(database: psycopg.Connection, reference: str) -> str | None:
    query = "select razorpay_order_id from purchases where reference = %s"
    row = database.execute(query, (reference,)).fetchone()
    return None if row is None else str(row[0])


def checkout(database: psycopg.Connection, reference: str) -> str:
    """Returns the id that the page gives to Razorpay's payment form."""
    if order_id := stored_order_id(database, reference):
        return order_id
    order = {"amount": PRICE_MINOR, "currency": CURRENCY, "receipt": reference}
    order_id = str(razorpay("/v1/orders", order)["id"])
    with database.transaction():
        database.execute(
            "insert into purchases (reference, razorpay_order_id) values (%s, %s)",
            (reference, order_id),
        )
        database.execute(
            "select shiponce.register_order(%s, %s, %s)",
            (reference, PRICE_MINOR, CURRENCY),
        )
        database.execute(
            "select shiponce.link_order(%s, 'razorpay', %s)", (reference, order_id)
        )
    return order_id


def callback(database: psycopg.Connection, reference: str, form: str) -> str:
    fields = dict(parse_qsl(form))
    payment_id = fields.get("razorpay_payment_id", "")
    signature = fields.get("razorpay_signature", "")

    # The order's id comes from our own table. With the form's, the signature of any
    # other order would pass.
    order_id = stored_order_id(database, reference)
    if order_id is None:
        sys.exit(f"There is no purchase {reference}. Run `checkout` first.")
    secret = os.environ["RAZORPAY_KEY_SECRET"].encode()
    expected = hmac.new(secret, f"{order_id}|{payment_id}".encode(), "sha256")
    if not hmac.compare_digest(expected.hexdigest().encode(), signature.encode()):
        sys.exit("The signature is wrong, so nothing was recorded.")

    # The signature proves only that the payment was authorised.
    payment = razorpay(f"/v1/payments/{payment_id}")
    if payment["status"] != "captured":
        return f"The payment is {payment['status']}, so nothing was recorded."
    database.execute(
        "select shiponce.record_payment(%s, 'razorpay', %s, %s, %s, 'checkout callback')",
        (reference, payment_id, payment["amount"], payment["currency"]),
    )
    return "The payment is recorded."


def thanks(reference: str) -> str:
    path = f"/v1/orders/default/{quote(reference, safe='')}/check?wait=5"
    authorization = f"Bearer {os.environ['CHECKOUT_TOKEN']}"
    order = call(os.environ["SHIPONCE_ADMIN_URL"] + path, authorization, {})
    match order["status"]:
        case "paid":
            return "Thank you. Your order is paid."
        case "payment_pending" | "authorized":
            return "We are waiting for your payment. Refresh this page in a moment."
        case status:
            return f"Your order is {status.replace('_', ' ')}."


def refund(database: psycopg.Connection, reference: str) -> str:
    """Leaves the access alone: the consumer revokes it once the money has gone back."""
    query = "select payment_id from purchases where reference = %s and has_access"
    row = database.execute(query, (reference,)).fetchone()
    if row is None:
        sys.exit(f"{reference} has no access to revoke. Is the consumer running?")
    razorpay(f"/v1/payments/{row[0]}/refund", {})
    return "The refund is requested."


def main() -> None:
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as database:
        match sys.argv[1:]:
            case ["checkout", reference]:
                print(checkout(database, reference))
            case ["callback", reference, form]:
                print(callback(database, reference, form))
            case ["thanks", reference]:
                print(thanks(reference))
            case ["refund", reference]:
                print(refund(database, reference))
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
