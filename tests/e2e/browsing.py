"""Reading and using a page in Chromium."""

from selenium.webdriver import ActionChains


def text(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()
