"""Whole tasks in headless Chromium: making jobs, steering them, and reading what they have found."""

import signal
import subprocess
import threading
import zipfile
from urllib.parse import quote, unquote

import lxml.html
import openpyxl
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support.engines import free_port
from tests.support.nights import article, fill, word
from tests.support.running import wait_for
from tests.support.screens import idle, patiently, serve, stored, with_token
from tests.support.sites import page, response, slowly

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title='pwned'><script>document.title='pwned'</script>"


def make(user, purpose, **texts):
    user.open()
    user.press("New job")
    user.press(purpose)
    user.type(**texts)
    user.press("Make the job and start it")


def test_start_pause_resume_and_cancel(user, crawld, site):
    site.otherwise = slowly(0.05, lambda request: page(len(site.log), -len(site.log), text=request.target))
    make(user, "Keep a site fresh", urls=site.url(), name="default")
    user.see("Added 1 URL to the job default")
    assert "token" not in user.browser.current_url
    user.press("Pause")
    user.see("Paused default")
    wait_for(lambda: crawld.json("status")[0]["in_flight"] == 0)
    seen = len(site.log)
    user.press("Activity")
    user.type(threads="5" + Keys.ENTER)
    user.see("0 of 5 busy")
    assert len(site.log) == seen
    user.open("/ui/job")
    user.press("Resume")
    user.see("Resumed default")
    wait_for(lambda: len(site.log) > seen)

    user.press("Activity")
    user.see(site.url("/-"))
    user.type(host=site.address + Keys.ENTER)
    user.see(f"Paused {site.address}")
    user.open("/ui/job")
    user.see(f"{site.address} is paused")
    user.press("Cancel…")
    user.find(".ask button").send_keys(Keys.ENTER)
    user.see("Cancelled run 1")


def test_upload_retry_run_and_read_a_diff(user, crawld, site):
    site.routes["/"] = page("/late", "/broken", text="The price is 5")
    (crawld.folder / "list.csv").write_bytes(f"名称,网址\n第一个网站,{site.url()}\n第二个,nonsense\n".encode("gbk"))
    make(user, "Keep a site fresh", file=str(crawld.folder / "list.csv"), name="default")
    user.see("list.csv, line 3")
    idle(crawld)
    site.routes["/late"] = page(title="Better late")
    user.press("Ask again for the 2 URLs without a page")
    user.see("Queued 2 URLs again")
    wait_for(lambda: len(crawld.pages()) == 2)
    site.routes["/"] = page("/late", "/broken", text="The price is 6")
    user.see("Run 2")
    user.press("Run now")
    wait_for(lambda: crawld.get("runs")[-1]["changed"])

    user.press("Changes")
    user.see("default, run 3")
    assert user.texts("del, ins") == ["-The price is 5", "+The price is 6"]
    user.press("Pages")
    user.type(q="better" + Keys.ENTER)
    user.see("1 URL by address or title")
    assert user.texts("#found .url") == [site.url("/late")]
    user.press(site.url("/late"))
    user.press("Find the pages that link here")
    patiently(lambda: site.url() in user.find("#in").text)
    user.press("Links")
    user.see(site.url("/broken"))
    user.see("1 in")


@pytest.mark.each_store
def test_links_of_an_idle_job_are_worked_out_while_another_crawls(crawld, site, new_site):
    busy, link = new_site(), serve(crawld)[1]
    busy.otherwise = slowly(0.02, lambda request: page(len(busy.log), text=request.target))
    site.routes["/"] = page("/broken")
    crawld.run("add", site.url(), "--job=calm")
    crawld.run("add", busy.url(), "--job=busy")
    wait_for(lambda: site.url("/broken") in with_token(link, "/ui/links?job=calm").text)
    assert crawld.get("status")["jobs"]["busy"]["unfinished"]


def test_markup_in_a_title_a_url_or_a_text_stays_text(user, crawld, site):
    url = site.url("/'onmouseover='alert(1)'?x=&lt;b&gt;")
    escaped = MARKUP.replace("<", "&lt;")
    site.otherwise = lambda r: (
        response(status=404) if "robots" in r.target else page(title=escaped, text=f"{escaped}{len(site.log)}")
    )
    crawld.crawl(url)
    crawld.recrawl()
    crawld.run("report", "-o", "report.html")

    def check():
        user.see(MARKUP)
        user.see(url)
        assert not user.texts("main img, main script, main b, [onmouseover], [onerror]")
        assert user.browser.title != "pwned"

    for path, query in [("report", {}), ("pages", {}), ("page", {"url": url}), ("pages", {"q": MARKUP})]:
        user.open(f"/ui/{path}", **query)
        check()
    user.browser.get((crawld.folder / "report.html").as_uri())
    check()
    assert not user.texts("script, link, img")  # the file needs nothing else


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


