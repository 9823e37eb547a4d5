"""The dashboard in headless Chromium, and its guard through plain HTTP."""

import http.client
import json
from urllib.parse import urlencode, urlsplit

import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from crawld.dashboard.guard import is_our_host
from tests.support.browser import chromium
from tests.support.running import wait_for
from tests.support.sites import answer, page, slowly

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title='pwned'><script>document.title='pwned'</script>"


@pytest.fixture(scope="module")
def browser(need):
    with chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver")) as driver:
        yield driver


@pytest.fixture
def link(crawld):
    crawld.start("serve", "--dashboard", "127.0.0.1:0", "--set=delay=0", "--set=log_level=debug")
    wait_for(lambda: "serving" in crawld.log)
    return crawld.run("dashboard").stdout.strip()


def patiently(action):
    """The page's parts are replaced every second, so an element may vanish under a step."""

    def attempt():
        try:
            return action()
        except WebDriverException:
            return False

    return wait_for(attempt)


def see(browser, text):
    patiently(lambda: text in browser.find_element(By.TAG_NAME, "main").text)


def press(browser, label):
    """By keyboard."""
    path = f"//button[.='{label}'] | //a[.='{label}']"
    patiently(lambda: browser.find_element(By.XPATH, path).send_keys(Keys.ENTER) or True)


