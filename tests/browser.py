"""A real Chromium that can reach no host."""

import os

from selenium import webdriver
from servers import program

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1300,900"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    # With the driver's path given, Selenium downloads nothing.
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
