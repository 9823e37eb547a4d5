"""`crawld browse`, as a program sees it, and as a browser does."""

import re
from email.utils import formatdate, parsedate_to_datetime
from urllib.parse import quote

import lxml.html
import pytest
import requests
from selenium.webdriver.common.by import By

from tests.support import offline
from tests.support.browser import chromium
from tests.support.browsing import browsing
from tests.support.sites import page, redirect, response

CHINESE = "/" + quote("新闻") + "/a%2Fb//c?q=1%262"


@pytest.fixture
def web():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def links(reply):
    return [link for _, _, link, _ in lxml.html.fromstring(reply.content).iterlinks() if not link.startswith("data:")]


@pytest.fixture
def two_nights(crawld, site, calendar):
    for calendar.days, colour in enumerate(("red", "blue"), -2):
        markup = f"<link rel=stylesheet href=a.css><img src=blank.gif data-src=a.gif>All is {colour}"
        site.routes = {
            "/": page("/old", "http://other.invalid/", text=markup),
            "/old": redirect(CHINESE),
            CHINESE: response("<meta charset=gbk><p>新闻".encode("gbk")),
            "/a.css": response("p { background: url(/a.gif) }", kind="text/css"),
            "/a.gif": response(offline.IMAGE + colour.encode(), kind="image/gif"),
        }
        crawld.crawl(site.url(), recrawl=True, assets=True)
    calendar.days = 0


@pytest.mark.each_store
def test_a_night_is_served_with_its_own_files_and_links(crawld, site, two_nights, web):
    with browsing(crawld, "--at=36h") as link:
        home = web.get(links(web.get(link))[0])
        sheet, image, old, abroad, _, later = links(home)
        assert "All is red" in home.text and "version 1 of 2" in home.text
        assert web.get(image).content.endswith(b"red") and image in web.get(sheet).text
        assert "新闻" in web.get(old).text and web.get(abroad).status_code == 404
        home = web.get(later)
        assert "All is blue" in home.text and web.get(links(home)[1]).content.endswith(b"blue")


def test_memento(crawld, site, two_nights, web):
    with browsing(crawld) as link:
        home = web.get(links(web.get(link))[0])
        assert "All is blue" in home.text and home.links["original"]["url"] == site.url()
        timemap = web.get(home.links["timemap"]["url"])
        mementos = re.findall(r'<(.*)>; rel="\w+ memento"; datetime="(.*)"', timemap.text)
        assert timemap.headers["Content-Type"].startswith("application/link-format") and len(mementos) == 2
        for (address, when), colour in zip(mementos, ("red", "blue"), strict=True):
            noon = formatdate(parsedate_to_datetime(when).timestamp() + 40_000, usegmt=True)
            asked = [web.get(home.links["timegate"]["url"], headers={"Accept-Datetime": each}) for each in (when, noon)]
            assert asked[0].history[0].headers["Vary"] == "accept-datetime"
            for reply in (web.get(address), *asked):
                assert reply.headers["Memento-Datetime"] == when and colour in reply.text
        assert "All is blue" in web.get(re.sub(r"/\d{17}/", "/9999/", home.url)).text
        assert web.get(home.links["timegate"]["url"], headers={"Accept-Datetime": "soon"}).status_code == 400


def test_it_needs_the_token_and_one_jobs_address_opens_no_other(crawld, new_site, web):
    public, private = new_site(), new_site()
    for name, site in (("public", public), ("private", private)):
        site.routes["/"] = page(text=f"<script>alert(1)</script>The {name} page")
        crawld.crawl(site.url(), job=name)
    with browsing(crawld) as link:
        origin, token = link.split("/?token=")
        [home, _] = (links(web.get(index))[0] for index in links(web.get(link)))
        reply = web.get(home)
        assert "public page" in reply.text and token not in reply.text
        assert web.get(home.replace(public.url(), private.url())).status_code == 404
        assert {web.get(origin + path).status_code for path in ("/", "/?token=no", f"/0/2030/{public.url()}")} == {401}
        assert web.get(home, headers={"Host": "rebound.invalid"}).status_code == 403
        assert web.post(home).status_code == 405


@pytest.mark.slow
def test_a_stored_page_reaches_nothing_else(crawld, site, new_site, has_chromium, need):
    outside = new_site("127.0.0.1")
    away = outside.url("/away")
    site.routes = {
        "/": response(
            f"""<title>Home</title><base href="{away}/"><link rel=preconnect href={away}><link rel=prefetch href={away}>
            <meta http-equiv=refresh content="0; url={away}"><meta name=referrer content=unsafe-url><p>Here
            <style>@import "{away}"; p {{ background: url({away}) }}</style><img src={away} srcset="{away} 2x">
            <script>fetch("{away}"); location = "{away}"</script><body onload="open('{away}')">
            <iframe src={away}></iframe><iframe src={site.url("/a.svg")}></iframe><object data={away}></object>
            <iframe srcdoc="<link rel=preconnect href={away}><img src={away}>"></iframe><video poster={away}></video>
            <svg><style><img src={away}><link title=">" rel=&#112;reconnect href={away}>
            <iframe src={away}></iframe></style>
            <image href={away} /></svg>
            <form action={away}><button id=send formaction={away}>Send</button></form>
            <a id=out href={away} ping={away}>Out</a>"""
        ),
        "/a.svg": response(
            f'<svg xmlns="http://www.w3.org/2000/svg" onload="location=\'{away}\'"><image href="{away}"/>'
            f'<link xmlns="http://www.w3.org/1999/xhtml" rel="preconnect" href="{away}"/></svg>',
            kind="image/svg+xml",
        ),
    }
    crawld.crawl(site.url(), assets=True, max_depth=0, exclude="/away")
    connections = outside.connections, site.connections
    with browsing(crawld) as link, chromium(has_chromium, need("chromedriver", "chromium-driver")) as browser:
        browser.get(link)
        browser.find_element(By.LINK_TEXT, site.url()).click()
        assert browser.title == "Home"
        browser.find_element(By.ID, "send").click()
        browser.find_element(By.ID, "out").click()
        assert browser.current_url.startswith(link.partition("?")[0]) and "no copy" in browser.page_source
    assert (outside.connections, site.connections) == connections
