"""Enrols a student in a course for as long as the order stands, as a Django view behind `shiponce deliver`.

    pip install django standardwebhooks dj-database-url 'psycopg[binary]'
    DATABASE_URL=... DELIVER_SECRET=whsec_... python3 enrol.py runserver 127.0.0.1:8000 --noreload

In your own project you need only the view.
"""

import logging
import os
import secrets

import dj_database_url
from django.conf import settings
from django.core.management import execute_from_command_line
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

QUEUE = os.environ.get("QUEUE", "shiponce.fulfilment")
log = logging.getLogger("enrol")


@csrf_exempt
@require_POST
def fulfil(request: HttpRequest) -> HttpResponse:
    """An exception is a 500, and `deliver` posts the message again."""
    try:
        message = Webhook(os.environ["DELIVER_SECRET"]).verify(request.body, dict(request.headers))
    except (WebhookVerificationError, ValueError):
        return HttpResponse(status=401)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("select shiponce.acknowledge(%s, %s)", [QUEUE, message["id"]])
        if cursor.fetchone() != (True,):
            log.warning("already applied: %s", message["id"])
        elif message["type"] in ("order.refunded", "order.cancelled"):
            cursor.execute("delete from enrolments where reference = %s", [message["data"]["reference"]])
        elif message["type"] in ("order.paid", "order.restored"):
            order = message["data"]
            student = [order["metadata"]["user"], order["metadata"]["course"], order["reference"]]
            cursor.execute("insert into enrolments values (%s, %s, %s) on conflict do nothing", student)
    return HttpResponse(status=204)


urlpatterns = [path("fulfil", fulfil)]

if __name__ == "__main__":
    settings.configure(
        ROOT_URLCONF=__name__,
        ALLOWED_HOSTS=["127.0.0.1", "localhost"],
        SECRET_KEY=secrets.token_hex(),
        DATABASES={"default": dj_database_url.config()},
    )
    execute_from_command_line()
