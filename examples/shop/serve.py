"""Runs the shop and a gateway in front of it, for a browser, until Ctrl-C.

Usage: python3 serve.py PATH_TO_ONCEGUARD
"""

import signal
import sys
from contextlib import suppress

from demo import HERE, gateway
from shop import Shop


def main(program: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the gateway is stopped too
    with Shop(0) as shop, gateway(program, HERE / "checkout.yaml", shop.server_port) as port:
        print("Open each in a browser, and click the button twice. Ctrl-C ends this.")
        print(f"  without Onceguard:  http://127.0.0.1:{shop.server_port}/")
        print(f"  through Onceguard:  http://127.0.0.1:{port}/", flush=True)
        shop.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(sys.argv[1])
