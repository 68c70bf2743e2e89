"""Keys for an operator to look at."""

from wire import reply

ABSENT = "replay:" + "0" * 64


def make_unknown(gateway, upstream, *keys):
    upstream.always(None)
    ids = [gateway.call(key=key).json["key"] for key in keys]
    upstream.always(reply())
    return ids


def pay(gateway, order):
    return gateway.call(body={"order": order}, key=order.encode().hex()[:200])


def lose_payments(gateway, upstream, *orders):
    upstream.always(None)
    ids = [pay(gateway, order).json["key"] for order in orders]
    upstream.always(reply())
    return ids


def all_keys(gateway, query=""):
    keys, cursor = [], ""
    while cursor is not None:
        page = gateway.admin(f"GET /keys?{query}&cursor={cursor}").json
        keys, cursor = keys + page["keys"], page["next"]
    return keys
