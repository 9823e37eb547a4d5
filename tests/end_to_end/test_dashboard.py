"""The dashboard in headless Chromium, and its guard through plain HTTP."""

import http.client
import json
import os
import signal
import subprocess
import sys
import threading
from urllib.parse import quote, unquote, urlencode, urlsplit

import lxml.html
import openpyxl
import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from crawld.dashboard.guard import is_our_host
from tests.support.browser import chromium
from tests.support.nights import article, fill, word
from tests.support.running import wait_for
from tests.support.sites import page, response, slowly

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title='pwned'><script>document.title='pwned'</script>"


@pytest.fixture(scope="module")
def browser(need):
    with chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver")) as driver:
        yield driver


@pytest.fixture
def link(crawld):
    return serve(crawld)


def serve(crawld):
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
    browser.find_element(By.ID, "urls").send_keys(typed, *[Keys.TAB] * 4, "default", Keys.ENTER)
    see(browser, "Added 1 URL to the job default")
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
    browser.find_element(By.ID, "job").send_keys("default")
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
        response(status=404) if "robots" in r.target else page(title=escaped, text=f"{escaped}{len(site.log)}")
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
        "/": response(declared.encode("gbk")),
        "/b": response("<main>中文页面".encode("gbk"), kind="text/html;charset=gbk"),
    }
    crawld.crawl(site.url(), site.url("/b"), output=str(crawld.folder / "out"))
    files = list(crawld.folder.glob("out/*/*.html"))
    for file in files:
        browser.get(file.as_uri())
        assert browser.find_element(By.TAG_NAME, "main").text == "中文页面"
    assert len(files) == 2


def type_in(browser, **texts):
    for name, text in texts.items():
        patiently(lambda name=name: browser.find_element(By.ID, name)).clear()
        browser.find_element(By.ID, name).send_keys(text)


def idle(crawld, job, run=1):
    def has_ended():
        found = crawld.get("status")["jobs"].get(job)
        return found and (found["verdict_run"] or 0) >= run and not found["unfinished"] and found

    return wait_for(has_ended)


def test_a_nightly_job_is_made_from_nothing_and_later_edited_renamed_and_deleted(browser, crawld, link, site, mailbox):
    fill(site, 5, design="{}<b class=price>7 euros</b>")
    browser.get(link)
    press(browser, "New job")
    type_in(browser, urls=site.url(), job="my shop", schedule="0 2 * * *", exclude="/4$", notify=mailbox.url)
    press(browser, "Make the job and start it")
    see(browser, "cannot name a job")
    type_in(browser, job="shop")
    press(browser, "Make the job and start it")
    see(browser, "next run in")
    assert idle(crawld, "shop")["pages"] == 4 and wait_for(lambda: mailbox.mails)

    press(browser, "Settings")
    type_in(browser, watch="p\n.nothing", extract="price = .price", window="22:00-06:00", delay="1 to 2")
    assert "example.test" not in browser.page_source
    press(browser, "Preview")
    see(browser, ".nothing matches nothing")
    see(browser, "7 euros")
    press(browser, "Save")
    see(browser, "Saved delay, extract, watch, window.")
    press(browser, "Send a test alert")
    see(browser, "Delivered 1 test message")
    type_in(browser, **{"deed-name": "tools"})
    press(browser, "Rename")
    see(browser, "Renamed shop to tools")
    assert {row["price"] for row in crawld.rows("price")} == {"7 euros"}
    press(browser, "Settings")
    press(browser, "Delete the job")
    patiently(lambda: browser.switch_to.alert).accept()
    see(browser, "Deleted tools, with 4 pages")
    see(browser, "There is no job yet")


def test_a_list_is_fetched_alone_and_a_second_site_is_a_job_of_its_own(browser, crawld, link, site, new_site):
    fill(site, 20)
    fill(other := new_site(), 3)
    (crawld.folder / "list.txt").write_text(site.url("/2"))
    browser.get(link)
    type_in(browser, urls=f"{site.url()}\n{site.url('/1')}")
    browser.find_element(By.ID, "file").send_keys(str(crawld.folder / "list.txt"))
    browser.find_element(By.CSS_SELECTOR, "[value=list]").click()
    press(browser, "Pause everything")
    see(browser, "Paused everything")
    press(browser, "Add and start")
    see(
        browser,
        "Added 3 URLs to the job 127.0.0.1. Their links are not followed. "
        "Nothing is fetched while everything is paused.",
    )
    press(browser, "Resume everything")
    assert idle(crawld, "127.0.0.1")["pages"] == 3
    type_in(browser, urls=other.url())
    press(browser, "Add and start")
    assert idle(crawld, "127.0.0.2")["pages"] == 3
    browser.refresh()
    ActionChains(browser).double_click(
        patiently(lambda: browser.find_element(By.XPATH, "//button[.='Run now']"))
    ).perform()
    idle(crawld, "127.0.0.1", 2)
    bearer = {
        "Authorization": f"Bearer {link.partition('token=')[2]}",
        "Content_Type": "application/x-www-form-urlencoded",
    }
    call(link, "POST", "/ui/steer", "action=run&job=127.0.0.1&last_run=1", **bearer)
    assert [run["run"] for run in crawld.get("runs", job="127.0.0.1")] == [1, 2]


