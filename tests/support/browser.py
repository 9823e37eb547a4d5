"""Headless Chromium that can reach loopback and nothing else."""

import contextlib
import os

from selenium import webdriver


@contextlib.contextmanager
def chromium(binary, driver):
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "no-proxy-server", "disable-dev-shm-usage"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["no-sandbox"] if os.geteuid() == 0 else []  # as root it does not start with one
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser
