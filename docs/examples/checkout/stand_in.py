"""A stand-in for Razorpay on loopback, for docs/tutorial.md and ./deploy/dev.

    stand_in.py serve PORT               answer as Razorpay's API does; 0 picks a port
    stand_in.py order REFERENCE AMOUNT   make an order, as a shop would
    stand_in.py pay REFERENCE            pay it, and print the browser's callback
    stand_in.py authorize REFERENCE      the same, but the money is not captured
    stand_in.py webhooks REFERENCE       send the order's webhooks so far

It keeps everything in memory, and sends no webhook until it is told to. So a webhook is
as late, as repeated or as lost as you like.

All commands read RAZORPAY_KEY_ID and RAZORPAY_KEY_SECRET, and all but `serve` read
RAZORPAY_URL. `webhooks` signs with RAZORPAY_WEBHOOK_SECRET and posts to SHIPONCE_URL.
"""

import base64
import copy
import hmac
import json
import os
import secrets
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

Json = dict[str, Any]

# Everything that has been made, oldest first. `entity` says what each one is.
entities: list[Json] = []
# The webhooks of each order, by the order's id and then by the event's.
webhooks: dict[str, dict[str, Json]] = {}


class Refused(Exception):
    """A request that is answered with 400."""


def sign(secret_name: str, content: bytes) -> str:
    return hmac.new(os.environ[secret_name].encode(), content, "sha256").hexdigest()


def authorization() -> str:
    pair = f"{os.environ['RAZORPAY_KEY_ID']}:{os.environ['RAZORPAY_KEY_SECRET']}"
    return "Basic " + base64.b64encode(pair.encode()).decode()


def add(kind: str, prefix: str, **fields: Any) -> Json:
    entity = {"entity": kind, "id": f"{prefix}_{secrets.token_hex(7)}", **fields}
    entity["created_at"] = int(time.time())
    entities.append(entity)
    return entity


def find(kind: str, **fields: str) -> list[Json]:
    """Newest first."""
    wanted = {"entity": kind, **fields}.items()
    return [entity for entity in reversed(entities) if wanted <= entity.items()]


def find_one(kind: str, **fields: str) -> Json:
    found = find(kind, **fields)
    if not found:
        raise Refused(f"that {kind} does not exist")
    return found[0]


def page(found: list[Json], query: dict[str, str]) -> Json:
    since = int(query.get("from", 0))
    until = int(query.get("to", sys.maxsize))
    items = [entity for entity in found if since <= entity["created_at"] <= until]
    items = items[int(query.get("skip", 0)) :][: int(query.get("count", 10))]
    return {"entity": "collection", "count": len(items), "items": items}


def keep_webhook(event_type: str, payment: Json, *others: Json) -> None:
    payload = {one["entity"]: {"entity": one} for one in (payment, *others)}
    event = {"event": event_type, "payload": payload, "created_at": int(time.time())}
    of_order = webhooks.setdefault(payment["order_id"], {})
    of_order[secrets.token_hex(7)] = copy.deepcopy(event)


def make_order(body: Json) -> Json:
    return add(
        "order",
        "order",
        amount=body["amount"],
        currency=body["currency"],
        receipt=body["receipt"],
        status="created",
    )


def pay(order: Json, is_captured: bool) -> Json:
    """Returns the fields that Razorpay's checkout gives to the buyer's browser."""
    if order["status"] == "paid":
        raise Refused("that order is paid already")
    payment = add(
        "payment",
        "pay",
        order_id=order["id"],
        amount=order["amount"],
        currency=order["currency"],
        status="captured" if is_captured else "authorized",
        captured=is_captured,
        amount_refunded=0,
    )
    keep_webhook(f"payment.{payment['status']}", payment)
    if is_captured:
        order.update(status="paid", amount_paid=order["amount"])
        keep_webhook("order.paid", payment, order)
    signed = f"{order['id']}|{payment['id']}".encode()
    return {
        "razorpay_order_id": order["id"],
        "razorpay_payment_id": payment["id"],
        "razorpay_signature": sign("RAZORPAY_KEY_SECRET", signed),
    }