def test_a_hint_is_applied_a_marked_diff_is_read_and_a_loss_is_accepted(browser, crawld, site):
    for night in range(4):
        fill(site, 12, design=f"{{}}<p>Viewed {night} times")
        site.routes["/11"] = article(
            "会议", f"会议定于星期{'三三三五'[night]}在北京举行", design=f"{{}}<p>Viewed {night} times"
        )
        crawld.crawl(site.url(), recrawl=True)
    browser.get(serve(crawld))
    press(browser, "Report")
    see(browser, "A part that changes on nearly every visit, on 12 pages")
    assert [mark.text for mark in browser.find_elements(By.CSS_SELECTOR, "[data-kind=changed] mark")] == ["三", "五"]
    press(browser, "Overview")
    press(browser, "Apply this")
    see(browser, "Set ignore_text for default")
    fill(site, 11, design="{}<p>Viewed 9 times")
    site.routes |= {f"/{number}": response(status=404) for number in range(3, 12)}
    press(browser, "Run now")
    press(browser, "See the pages")
    see(browser, "9 URLs")
    see(browser, "会议")
    press(browser, "Overview")
    press(browser, "Accept the loss")
    patiently(lambda: browser.switch_to.alert).accept()
    see(browser, "Accepted what was held back for 9 pages")
    assert len(crawld.pages()) == 3


def test_the_download_has_exactly_the_listed_rows_and_libreoffice_reads_them(browser, crawld, site, need):
    titles = {f"/新闻/{word(n)}": f'=1+{n}, "École" 公司' for n in range(60)} | {"/other": "École", "/新闻/x": "No"}
    site.routes = {quote(path): article(title, word(len(path)) + path) for path, title in titles.items()}
    crawld.crawl(*map(site.url, site.routes), retries=0)
    site.routes[quote(f"/新闻/{word(7)}")] = response(status=500)
    crawld.recrawl()
    browser.get(serve(crawld))
    patiently(lambda: browser.find_element(By.CSS_SELECTOR, "[aria-label='61 ok']").click() or True)
    patiently(lambda: browser.find_element(By.NAME, "q")).send_keys("ecole 新闻", Keys.ENTER)
    see(browser, "59 URLs by address or title")
    listed = [item.text for item in browser.find_elements(By.CSS_SELECTOR, "#found .url")]
    press(browser, "Next page")
    see(browser, "That is all")
    listed += [item.text for item in browser.find_elements(By.CSS_SELECTOR, "#found .url")]
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(crawld.folder)})
    press(browser, "Download CSV")
    wait_for((crawld.folder / "pages.csv").exists)
    office = [
        need("soffice", "libreoffice-calc"),
        f"-env:UserInstallation={(crawld.folder / 'office').as_uri()}",
        "--headless",
    ]
    subprocess.run(
        [*office, "--infilter=CSV:44,34,76", "--convert-to", "xlsx", "pages.csv"], cwd=crawld.folder, check=True
    )
    header, *rows = openpyxl.load_workbook(crawld.folder / "pages.xlsx").active.values
    assert header[:2] == ("url", "outcome") and len(listed) == 59 and [unquote(row[0]) for row in rows] == listed
    assert [row[5] for row in rows] == ["'" + titles[url.removeprefix(site.origin)] for url in listed]


def test_a_page_that_is_no_longer_live_says_so_in_view(browser, crawld, site):
    process = crawld.start("serve", "--dashboard", "127.0.0.1:0")
    wait_for(lambda: "serving" in crawld.log)
    browser.get(crawld.run("dashboard").stdout.strip())
    browser.execute_script("scrollTo(0, 1e6)")
    process.send_signal(signal.SIGSTOP)
    see(browser, "crawld is there, but does not answer")
    assert 0 <= browser.execute_script("return offline.getBoundingClientRect().top") < 100
    process.send_signal(signal.SIGCONT)
    patiently(lambda: not browser.find_element(By.ID, "offline").is_displayed())
    browser.delete_all_cookies()
    see(browser, "token has changed")
    process.kill()
    see(browser, "crawld has stopped")


