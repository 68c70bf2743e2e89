"""The example shop's page, in Chromium."""

import sys

import pytest
from selenium.webdriver.common.by import By

from harness import guard
from processes import ROOT, Process
from waiting import eventually, unused_port
from wire import connect, request

# The second submission comes while the first is at the shop, as the second click of a double click does.
DOUBLE_SUBMIT = "const button = document.querySelector('button'); button.click(); setTimeout(() => button.click(), 300)"


@pytest.fixture
def shop(harness):
    port = unused_port()
    shop = Process([sys.executable, ROOT / "examples/shop/shop.py", port], port, harness.folder)
    harness.callback(shop.kill)
    shop.url = f"http://127.0.0.1:{port}"
    shop.orders = lambda: connect(port).send(request("GET /orders")).read().json["orders"]
    return shop


def submit_twice(browser, url):
    browser.get(url)
    browser.execute_script(DOUBLE_SUBMIT)
    return eventually(lambda: browser.current_url.endswith("/orders") and browser.find_element(By.TAG_NAME, "pre").text)


def test_a_double_click_makes_two_orders_without_the_gateway_and_one_with_it(harness, shop, browser):
    gateway = harness.serve("-c", ROOT / "examples/shop/checkout.yaml", "--upstream", shop.url)
    assert (submit_twice(browser, shop.url), shop.orders()) == ('{"order": 2}', 2)
    assert (submit_twice(browser, f"http://127.0.0.1:{gateway.port}"), shop.orders()) == ('{"order": 3}', 3)


@pytest.mark.parametrize("listed", [True, False])
def test_a_page_on_another_origin_reads_a_refusal_only_if_it_is_listed(harness, shop, browser, listed):
    once = guard("window", match="/orders", ttl="1h", replies={"repeat": {"body": "Only once!"}}, wait="20s")
    gateway = harness.gateway(once, upstream=shop.url, cors_origins=shop.url if listed else "https://elsewhere.test")
    browser.get(f"{shop.url}/?gateway=http://127.0.0.1:{gateway.port}")
    browser.execute_script(DOUBLE_SUBMIT)

    lines = eventually(lambda: len(lines := browser.find_element(By.ID, "result").text.splitlines()) == 2 and lines)
    if listed:
        assert sorted(lines) == ['201 executed: {"order": 1}', "409 duplicate: Only once!"]
    else:
        assert sorted(lines) == ['201 null: {"order": 1}', "The browser did not let this page read the reply."]
