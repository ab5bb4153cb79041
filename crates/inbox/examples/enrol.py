"""Enrols a student in a course for as long as the order stands, with pika.

    pip install 'pika<2' 'psycopg[binary]'
    DATABASE_URL=... AMQP_URL=... python3 enrol.py      # QUEUE names another queue

Run it under a supervisor: it exits when Postgres or the broker goes away, and loses nothing.
"""

import json
import logging
import os

import pika
import psycopg

log = logging.getLogger(__name__)
QUEUE = os.environ.get("QUEUE", "shiponce.fulfilment")
SCHEMA = """create table if not exists enrolments (
    user_id text not null, course_id text not null, reference text not null, primary key (user_id, course_id))"""


def apply_once(database: psycopg.Connection, body: bytes) -> None:
    message = json.loads(body)
    with database.transaction():
        if database.execute("select shiponce.acknowledge(%s, %s)", (QUEUE, message["id"])).fetchone() != (True,):
            log.info("already applied: %s", message["id"])
        elif message["type"] in ("order.refunded", "order.cancelled"):
            database.execute("delete from enrolments where reference = %s", (message["data"]["reference"],))
        elif message["type"] in ("order.paid", "order.restored"):
            order = message["data"]
            student = (order["metadata"]["user"], order["metadata"]["course"], order["reference"])
            database.execute("insert into enrolments values (%s, %s, %s) on conflict do nothing", student)


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, connect_timeout=10)
    database.execute(SCHEMA)
    database.execute("set statement_timeout = '30s'")
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
    channel.basic_qos(prefetch_count=1)
    log.info("consuming")
    for method, _, body in channel.consume(QUEUE):
        assert method is not None and method.delivery_tag is not None and body is not None
        try:
            apply_once(database, body)
        except psycopg.OperationalError:
            raise
        except Exception:
            log.exception("dead-lettering a message")
            channel.basic_reject(method.delivery_tag, requeue=False)
        else:
            # After the commit: a crash here brings the message again, and `acknowledge` is then false.
            channel.basic_ack(method.delivery_tag)


if __name__ == "__main__":
    main()