def call(link, method, target, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(link).netloc)
    connection.request(method, target, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_paste_start_pause_and_resume(browser, crawld, link, site):
    site.otherwise = slowly(0.05, lambda request: page(len(site.log), -len(site.log), text=request.target))
    browser.get(link)
    assert "token" not in browser.current_url
    typed = f"\n{site.url()}\nnot a url\nfile:///etc/passwd"
    browser.find_element(By.ID, "urls").send_keys(typed, Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)
    see(browser, "Added 1 URL to default")
    see(browser, "Line 3: not an http or https URL")
    see(browser, "Line 4: not an http or https URL")
    assert browser.find_element(By.ID, "urls").get_attribute("value") == typed
    see(browser, site.url("/-"))

    press(browser, "Pause")
    see(browser, "Paused default")
    wait_for(lambda: crawld.json("status")[0]["in_flight"] == 0)
    seen = len(site.log)
    field = browser.find_element(By.ID, "threads")
    field.clear()
    field.send_keys("5", Keys.ENTER)
    see(browser, "0 of 5 busy")
    assert len(site.log) == seen
    press(browser, "Resume")
    see(browser, "Resumed default")
    wait_for(lambda: len(site.log) > seen)

    browser.find_element(By.ID, "host").send_keys(site.address, Keys.ENTER)
    see(browser, f"Waiting: {site.address} is paused")
    press(browser, "Cancel")
    browser.switch_to.alert.accept()
    see(browser, "Cancelled run 1")


def test_upload_retry_run_and_read_a_diff(browser, crawld, link, site):
    site.routes["/"] = page("/late", "/broken", text="The price is 5")
    (crawld.folder / "list.csv").write_bytes(f"名称,网址\n第一个网站,{site.url()}\n第二个,nonsense\n".encode("gbk"))
    browser.get(link)
    browser.find_element(By.ID, "file").send_keys(str(crawld.folder / "list.csv"))
    press(browser, "Add and start")
    see(browser, "list.csv, line 3")
    see(browser, "Run now")
    site.routes["/late"] = page(title="Better late")
    press(browser, "Retry failures")
    see(browser, "Queued 2 URLs again")
    wait_for(lambda: len(crawld.pages()) == 2)
    site.routes["/"] = page("/late", "/broken", text="The price is 6")
    press(browser, "Run now")
    wait_for(lambda: crawld.get("runs")[-1]["changed"])

    press(browser, "Report")
    see(browser, "default, run 3")
    assert browser.find_element(By.TAG_NAME, "del").text == "-The price is 5"
    assert browser.find_element(By.TAG_NAME, "ins").text == "+The price is 6"
    press(browser, "Pages")
    patiently(lambda: browser.find_element(By.NAME, "q")).send_keys("better", Keys.ENTER)
    wait_for(lambda: "q=better" in browser.current_url)
    assert [item.text for item in browser.find_elements(By.CSS_SELECTOR, "#found .url")] == [site.url("/late")]
    press(browser, site.url("/late"))
    press(browser, "Find the pages that link here")
    patiently(lambda: site.url() in browser.find_element(By.ID, "in").text)
    press(browser, "Links")
    see(browser, site.url("/broken"))
    see(browser, "1 in")


@pytest.mark.each_store
def test_links_of_an_idle_job_are_worked_out_while_another_crawls(crawld, link, site, new_site):
    busy = new_site()
    busy.otherwise = slowly(0.02, lambda request: page(len(busy.log), text=request.target))
    site.routes["/"] = page("/broken")
    crawld.run("add", site.url(), "--job=calm")
    crawld.run("add", busy.url(), "--job=busy")
    bearer = f"Bearer {link.partition('token=')[2]}"
    wait_for(lambda: site.url("/broken") in call(link, "GET", "/ui/links?job=calm", Authorization=bearer).text)
    assert crawld.get("status")["jobs"]["busy"]["unfinished"]


def test_markup_in_a_title_a_url_or_a_text_stays_text(browser, crawld, link, site):
    url = site.url("/'onmouseover='alert(1)'?x=&lt;b&gt;")
    escaped = MARKUP.replace("<", "&lt;")
    site.otherwise = lambda r: (
        answer(status=404) if "robots" in r.target else page(title=escaped, text=f"{escaped}{len(site.log)}")
    )
    crawld.run("add", url)
    wait_for(crawld.pages)
    crawld.run("run", "default")
    wait_for(lambda: crawld.get("runs")[-1]["changed"])
    crawld.run("report", "-o", "report.html")

    browser.get(link)
    origin = link.partition("/?")[0]
    addresses = [f"{origin}/ui/{path}" for path in ("report", "pages", f"page?{urlencode({'url': url})}")]
    for address in [
        *addresses,
        f"{origin}/ui/pages?{urlencode({'q': MARKUP})}",
        (crawld.folder / "report.html").as_uri(),
    ]:
        browser.get(address)
        see(browser, MARKUP)
        see(browser, url)
        assert not browser.find_elements(By.CSS_SELECTOR, "main img, main script, main b, [onmouseover], [onerror]")
        assert browser.title != "pwned"
    assert not browser.find_elements(By.CSS_SELECTOR, "script, link, img")  # the file needs nothing else


def test_a_mirrored_gbk_page_opens_rightly_from_disk(browser, crawld, site):
    declared = '<meta http-equiv="Content-Type" content="text/html; charset=gb2312"><main>中文页面</main>'
    site.routes = {
        "/": answer(declared.encode("gbk")),
        "/b": answer("<main>中文页面".encode("gbk"), kind="text/html;charset=gbk"),
    }
    crawld.crawl(site.url(), site.url("/b"), output=str(crawld.folder / "out"))
    files = list(crawld.folder.glob("out/*/*.html"))
    for file in files:
        browser.get(file.as_uri())
        assert browser.find_element(By.TAG_NAME, "main").text == "中文页面"
    assert len(files) == 2


def test_the_guard(crawld, link):
    token, own = link.partition("token=")[2], link.partition("/?")[0]
    bearer = {"Authorization": f"Bearer {token}"}
    assert call(link, "GET", "/healthz").status == 200
    for target in (
        "/",
        "/status",
        "/metrics",
        "/export",
        "/ui/pages",
        "/ui/static/style.css",
        "/nope",
        "/?token=wrong",
    ):
        assert call(link, "GET", target).status == 401
    assert call(link, "POST", "/stop").status == 401

    cookie = call(link, "GET", f"/?token={token}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    cookie = {"Cookie": cookie.partition(";")[0]}
    assert "default-src 'none'" in call(link, "GET", "/", **cookie).headers["Content-Security-Policy"]
    for foreign in (
        {"Host": "evil.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert call(link, "POST", "/pause", **bearer, **foreign).status == 403
        assert call(link, "GET", "/status", **cookie, **foreign).status == 403
    assert call(link, "POST", "/pause", **cookie).status == 403
    assert not json.loads(call(link, "GET", "/status", **bearer).text)["paused"]
    assert call(link, "POST", "/pause", **cookie, Origin=own).status == 200

    added = json.loads(call(link, "POST", "/add", '{"urls": ["file:///etc/passwd", "/etc/passwd"]}', **bearer).text)
    assert (added["added"], len(added["bad"])) == (0, 2)
    assert call(link, "POST", "/add", '{"urls": [], "seed_file": "/etc/passwd"}', **bearer).status == 400
    assert token not in crawld.log + call(link, "GET", "/status", **bearer).text


@pytest.mark.each_store
def test_the_export_downloads(crawld, link, site):
    site.routes["/"] = page(title="=1+1")
    crawld.run("add", site.url())
    wait_for(crawld.pages)
    response = call(
        link, "GET", "/export?format=csv&fields=title", Authorization=f"Bearer {link.partition('token=')[2]}"
    )
    assert (response.text, response.headers["Crawld-Seq"]) == ("\ufefftitle\r\n'=1+1\r\n", "1")
    assert response.headers["Content-Disposition"].startswith("attachment")


@pytest.mark.parametrize(
    ("header", "bound", "is_ours"),
    [
        ("localhost:9000", "127.0.0.1", True),
        ("[::1]:8421", "::1", True),
        ("127.0.0.2", "127.0.0.1", False),
        ("127.0.0.2:8421", "0.0.0.0", True),
        ("rebound.test", "0.0.0.0", False),
        ("[", "0.0.0.0", False),
    ],
)
def test_which_hosts_are_ours(header, bound, is_ours):
    assert is_our_host(header, bound, bound) == is_ours


def test_it_is_off_by_default(crawld):
    crawld.start("serve", "--state=crawld-state")
    wait_for(lambda: "serving" in crawld.log)
    assert "serves no dashboard" in crawld.run("dashboard", status=1).stderr
