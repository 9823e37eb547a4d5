"""Which pages `render = "auto"` renders, and that a rendered page is whole."""

import pytest

from tests.support.nights import NOT_MODIFIED, codes, only, word
from tests.support.scripted import data, script, shell, texts
from tests.support.sites import redirect, response, robots

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("has_chromium")]

PROSE = "<p>" + "These words were sent by the server. " * 20 + "</p>"


def served(title, markup):
    whole = response(f"<title>{title}</title><h1>{title}</h1>{PROSE}{markup}", ETag='"1"')
    return lambda request: NOT_MODIFIED if "if-none-match" in request.headers else whole


def rendered(crawld):
    return {row["url"].split("/", 3)[3] for row in crawld.rows("url", "rendered") if row["rendered"]}


@pytest.mark.each_store
def test_a_kind_of_page_is_rendered_only_if_it_gains(crawld, site, monkeypatch):
    monkeypatch.setattr("crawld.rules.revisit._UNCONDITIONAL_ONE_IN", 10**9)  # so that no page is audited
    notes, tools = [f"notes/{word(n)}" for n in range(40)], [f"tools/{word(n)}" for n in range(6)]
    site.routes = {f"/{path}": served(path, "<p class=by></p><script src=/count.js></script>") for path in notes}
    site.routes |= {f"/{path}": served(path, "<p class=by></p><script src=/price.js></script>") for path in tools}
    banner = "<div class=cookie-notice>This site uses cookies, as all sites do.</div><p>2027-01-02 10:00:00"
    site.routes["/count.js"] = script(
        f"new XMLHttpRequest; document.body.insertAdjacentHTML('beforeend', '{banner}'); fetch('/seen')"
    )
    site.routes["/price.js"] = script("fetch('/price').then(r => r.json()).then(said => document.body.append(said))")
    site.routes |= {"/seen": data(1), "/price": data("$19")}
    summary = crawld.crawl(*(site.url(f"/{path}") for path in notes + tools), render="auto", per_host=1)
    assert rendered(crawld) == set(tools) and texts(crawld)[f"/{tools[0]}"].endswith("$19")
    assert 3 <= len(site.requests("/seen")) <= 10 and summary["warnings"] == summary["hints"] == []

    site.routes["/price"] = data("$17")
    assert crawld.recrawl() == {f"/{path}": "changed" for path in tools}
    assert sum("if-none-match" in request.headers for request in site.log) == len(notes) - 3

    site.routes["/count.js"] = script("document.body.append('The notes now have a part that a script writes.')")
    crawld.recrawl()
    crawld.recrawl()
    assert rendered(crawld) == {*notes, *tools}


def test_a_pager_that_a_script_writes_is_followed(crawld, site):
    site.routes = {
        f"/list_{n}": served(f"List {word(n)}", f"<script src=/p.js></script><script>p({n})</script>") for n in range(9)
    }
    site.routes["/p.js"] = script("function p(n) { if (n < 8) document.write(`<a href=/list_${n + 1}>></a>`) }")
    assert crawld.crawl(site.url("/list_0"), render="auto")["pages"] == 9


def test_a_trial_that_fails_costs_no_page(crawld, site):
    site.routes = {"/": served("Home", "<script>fetch('/counter')</script>"), "/counter": data("", 500)}
    summary = crawld.crawl(site.url(), render="auto")
    assert crawld.outcomes() == {"/": "ok"} and "HTTP 500" in crawld.why(site.url())["detail"]
    assert summary["warnings"] == [] and only(summary, "render_incomplete")


_WINDOW = "Array.from({length: 12}, (_, n) => Math.floor(scrollY / 100) + n).filter(n => n < 60)"
_ROW = "`<div style='position: absolute; top: ${n * 100}px; height: 100px'>Row-${n}</div>`"
LISTS = {
    "/redrawn": f"(onscroll = () => app.innerHTML = {_WINDOW}.map(n => {_ROW}).join(''))()",
    "/delayed": f"(onscroll = () => setTimeout(() => app.innerHTML = {_WINDOW}.map(n => {_ROW}).join(''), 80))()",
    "/recycled": f"""app.innerHTML = '<div style="position: absolute"></div>'.repeat(12);
        (onscroll = () => {_WINDOW}.forEach(n => Object.assign(app.children[n % 12], {{textContent: `Row-${{n}}`}})
            .style.top = `${{n * 100}}px`))()""",
}