def test_a_nightly_job_is_made_from_nothing_and_later_edited_renamed_and_deleted(user, crawld, site, mailbox):
    fill(site, 5, design="{}<b class=price>7 euros</b>")
    make(user, "Keep a site fresh", urls=site.url(), name="my shop", recipient=mailbox.url)
    assert "cannot name a job" in user.error_at("name")
    user.type(name="shop")
    user.press("Make the job and start it")
    user.see("Next run")
    assert idle(crawld, "shop")["pages"] == 5 and wait_for(lambda: mailbox.mails)
    assert stored(crawld, "shop").overrides["schedule"] == "0 2 * * *"

    user.press("Settings")
    user.type(watch="p\n.nothing", extract="price = .price", window="22:00-06:00", delay="1 to 2")
    user.press("Preview")
    user.see(".nothing matches nothing")
    user.see("7 euros")
    user.press("Save")
    user.see("Saved delay, extract, watch, window.")
    user.type(name="tools")
    user.press("Rename")
    user.see("Renamed shop to tools")
    assert {row["price"] for row in crawld.rows("price")} == {"7 euros"}
    user.press("Delete the job…")
    user.press("Delete 5 pages and the job")
    user.see("Deleted tools, with 5 pages")
    user.see("There is no job yet")


def test_a_list_is_fetched_alone_and_an_archive_is_a_job_of_its_own(user, crawld, site, new_site):
    fill(site, 20)
    fill(other := new_site(), 3)
    (crawld.folder / "list.txt").write_text(site.url("/2"))
    user.open()
    user.press("Pause everything")
    user.see("Paused everything")
    make(user, "Fetch a list", urls=f"{site.url()}\n{site.url('/1')}", file=str(crawld.folder / "list.txt"))
    user.see("Added 3 URLs to the job 127.0.0.1. Their links are not followed. Nothing is fetched while everything is")
    user.open()
    user.press("Resume everything")
    assert idle(crawld, "127.0.0.1")["pages"] == 3
    make(user, "Make an archive", urls=other.url())
    assert idle(crawld, "127.0.0.2")["pages"] == 3
    user.see("Added 1 URL")
    with zipfile.ZipFile(user.download("An archive to replay")) as archive:
        assert other.url("/2").encode() in archive.read("pages/pages.jsonl")

    user.open("/ui/job", job="127.0.0.1")
    ActionChains(user.browser).double_click(user.find("button[value=run]")).perform()
    idle(crawld, "127.0.0.1", 2)
    with_token(user.link, "/ui/steer", {"action": "run", "job": "127.0.0.1", "last_run": 1})
    assert [run["run"] for run in crawld.get("runs", job="127.0.0.1")] == [1, 2]


def test_a_hint_is_applied_and_a_marked_diff_is_read(user, crawld, site):
    for night in range(4):
        design = f"{{}}<p>Viewed {night} times"
        fill(site, 12, design=design)
        site.routes["/11"] = article("会议", f"会议定于星期{'三三三五'[night]}在北京举行", design=design)
        crawld.crawl(site.url(), recrawl=True)
    user.open("/ui/report")
    user.see("A part that changes on nearly every visit, on 12 pages")
    assert user.texts("[data-kind=changed] mark") == ["三", "五"]
    user.press("Overview")
    user.press("Apply this setting")
    user.see("Set ignore_text for default")
    site.routes = {path: reply.replace(b"Viewed 3", b"Viewed 9") for path, reply in site.routes.items()}
    user.press("Run now")
    assert idle(crawld, run=5)["last_finished"]["changed"] == 0


def test_a_price_is_picked_charted_and_watched_by_a_rehearsed_rule(user, crawld, site, mailbox):
    lures = f"<script>fetch('/script')</script><img src={site.url('/image')}><style>p{{background:url(/style)}}</style>"

    def offer(price):
        site.routes["/"] = response(f"<title>Saw</title><p>A saw for <b class=price>{price} €</b></p>{lures}")

    for price in (120, 90, 130):
        offer(price)
        crawld.crawl(site.url(), recrawl=True)
    asked = len(site.log)
    user.open("/ui/page", url=site.url())
    user.press("Pick a part")
    user.browser.switch_to.frame(user.find("#copy"))
    user.find(".price").click()
    user.browser.switch_to.default_content()
    user.see("It says: 130 €")
    assert user.value("selector") == "b.price" and len(site.log) == asked
    user.choose(use="As a field, such as a price")
    user.type(field="price")
    user.press("Save")
    user.see("Added the field")
    user.type(selector="title", field="name")
    user.choose(use="As a field, such as a price")
    user.press("Save")
    user.see("Added the field, from title")
    assert stored(crawld).settings["extract"] == {"price": "b.price", "name": "title"}

    user.open("/ui/page", url=site.url())
    user.see("130 at the highest, 90 at the lowest")
    assert [row["price"] for row in user.table("Download its values")] == ["120 €", "90 €", "130 €"]

    user.press("Alerts")
    user.choose(subject="The field price", condition="falls below")
    user.type(value="100", name="cheap", notify=mailbox.url)
    assert "Save this rule" not in user.text
    user.press("Rehearse it on the stored history")
    user.see("cheap would have fired 1 time")
    assert "alerts" not in stored(crawld).settings
    user.press("Save this rule")
    user.see("When price falls below 100.")
    offer(80)
    crawld.run("run", "default")
    assert "cheap" in wait_for(lambda: mailbox.mails)[0]["Subject"]
    user.open("/ui/alerts")
    assert [row["rule"] for row in user.table("Download all")] == ["cheap"]
    user.press("Remove", "//*[@id='rules']")
    user.see("Removed it")
    assert not stored(crawld).settings["alerts"]