def test_a_foreground_crawl_takes_no_other_job_and_keeps_its_report_in_reach(browser, crawld, site):
    is_watched = threading.Event()
    site.routes["/"] = lambda _: is_watched.wait(100) and page(title="At last")
    process = crawld.start("crawl", site.url(), "--dashboard=127.0.0.1:0", "--set=read_timeout=100")
    wait_for(lambda: site.targets)
    link = crawld.run("dashboard").stdout.strip()
    bearer = {
        "Authorization": f"Bearer {link.partition('token=')[2]}",
        "Content_Type": "application/x-www-form-urlencoded",
    }
    added = call(link, "POST", "/ui/add", urlencode({"job": "other", "urls": site.url("/b")}), **bearer)
    assert "runs only default" in call(link, "GET", added.headers["Location"], **bearer).text
    browser.get(link)
    see(browser, "running")
    is_watched.set()
    see(browser, "The crawl has ended")
    press(browser, "Report")
    see(browser, "At last")
    browser.get("about:blank")
    assert process.wait() == 0


@pytest.mark.each_store
def test_long_lists_say_that_they_are_cut_and_lead_on(crawld, site):
    def follow(target, label):
        page = lxml.html.fromstring(
            call(link, "GET", target, Authorization=f"Bearer {link.partition('token=')[2]}").text
        )
        return page, next(iter(page.xpath("//a[starts-with(., $label)]/@href", label=label)), None)

    for night in (0, 1, 2):
        site.routes = {
            f"/{n}": article(word(n), f"It costs {1000 * night + n} euros.", ["http://127.0.0.9:9/"])
            for n in range(130)
        }
        site.routes["/long"] = response("".join(f"<p>Entry {word(n)} is at {night}</p>" for n in range(300)))
        crawld.crawl(*map(site.url, site.routes), recrawl=True)
    for number in range(13):
        crawld.post("pause", host=f"127.0.1.{number}")
    link, target, told = serve(crawld), "/ui/report?run=2", []
    while target:
        page, target = follow(target, "More changed pages")
        told += page.xpath("//*[@data-kind='changed']//a[@class='url']/@href")
    assert len(told) == len(set(told)) == 131
    page, more = follow(next(target for target in told if "long" in target), "Show more")
    assert (
        "What run 2 changed" in page.text_content()
        and len(follow(more.partition("#")[0], "-")[0].cssselect("ins")) == 300
    )
    assert len(follow(follow("/", "Show all")[1], "-")[0].xpath("//button[.='Resume']")) == 13
    wait_for(lambda: "Not checked: 1 link" in follow("/ui/links", "-")[0].text_content())


def test_a_configs_job_shows_its_settings_without_secrets_and_where_to_edit_them(crawld, site):
    (crawld.folder / "crawld.toml").write_text(f'[jobs.docs]\nseeds = ["{site.url()}"]\nauth = {{ token = "sesame" }}')
    link = serve(crawld)
    bearer = {"Authorization": f"Bearer {link.partition('token=')[2]}"}
    said = call(link, "GET", "/ui/job?job=docs", **bearer).text
    assert str(crawld.folder / "crawld.toml") in said and site.url() in said and "sesame" not in said
    crawld.run("add", site.url(), "--job=own")
    for settings in (
        {"on_finish": ["id"]},
        {"processor": "os:system"},
        {"notify": {"env": "HOME"}},
        {"login.url": "x"},
    ):
        assert call(link, "POST", "/set", json.dumps({"job": "own", "settings": settings}), **bearer).status == 409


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


AS_NOBODY = """
import os, sys, http.client, encodings.idna
os.setuid(65534)
connection = http.client.HTTPConnection(sys.argv[1])
connection.request("GET", "/status", headers={"Cookie": sys.argv[2]})
print(connection.getresponse().status)
"""


def test_the_cookie_is_of_no_use_to_another_server_that_gets_it(link):
    address, token = urlsplit(link).netloc, link.partition("token=")[2]
    cookie = call(link, "GET", f"/?token={token}").headers["Set-Cookie"].partition(";")[0]
    name, _, session = cookie.partition("=")
    assert token not in session and call(link, "GET", "/status", Cookie=cookie).status == 200
    assert call(link, "GET", "/status", Authorization=f"Bearer {session}").status == 401
    assert call(link, "GET", f"/?token={session}").status == 401
    for other in (f"{name}={token}", f"{name}=9{session}"):
        assert call(link, "GET", "/status", Cookie=other).status == 401
    assert call(link, "GET", "/status", Cookie=cookie, Host=address.replace("127.0.0.1", "localhost")).status == 401
    if os.geteuid() == 0:
        assert subprocess.check_output([sys.executable, "-c", AS_NOBODY, address, cookie]) == b"401\n"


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
