"""A Django service that commits a receipt with each POST /payments?cents=N.

Usage: python3 django_payments.py PORT postgresql://USER@HOST/DATABASE
"""

import json
import sys
from urllib.parse import urlsplit
from wsgiref.simple_server import make_server
from wsgiref.types import WSGIApplication

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse
from django.urls import path


def insert_payment(cents: int) -> str:
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO payments (cents) VALUES (%s) RETURNING id", [cents])
        return json.dumps({"payment": cursor.fetchone()[0]})


def pay(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return HttpResponse(status=405)
    cents = int(request.GET["cents"])
    # An error rolls the transaction back, and Django answers 500.
    with transaction.atomic(), connection.cursor() as cursor:
        body = insert_payment(cents)
        if receipt := request.headers.get("Onceguard-Receipt"):
            cursor.execute(
                "INSERT INTO onceguard_receipts (receipt, status, body) VALUES (%s, 201, %s)", [receipt, body]
            )
    return HttpResponse(body, status=201, content_type="application/json")


urlpatterns = [path("payments", pay)]


def application_on(database_url: str) -> WSGIApplication:
    url = urlsplit(database_url)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": url.hostname,
        "PORT": url.port,
        "USER": url.username,
        "PASSWORD": url.password,
        "NAME": url.path.lstrip("/"),
    }
    settings.configure(ROOT_URLCONF=__name__, DATABASES={"default": database}, TIME_ZONE="UTC", LOGGING_CONFIG=None)
    application: WSGIApplication = get_wsgi_application()
    return application


if __name__ == "__main__":
    make_server("127.0.0.1", int(sys.argv[1]), application_on(sys.argv[2])).serve_forever()