def test_a_poll_is_added_tried_and_removed(user, crawld, site):
    fill(site, 3)
    crawld.crawl(site.url())
    user.open("/ui/alerts")
    user.type(poll=site.url("/feed"))
    user.press("Add the poll")
    user.press("Poll now")
    user.see("The poll failed: HTTP 404")
    feed = f"<rss version='2.0'><channel><item><link>{site.url('/news')}</link></item></channel></rss>"
    site.routes |= {"/feed": response(feed, kind="application/rss+xml"), "/news": article("News", "Just in.")}
    user.press("Poll now")
    user.see("it can be read")
    wait_for(lambda: site.url("/news") in crawld.pages())
    user.press("Remove", "//*[@id='polls']")
    user.see("None, so news waits for the next run")


def test_a_sync_that_is_down_says_how_far_behind_it_is(user, crawld, site):
    fill(site, 7)
    sync = f'sync = [{{ to = "meilisearch", url = "http://127.0.0.1:{free_port()}", index = "pages" }}]'
    (crawld.folder / "crawld.toml").write_text(f'[jobs.docs]\nseeds = ["{site.url()}"]\n{sync}')
    user.open("/ui/job")
    user.see("pages in Meilisearch: 7 pages behind")
    user.open()
    user.see("1 of 1 job needs attention")


def test_the_download_has_exactly_the_listed_rows_and_libreoffice_reads_them(user, crawld, site, need):
    titles = {f"/新闻/{word(n)}": f'=1+{n}, "École" 公司' for n in range(60)} | {"/other": "École", "/新闻/x": "No"}
    site.routes = {quote(path): article(title, word(len(path)) + path) for path, title in titles.items()}
    crawld.crawl(*map(site.url, site.routes), retries=0)
    site.routes[quote(f"/新闻/{word(7)}")] = response(status=500)
    crawld.recrawl()
    user.open("/ui/job")
    user.find("[aria-label='61 fetched']").click()
    user.type(q="ecole 新闻" + Keys.ENTER)
    user.see("59 URLs by address or title")
    listed = user.texts("#found .url")
    user.press("Next page")
    user.see("That is all")
    listed += user.texts("#found .url")
    user.download("Download CSV")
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


def test_a_page_that_is_no_longer_live_says_so_in_view(user):
    user.open("/ui/new", purpose="site")
    user.browser.execute_script("scrollTo(0, 1e6)")
    user.process.send_signal(signal.SIGSTOP)
    user.see("crawld is there, but does not answer")
    assert 0 <= user.browser.execute_script("return offline.getBoundingClientRect().top") < 100
    user.process.send_signal(signal.SIGCONT)
    patiently(lambda: not user.find("#offline").is_displayed())
    user.browser.delete_all_cookies()
    user.see("token has changed")
    user.process.kill()
    user.see("crawld has stopped")


def test_a_foreground_crawl_takes_no_other_job_and_keeps_its_report_in_reach(user, crawld, site):
    is_watched = threading.Event()
    site.routes["/"] = lambda _: is_watched.wait(100) and page(title="At last")
    process = crawld.start("crawl", site.url(), "--dashboard=127.0.0.1:0", "--set=read_timeout=100")
    wait_for(lambda: site.targets)
    link = crawld.run("dashboard").stdout.strip()
    added = with_token(link, "/ui/new", {"name": "other", "urls": site.url("/b"), "purpose": "site"})
    assert "runs only default" in with_token(link, added.headers["Location"]).text
    user.browser.get(link)
    user.see("running")
    is_watched.set()
    user.see("The crawl has ended")
    user.press("default")
    user.press("Changes")
    user.see("At last")
    user.browser.get("about:blank")
    assert process.wait() == 0


@pytest.mark.each_store
def test_long_lists_say_that_they_are_cut_and_lead_on(crawld, site):
    def follow(target, label):
        page = lxml.html.fromstring(with_token(link, target).text)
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
    link, target, told = serve(crawld)[1], "/ui/report?run=2", []
    while target:
        page, target = follow(target, "More changed pages")
        told += page.xpath("//*[@data-kind='changed']//a[@class='url']/@href")
    assert len(told) == len(set(told)) == 131
    page, more = follow(next(target for target in told if "long" in target), "Show more")
    assert (
        "What changed from run 1 to run 2" in page.text_content()
        and len(follow(more.partition("#")[0], "-")[0].cssselect("ins")) == 300
    )
    assert len(follow(follow("/ui/activity", "Show more")[1], "-")[0].xpath("//button[.='Resume']")) == 13
    wait_for(lambda: "Not checked: 1 link" in follow("/ui/links", "-")[0].text_content())
