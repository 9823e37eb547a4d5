"""Jobs in each state of health, and a walk over every screen. Run it with a folder, to get the screenshots."""

import base64
import itertools
import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from crawld import Client
from crawld.service import logs
from tests.support.browser import chromium
from tests.support.nights import article, fill, word
from tests.support.running import Crawld, wait_for
from tests.support.screens import Dashboard
from tests.support.sites import Site, page, response, slowly

NIGHTS = 8
TOPICS = ["图书馆设备采购公告", "道路维修工程招标", "学校食堂服务中标结果", "公园绿化养护项目", "医院信息系统升级"] * 3


def _set_night(sites, night):
    fill(sites["handbook"], 30)
    for number in range(1, 8):
        hour = 12 + night * (number <= 1 + night * 5 % 7)
        text = f"The desk of {word(number)} is open until {hour}:00."
        sites["handbook"].routes[f"/{30 - number}"] = article(f"Desk {word(number)}", text, ["/gone"])
    price = (149, 149, 139, 139, 95, 120, 120, 99)[night]
    offer = f"<h1>Cordless saw 充电式电锯</h1><p>With two batteries.</p><p>Price: <b class=price>{price} €</b></p>"
    sites["prices"].routes["/"] = response(f"<title>Cordless saw 充电式电锯</title>{offer}")
    notices = {
        f"/{n}": article(title, f"{title}，编号{word(n)}，截止日期为星期{'一二三四五'[(night > 5) * n % 5]}。")
        for n, title in enumerate(TOPICS[: night + 7])
    }
    sites["tenders"].routes = notices | {"/": article("政府采购网", "最新公告", notices)}
    fill(sites["wiki"], 24)
    fill(sites["partner"], 5)
    if night == NIGHTS - 1:
        sites["wiki"].routes |= {f"/{n}": article("系统维护", "网站正在维护，请稍后再试。") for n in range(6, 20)}
        sites["partner"].routes = {}


def fill_showcase(crawld, new_site):
    sites = {name: new_site() for name in ("handbook", "prices", "tenders", "wiki", "partner", "archive")}
    own = {"prices": {"extract": {"price": ".price"}, "alerts": [{"name": "cheap", "field": "price", "below": 100}]}}
    real_time = time.time
    for night in range(NIGHTS):
        _set_night(sites, night)
        with mock.patch("time.time", lambda days=NIGHTS - 1 - night: real_time() - days * 86400):
            for name, site in list(sites.items())[:-1]:
                crawld.crawl(site.url(), job=name, recrawl=True, **own.get(name, {}))
    busy = sites["archive"]
    busy.otherwise = slowly(0.1, lambda request: page(len(busy.log), -len(busy.log), text=request.target))
    return sites


def screens(user, sites):
    """Opens each in turn while a crawl runs, and yields its name."""
    user.open()
    client = Client(state=user.crawld.state)
    for name in client.status()["jobs"]:
        client.set(name, schedule="0 2 * * *")
    client.add([sites["archive"].url()], job="archive")
    wait_for(lambda: len(sites["archive"].log) > 10)
    prices = {"job": "prices", "url": sites["prices"].url()}
    for name, path, query, button in [
        ("triage", "/", {}, None),
        ("activity", "/ui/activity", {}, None),
        ("purposes", "/ui/new", {}, None),
        ("new", "/ui/new", {"purpose": "watch"}, "Make the job and start it"),
        ("running", "/ui/job", {"job": "archive"}, None),
        ("warning", "/ui/job", {"job": "wiki"}, None),
        ("failing", "/ui/job", {"job": "partner"}, None),
        ("held", "/ui/held", {"job": "wiki"}, None),
        ("changes", "/ui/report", {"job": "tenders", "run": 7}, None),
        ("losses", "/ui/report", {"job": "wiki"}, None),
        ("pages", "/ui/pages", {"job": "tenders", "q": "招标"}, None),
        ("page", "/ui/page", prices, None),
        ("pick", "/ui/pick", prices, None),
        ("links", "/ui/links", {"job": "handbook"}, None),
        ("alerts", "/ui/alerts", {"job": "prices"}, "Rehearse"),
        ("settings", "/ui/settings", {"job": "prices"}, "Preview"),
        ("remove", "/ui/remove", {"job": "prices"}, None),
        ("problem", "/ui/job", {"job": "unknown"}, None),
    ]:
        user.open(path, **query)
        if button:
            user.press(button)
        wait_for(lambda: "Working it out" not in user.text)
        yield name


def _photograph(browser, folder, name):
    browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
    for width, scheme in itertools.product((1200, 390), ("light", "dark")):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        size = {"width": width, "height": 480, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.execute_script("scrollTo(0, 0)")
        shot = browser.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True})
        (folder / f"{name}-{width}-{scheme}.png").write_bytes(base64.b64decode(shot["data"]))


if __name__ == "__main__":
    logs.configure("error", "json")
    addresses = (f"127.0.0.{number}" for number in itertools.count(1))
    with tempfile.TemporaryDirectory() as scratch, chromium(*map(shutil.which, ("chromium", "chromedriver"))) as driver:
        runner = Crawld(Path(scratch))
        try:
            for screen in screens(Dashboard(driver, runner), fill_showcase(runner, lambda: Site(next(addresses)))):
                _photograph(driver, Path(sys.argv[1]), screen)
        finally:
            runner.close()
