"""The consumer of docs/tutorial.md: it grants and revokes access as the order's messages say.

It reads DATABASE_URL and AMQP_URL, and QUEUE names another queue. Run it under a
supervisor: it exits when Postgres or the broker goes away, and loses nothing.
"""

import json
import os
import traceback

import pika
import psycopg

QUEUE = os.environ.get("QUEUE", "shiponce.fulfilment")
ACCESS_AFTER = {"order.paid": True, "order.refunded": False, "order.cancelled": False, "order.restored": True}
# A message that comes after a later one of its order changes no row.
SET_ACCESS = """
    update purchases
    set has_access = %(has_access)s, payment_id = %(payment_id)s, sequence = %(sequence)s
    where reference = %(reference)s and sequence < %(sequence)s"""


def apply_once(database: psycopg.Connection, body: bytes) -> str:
    """Returns a line for the log."""
    message = json.loads(body)
    with database.transaction():
        acknowledge = "select shiponce.acknowledge(%s, %s)"
        if database.execute(acknowledge, (QUEUE, message["id"])).fetchone() != (True,):
            return f"{message['id']}: already applied"
        if message["type"] not in ACCESS_AFTER:
            return f"{message['id']}: nothing to do"
        change = {
            "reference": message["data"]["reference"],
            "payment_id": message["data"].get("payment_id"),
            "has_access": ACCESS_AFTER[message["type"]],
            "sequence": int(message["sequence"]),
        }
        if database.execute(SET_ACCESS, change).rowcount == 0:
            return f"{message['id']}: nothing to do"
    return f"{change['reference']}: {'granted' if change['has_access'] else 'revoked'}"


def main() -> None:
    database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
    channel.basic_qos(prefetch_count=1)
    for method, _, body in channel.consume(QUEUE):
        assert method is not None and method.delivery_tag is not None and body is not None
        try:
            line = apply_once(database, body)
        except psycopg.OperationalError:
            raise
        except (psycopg.Error, KeyError, TypeError, ValueError):
            # Trying again would not help, so the message goes to the dead-letter queue.
            traceback.print_exc()
            channel.basic_reject(method.delivery_tag, requeue=False)
        else:
            # After the commit: a crash before this line brings the message again.
            channel.basic_ack(method.delivery_tag)
            print(line, flush=True)


if __name__ == "__main__":
    main()
