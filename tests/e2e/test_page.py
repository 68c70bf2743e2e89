"""The live page, in Chromium."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from databases import Sqlite
from harness import guard
from processes import ADMIN_TOKEN
from receipt_service import ReceiptService, pay
from waiting import eventually
from wire import reply

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture
def gateway(harness, redis_url, browser):
    gateway = harness.gateway_with_admin(
        guard("replay"), guard("window", match="/note", enforce=False), store=redis_url
    )
    browser.get(f"http://127.0.0.1:{gateway.admin_port}/")
    return gateway


def text(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def test_it_plots_outcomes_and_shows_the_stores_health(gateway, browser, redis):
    eventually(lambda: text(browser, "#store") == "up")
    for _ in range(4):
        gateway.call(key="k")
        gateway.call("POST /note")
    eventually(lambda: "replayed 3" in text(browser, "#guards") and "duplicate 3" in text(browser, "#guards"))
    assert text(browser, "#stopped") == "3"
    assert "window (only watching)" in text(browser, "#guards")
    assert browser.execute_script("return document.querySelectorAll('svg rect').length") >= 4

    redis.kill()
    eventually(lambda: text(browser, "#store") == "down")
    loaded = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert set(loaded) == {f"http://127.0.0.1:{gateway.admin_port}/metrics"}


def test_keys_are_mended_by_keyboard_on_a_phone_and_only_after_a_confirmation(gateway, browser, upstream, redis):
    upstream.always(None)
    keys = {gateway.call(key=key).json["key"]: key for key in ["a", "b"]}
    upstream.always(reply())
    redis.ask("COPY", redis.ask("RANDOMKEY"), f"onceguard:{MARKUP}:{'0' * 64}")
    phone = {"width": 360, "height": 640, "deviceScaleFactor": 2, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)

    press(browser, Keys.TAB, "wrong", Keys.ENTER)
    eventually(lambda: "admin.token" in text(browser, "#note"))
    press(browser, *[Keys.BACKSPACE] * 5, ADMIN_TOKEN, Keys.ENTER)
    eventually(lambda: text(browser, "#note") == "2 unknown.")
    first, second = (keys[code.text] for code in browser.find_elements(By.CSS_SELECTOR, "#keys code"))
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

    press(browser, Keys.TAB * 4, Keys.ENTER)
    assert text(browser, "#question") == "Release this key?"
    press(browser, Keys.ENTER)
    assert gateway.call(key=first).outcome == "unknown"
    press(browser, Keys.ENTER, Keys.TAB, Keys.ENTER)
    eventually(lambda: text(browser, "#note") == "Released.")
    assert gateway.call(key=first).outcome == "executed"

    press(browser, Keys.TAB, Keys.ENTER)
    browser.find_element(By.ID, "body").send_keys(MARKUP, Keys.TAB, Keys.TAB, Keys.ENTER)
    eventually(lambda: text(browser, "#note") == f"Resolved, with: {MARKUP}")
    assert gateway.call(key=second).body.decode() == MARKUP
    assert (browser.title, browser.find_elements(By.TAG_NAME, "img")) == ("Onceguard", [])


def test_it_shows_checks_by_result_and_missing_receipts(harness, browser):
    service = ReceiptService(harness, Sqlite(harness))
    gateway = service.gateway()
    pay(gateway, "201", key="without")
    pay(gateway, "reset", key="lost")
    browser.get(f"http://127.0.0.1:{gateway.admin_port}/")
    eventually(lambda: "Receipts missing\n1" in text(browser, "#receipts"))
    assert "Checks: voided\n1" in text(browser, "#receipts")
    assert "no_table" not in text(browser, "#receipts")
    service.database.script("DROP TABLE onceguard_receipts")
    pay(gateway, "reset")
    eventually(lambda: "no_table" in text(browser, "#receipts"))