def test_rows_that_scroll_away_are_kept(crawld, site):
    site.routes = {path: shell(code, "<div id=app style='height: 6000px'></div>") for path, code in LISTS.items()}
    assert crawld.crawl(*map(site.url, LISTS), render="auto")["warnings"] == []
    assert texts(crawld) == dict.fromkeys(LISTS, " ".join(f"Row-{number}" for number in range(60)))


def test_content_that_comes_late_is_waited_for_or_told_of(crawld, site):
    waiting = "<h1>News</h1><div id=app>{}</div>"
    site.routes = {
        "/image": shell(
            "Object.assign(new Image, {src: '/a.png', onload: () => app.append('Seen')})", waiting.format("")
        ),
        "/interval": shell(
            "let n = 0; const id = setInterval(() => ++n == 4 && (app.append('Ticked'), clearInterval(id)), 300)",
            waiting.format(""),
        ),
        "/stream": shell("new EventSource('/events')", waiting.format("Loading…")),
        "/socket": shell("new WebSocket('/live')", waiting.format("Connecting")),
    }
    summary = crawld.crawl(*map(site.url, site.routes), render="always")
    assert (texts(crawld)["/image"], texts(crawld)["/interval"]) == ("News Seen", "News Ticked")
    assert only(summary, "still_loading")["examples"] == [site.url("/stream")]
    assert set(only(summary, "render_incomplete")["examples"]) == {site.url("/stream"), site.url("/socket")}
    assert (
        "/events, and streams are refused" in crawld.why(site.url("/stream"))["detail"] and "/a.png" not in site.targets
    )


@pytest.mark.parametrize("storage", ["sessionStorage", "localStorage"])
def test_a_page_that_reloads_once_costs_two_requests(crawld, site, storage):
    paths = ["/a", "/b", "/c", "/d"]
    site.routes = dict.fromkeys(
        paths, shell(f"{storage}.once ? app.append('Done') : ({storage}.once = 1, location.reload())")
    )
    crawld.crawl(*map(site.url, paths), render="auto")
    assert texts(crawld) == dict.fromkeys(paths, "Done") and sorted(site.targets) == sorted(paths * 2)


def test_each_page_starts_with_no_database(crawld, site):
    code = "indexedDB.databases().then(all => { app.append(`Found ${all.length}`); indexedDB.open('seen') })"
    site.routes = dict.fromkeys(["/a", "/b", "/c", "/d", "/e"], shell(code))
    crawld.crawl(*map(site.url, site.routes), render="auto")
    assert list(texts(crawld).values()) == ["Found 0"] * 5


def test_a_module_behind_a_redirect_imports_from_where_it_is(crawld, site):
    site.routes = dict.fromkeys(
        ["/a", "/b", "/c"], shell(markup="<div id=app></div><script type=module src=/app.js></script>")
    )
    site.routes["/app.js"] = redirect("/v2/app.js")
    site.routes["/v2/app.js"] = script("import said from './text.js'; app.append(said)")
    site.routes["/v2/text.js"] = script("export default 'From the second version'")
    crawld.crawl(*map(site.url, ["/a", "/b", "/c"]), render="auto")
    assert list(texts(crawld).values()) == ["From the second version"] * 3


def test_render_click_presses_buttons_under_the_crawlers_rules(crawld, site):
    markup = """<button id=agree onclick="this.remove(); more.hidden = false">Agree</button><ul id=rows></ul>
        <button id=more hidden>More</button><a class=go href=/away></a>
        <button class=go onclick="fetch('/private')"></button>
        <form action=/sent method=post><button class=go></button></form>"""
    code = """let page = 0; more.onclick = () => fetch(`/rows/${++page}`).then(r => r.json()).then(row => {
        rows.innerHTML += `<li>${row}`; history.pushState(0, '', `/page/${page}`); if (page == 5) more.remove() })"""
    site.routes = {f"/rows/{number}": data(word(number)) for number in range(1, 6)}
    site.routes |= {"/": shell(code, markup), "/robots.txt": robots("User-agent: *\nDisallow: /private")}
    summary = crawld.crawl(site.url(), render="auto", render_click=["#agree", "#more", ".go"], max_depth=0)
    assert texts(crawld) == {"/": " ".join(map(word, range(1, 6)))} and codes(summary) == ["render_denied"]
    assert site.targets == ["/", *(f"/rows/{number}" for number in range(1, 6))]


def test_a_button_that_never_ends_is_pressed_up_to_the_limit(crawld, site):
    site.routes["/"] = shell("more.onclick = () => app.append('x')", "<div id=app></div><button id=more>More</button>")
    assert codes(crawld.crawl(site.url(), render="auto", render_click="#more")) == ["scroll_limit"]
    assert texts(crawld)["/"].count("x") == 100
