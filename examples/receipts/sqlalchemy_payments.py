"""A SQLAlchemy service that commits a receipt with each POST /payments?cents=N.

Usage: python3 sqlalchemy_payments.py PORT postgresql://USER@HOST/DATABASE
"""

import json
import sys
from urllib.parse import parse_qs
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session

engine = create_engine(sys.argv[2])


def insert_payment(session: Session, cents: int) -> str:
    result = session.execute(text("INSERT INTO payments (cents) VALUES (:cents) RETURNING id"), {"cents": cents})
    return json.dumps({"payment": result.scalar_one()})


def pay(cents: int, receipt: str | None) -> str:
    # An error rolls the transaction back, and the server answers 500.
    with Session(engine) as session, session.begin():
        body = insert_payment(session, cents)
        if receipt:
            session.execute(
                text("INSERT INTO onceguard_receipts (receipt, status, body) VALUES (:receipt, 201, :body)"),
                {"receipt": receipt, "body": body},
            )
    return body


def application(request: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    if (request["REQUEST_METHOD"], request["PATH_INFO"]) != ("POST", "/payments"):
        start_response("404 Not Found", [])
        return []
    body = pay(int(parse_qs(request["QUERY_STRING"])["cents"][0]), request.get("HTTP_ONCEGUARD_RECEIPT"))
    start_response("201 Created", [("Content-Type", "application/json")])
    return [body.encode()]


if __name__ == "__main__":
    make_server("127.0.0.1", int(sys.argv[1]), application).serve_forever()
