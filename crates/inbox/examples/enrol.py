"""Enrols a student in a course when an order is paid: enrol.rs without the crate, on the same inbox.

    pip install 'pika<2' 'psycopg[binary]'
    DATABASE_URL=... AMQP_URL=... python3 enrol.py      # QUEUE names another queue
"""

import json
import logging
import os
import time
from typing import Any

import pika
import pika.exceptions
import psycopg

CONSUMER = "enrolment"
MAX_ATTEMPTS = 8
SCHEMA = """
select pg_advisory_xact_lock(hashtext('shiponce_inbox'));
create table if not exists shiponce_inbox (
    consumer     text        not null,
    message_id   text        not null,
    processed_at timestamptz not null default now(),
    primary key (consumer, message_id)
);
create index if not exists shiponce_inbox_by_age on shiponce_inbox (consumer, processed_at);
-- The primary key is the second defence: even two different orders enrol a student once.
create table if not exists enrolments (
    user_id text not null, course_id text not null, reference text not null, primary key (user_id, course_id));
delete from shiponce_inbox where consumer = 'enrolment' and processed_at < now() - interval '400 days';
"""

Database = psycopg.Connection[tuple[Any, ...]]
log = logging.getLogger(CONSUMER)


def enrol(database: Database, message: dict[str, Any]) -> None:
    if message["type"] == "order.paid":
        order = message["data"]
        student = (order["metadata"]["user"], order["metadata"]["course"], order["reference"])
        database.execute("insert into enrolments values (%s, %s, %s) on conflict do nothing", student)


def apply_once(database: Database, body: bytes) -> None:
    """Writes the inbox row and the effect in one transaction."""
    message = json.loads(body)
    with database.transaction():
        database.execute("set local statement_timeout = '30s'")
        recorded = database.execute(
            "insert into shiponce_inbox (consumer, message_id) values (%s, %s) on conflict do nothing",
            (CONSUMER, message["id"]),
        )
        if recorded.rowcount == 1:
            enrol(database, message)


def is_applied(database: Database, broker: pika.BlockingConnection, body: bytes) -> bool:
    """Retries in place, so that the message keeps its place in line. An outage is raised."""
    for attempt in range(MAX_ATTEMPTS):
        try:
            apply_once(database, body)
            return True
        except (ValueError, KeyError, TypeError, psycopg.DataError) as error:
            log.error("this message can never be applied: %r", error)
            return False
        except psycopg.Error as error:
            if database.broken or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                raise
            log.warning("not applied: %s", error)
            broker.sleep(0.25 * 2**attempt)
    return False


def consume() -> None:
    url = os.environ["DATABASE_URL"]
    with psycopg.connect(url, autocommit=True, connect_timeout=10, tcp_user_timeout=30_000) as database:
        database.execute(SCHEMA)
        with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as broker:
            channel = broker.channel()
            channel.basic_qos(prefetch_count=16)
            log.info("consuming")
            for method, _, body in channel.consume(os.environ.get("QUEUE", "shiponce.fulfilment")):
                if method is None or method.delivery_tag is None or body is None:
                    continue
                # After the commit: a crash here brings the message again, and the inbox knows it.
                if is_applied(database, broker, body):
                    channel.basic_ack(method.delivery_tag)
                else:
                    channel.basic_reject(method.delivery_tag, requeue=False)


def main() -> None:
    logging.basicConfig()
    log.setLevel(logging.INFO)
    while True:
        try:
            consume()
        except (psycopg.Error, pika.exceptions.AMQPError, OSError) as error:
            log.warning("cannot consume; will keep trying: %r", error)
        time.sleep(2)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        pass