def refund_in_full(payment: Json) -> Json:
    if payment["status"] != "captured":
        raise Refused(f"that payment is {payment['status']}, so it cannot be refunded")
    payment.update(status="refunded", amount_refunded=payment["amount"])
    refund = add(
        "refund",
        "rfnd",
        payment_id=payment["id"],
        amount=payment["amount"],
        currency=payment["currency"],
        status="processed",
    )
    keep_webhook("refund.processed", payment, refund)
    return refund


def route(method: str, path: list[str], query: dict[str, str], body: Json) -> Json:
    match [method, *path]:
        case ["GET", "v1", "orders"] if "receipt" in query:
            return page(find("order", receipt=query["receipt"]), query)
        case ["GET", "v1", "orders" | "payments" | "refunds" | "disputes" as kinds]:
            return page(find(kinds.removesuffix("s")), query)
        case ["GET", "v1", "orders" | "payments" as kinds, entity_id]:
            return find_one(kinds.removesuffix("s"), id=entity_id)
        case ["GET", "v1", "orders", order_id, "payments"]:
            return page(find("payment", order_id=order_id), query)
        case ["GET", "v1", "payments", payment_id, "refunds"]:
            return page(find("refund", payment_id=payment_id), query)
        case ["POST", "v1", "orders"]:
            return make_order(body)
        case ["POST", "v1", "payments", payment_id, "refund"]:
            return refund_in_full(find_one("payment", id=payment_id))
        # Razorpay has no such paths. They serve the commands of this file.
        case ["POST", "play", "pay" | "authorize" as action]:
            return pay(find_one("order", receipt=body["receipt"]), action == "pay")
        case ["POST", "play", "webhooks"]:
            return webhooks.get(find_one("order", receipt=body["receipt"])["id"], {})
    raise Refused("the stand-in has no such path")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply(*self.decide())

    def do_POST(self) -> None:
        self.reply(*self.decide())

    def decide(self) -> tuple[int, Json]:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != authorization():
            return 401, {"error": {"description": "the API key is wrong"}}
        url = urlsplit(self.path)
        path = url.path.strip("/").split("/")
        query = dict(parse_qsl(url.query))
        try:
            return 200, route(self.command, path, query, json.loads(content or "{}"))
        except (Refused, KeyError, ValueError) as error:
            return 400, {"error": {"description": str(error)}}

    def reply(self, status: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def serve(port: int) -> None:
    server = HTTPServer(("127.0.0.1", port), Handler)
    print(f"stand-in is listening address=127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


def post(url: str, content: bytes, headers: dict[str, str]) -> Json:
    request = Request(url, content, {"Content-Type": "application/json", **headers})
    try:
        # No proxy, because every address here is on loopback.
        with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
            answer: Json = json.load(response)
            return answer
    except HTTPError as error:
        sys.exit(f"{url} answered {error.code}: {error.read().decode()}")
    except URLError as error:
        sys.exit(f"Cannot reach {url}: {error.reason}. Is ./deploy/dev running?")


def call_stand_in(path: str, **body: Any) -> Json:
    url = os.environ["RAZORPAY_URL"] + path
    return post(url, json.dumps(body).encode(), {"Authorization": authorization()})


def send_webhooks(reference: str) -> None:
    url = os.environ["SHIPONCE_URL"] + "/webhooks/razorpay"
    for event_id, event in call_stand_in("/play/webhooks", receipt=reference).items():
        content = json.dumps(event).encode()
        headers = {
            "X-Razorpay-Event-Id": event_id,
            "X-Razorpay-Signature": sign("RAZORPAY_WEBHOOK_SECRET", content),
        }
        print(f"{event['event']}: {post(url, content, headers)['outcome']}")


def main() -> None:
    match sys.argv[1:]:
        case ["serve", port]:
            serve(int(port))
        case ["order", reference, amount]:
            order = {"receipt": reference, "amount": int(amount), "currency": "INR"}
            print(call_stand_in("/v1/orders", **order)["id"])
        case ["pay" | "authorize" as action, reference]:
            print(urlencode(call_stand_in(f"/play/{action}", receipt=reference)))
        case ["webhooks", reference]:
            send_webhooks(reference)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
