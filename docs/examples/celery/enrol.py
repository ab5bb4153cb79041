"""Enrols a student in a course for as long as the order stands, as a Celery worker.

    pip install celery 'psycopg[binary]'
    DATABASE_URL=... AMQP_URL=... celery --app enrol worker

shiponce's settings need `content_type = "application/json"` under `[broker]`. Its messages are not
Celery's tasks, so a step of the worker takes each from the queue and makes a task of it.
"""

import logging
import os
from typing import Any

import psycopg
from celery import Celery, bootsteps
from kombu import Consumer, Message, Queue

QUEUE = os.environ.get("QUEUE", "shiponce.fulfilment")
log = logging.getLogger("enrol")

app = Celery("enrol", broker=os.environ["AMQP_URL"])
app.conf.update(
    task_default_queue=f"{QUEUE}.tasks",
    # A task is acked only when it has ended, and a message only when the broker has its task.
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    broker_transport_options={"confirm_publish": True},
)


@app.task(autoretry_for=(psycopg.OperationalError,), retry_backoff=True, max_retries=None)
def enrol(message: dict[str, Any]) -> None:
    """If it fails for good, the message stays unacknowledged, and shiponce says so."""
    with psycopg.connect(os.environ["DATABASE_URL"], connect_timeout=10) as database:
        if database.execute("select shiponce.acknowledge(%s, %s)", (QUEUE, message["id"])).fetchone() != (True,):
            log.warning("already applied: %s", message["id"])
        elif message["type"] in ("order.refunded", "order.cancelled"):
            database.execute("delete from enrolments where reference = %s", (message["data"]["reference"],))
        elif message["type"] in ("order.paid", "order.restored"):
            order = message["data"]
            student = (order["metadata"]["user"], order["metadata"]["course"], order["reference"])
            database.execute("insert into enrolments values (%s, %s, %s) on conflict do nothing", student)


def hand_over(body: dict[str, Any], message: Message) -> None:
    enrol.delay(body)
    message.ack()


class FromShiponce(bootsteps.ConsumerStep):
    def get_consumers(self, channel: Any) -> list[Consumer]:
        return [Consumer(channel, [Queue(QUEUE, no_declare=True)], callbacks=[hand_over], accept=["json"])]


app.steps["consumer"].add(FromShiponce)
