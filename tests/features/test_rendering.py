"""Pages whose scripts run in a real Chromium."""

import contextlib
import itertools
import os
import re
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from tests.support.nights import NOT_MODIFIED, article, codes, fill, only, word
from tests.support.running import children_of, is_alive, wait_for
from tests.support.scripted import catalogue, data, script, shell, showing, texts
from tests.support.sites import in_turn, page, redirect, response, robots, slowly, stall

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("has_chromium")]


@pytest.mark.each_store
def test_pages_give_what_their_scripts_show_and_keep_their_raw_responses(crawld, site):
    expected = catalogue(site, 6)
    summary = crawld.crawl(site.url(), render="auto")
    assert texts(crawld) == expected and summary["warnings"] == summary["hints"] == []
    assert {row["rendered"] for row in crawld.rows("rendered")} == {True}
    assert len(site.requests("/app.js")) == 1 and site.most_at_once() <= 2
    assert crawld.get("runs")[0]["requests"] == len(site.requests())
    assert crawld.run("show", site.url("/item/1"), "--raw").stdout.encode() in site.routes["/item/1"]
    assert "<script" not in crawld.run("show", site.url("/item/1")).stdout and crawld.problems() == []


def test_the_advice_for_a_shell_renders_it_without_a_recrawl(crawld, site):
    expected = catalogue(site, 2)
    fix = only(crawld.crawl(site.url()), "needs_javascript")["set"]
    assert crawld.crawl(**fix)["warnings"] == [] and texts(crawld) == expected


MENU = "<nav>" + "".join(f"<a href=/{number}>Page {number}</a>" for number in range(1, 9)) + "</nav>"
PROSE = "<p>" + "These words were sent by the server. " * 20 + "</p>"
NEEDY = [
    ("<div id=app></div>", "app"),
    (f"{MENU}<div id=root></div>", "root"),
    (f"{MENU}{PROSE}<div id=prices>Loading…</div>", "prices"),
    (f"{MENU}{PROSE}<ul id=rows></ul>", "rows"),
]


def test_auto_renders_only_the_pages_that_need_it(crawld, site):
    fill(
        site,
        design="{}<div id=menu-toggle></div>" + PROSE + "<span id=year></span><script>year.textContent = 1</script>",
    )
    for number, (markup, name) in enumerate(NEEDY, 36):
        site.routes[f"/{number}"] = shell(f"{name}.innerHTML = 'Made by {word(number)}'", markup)
    crawld.crawl(site.url(), render="auto")
    rendered = [row["text"] for row in crawld.rows("text", "rendered") if row["rendered"]]
    assert len(rendered) == 4 and all("Made by" in text for text in rendered) and len(crawld.pages()) == 40


def test_a_static_site_starts_no_browser(crawld, site):
    fill(site)
    seen, home = set(), site.routes["/39"]
    site.routes["/39"] = lambda _: seen.update(children_of(os.getpid())) or home
    before = set(children_of(os.getpid()))
    assert crawld.crawl(site.url(), render="auto")["pages"] == 40 and seen <= before


def test_it_waits_for_timers_answers_and_lazy_parts_and_reads_shadow_trees(crawld, site):
    lazy = """new IntersectionObserver(([seen]) => seen.isIntersecting && fetch('/slow').then(r => r.json())
        .then(said => end.textContent = said)).observe(end)"""
    site.routes = {
        "/timer": shell("app.textContent = 'Early'; setTimeout(() => app.textContent = 'Late', 1200)"),
        "/answer": shell(showing("/slow")),
        "/slow": slowly(1, data("Slow")),
        "/lazy": shell(lazy, "<p style='height: 5000px'>Top</p><p id=end>.</p><p style='height: 3000px'></p>"),
        "/shadow": shell(
            "app.attachShadow({mode: 'closed'}).innerHTML = 'In <slot></slot>'", "<div id=app>shade</div>"
        ),
        "/clock": shell("(function tick() { app.textContent = 'Tick'; setTimeout(tick, 900) })()"),
        "/dialog": shell("alert(1); confirm(2); app.textContent = 'Asked'"),
        "/gbk": response("<meta charset=gbk><p id=a></p><script>a.textContent = '中文'</script>".encode("gbk")),
        "/post": shell(
            "fetch('/q', {method: 'POST', body: 'Query'}).then(r => r.text()).then(t => app.textContent = t)"
        ),
        "/q": lambda request: response(request.body, kind="text/plain"),
        "/moved": shell(showing("/old")),
        "/old": redirect("/slow"),
    }
    expected = {"/timer": "Late", "/answer": "Slow", "/lazy": "Top Slow", "/shadow": "In shade", "/clock": "Tick"}
    expected |= {"/dialog": "Asked", "/gbk": "中文", "/post": "Query", "/moved": "Slow"}
    assert crawld.crawl(*map(site.url, expected), render="always")["warnings"] == []
    assert texts(crawld) == expected


def test_render_wait_outwaits_a_long_timer_and_ends_a_page_that_is_never_still(crawld, site):
    site.routes["/late"] = shell("app.textContent = 'No'; setTimeout(() => app.innerHTML = '<b>Yes</b>', 4000)")
    site.routes["/busy"] = shell("setInterval(() => app.innerHTML = '<b>Busy</b>', 5)")
    crawld.crawl(site.url("/late"), site.url("/busy"), render="always", render_wait="#app b")
    assert texts(crawld) == {"/late": "Yes", "/busy": "Busy"}


def test_endless_scrolling_ends_at_the_limit_with_a_warning(crawld, site):
    more = "app.insertAdjacentHTML('beforeend', '<p style=\"height: 2000px\">More</p>')"
    site.routes["/"] = shell(f"{more}; onscroll = () => {more}")
    assert codes(crawld.crawl(site.url(), render="auto")) == ["scroll_limit"]


def test_a_long_page_that_has_an_end_is_no_endless_scroll(crawld, site):
    site.routes["/"] = shell("app.innerHTML = '<p>A paragraph</p>'.repeat(4000)")
    assert crawld.crawl(site.url(), render="auto")["warnings"] == []
    assert texts(crawld)["/"].count("A paragraph") == 4000


def descendants(pid):
    return [each for child in children_of(pid) for each in (child, *descendants(child))]


def test_chromium_never_runs_as_root_and_no_kill_leaves_its_folder_for_good(crawld, site):
    site.routes = {"/": shell(showing("/never")), "/never": stall()}
    with tempfile.TemporaryDirectory() as temporary:
        os.chmod(temporary, 0o1777)
        process = crawld.start("crawl", site.url(), "--render", "--delay=0", env={"TMPDIR": temporary})
        wait_for(lambda: site.requests("/never"))
        family, users, is_sandboxed = descendants(process.pid), set(), True
        for folder in (Path(f"/proc/{pid}") for pid in family):
            with contextlib.suppress(OSError):
                if b"--type=renderer" in (command := (folder / "cmdline").read_bytes()):
                    users.add(re.search(r"Uid:\s+(\d+)", (folder / "status").read_text())[1])
                    is_sandboxed &= b"--no-sandbox" not in command
        for pid in (process.pid, *family):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, family)))
        assert users and "0" not in users and os.listdir(temporary)
        site.routes["/never"] = data("Now")
        result = crawld.run("crawl", env={"TMPDIR": temporary})
        assert ("without its sandbox" in result.stderr) != is_sandboxed
        wait_for(lambda: not os.listdir(temporary))


def test_routes_in_the_fragment_are_pages_and_never_reach_the_server(crawld, site):
    links = "<a href='#/'></a><a href='#/guide'></a><a href='#!/item?id=3'></a><a href='#top'></a>"
    site.routes["/app/"] = shell(f'app.innerHTML = "At " + location.hash + `{links}`')
    crawld.crawl(site.url("/app/"), site.url("/app/#/hidden"), render="auto")
    assert texts(crawld) == {
        f"/app/{route}": f"At {route}".strip() for route in ("", "#/guide", "#!/item?id=3", "#/hidden")
    }
    assert set(site.targets) == {"/app/"} and crawld.why(site.url("/app/#/guide"))["url"].endswith("#/guide")
    assert "#" not in "".join(request.headers.get("referer", "") for request in site.log) and crawld.problems() == []


def test_a_page_that_leaves_is_a_redirect_and_nothing_is_submitted(crawld, site):
    forms = "<p>Stays</p><form action=/sent method=post></form><form action=/sent><button></button></form>"
    sending = """for (const form of document.forms) { form.submit(); form.requestSubmit() }
        document.querySelector('button').click(); navigator.sendBeacon('/sent'); open('/sent');
        for (const method of ['PUT', 'DELETE', 'PATCH']) fetch('/sent', {method})"""
    site.routes = {
        "/away": shell("fetch('/where').then(r => r.json()).then(where => location = where)"),
        "/where": data("/there"),
        "/there": article("There", "Arrived"),
        "/forms": shell(sending, forms),
    }
    crawld.crawl(site.url("/away"), site.url("/forms"), render="always")
    assert crawld.outcomes() == {"/away": "redirect", "/there": "ok", "/forms": "ok"}
    assert not [target for target in site.targets if target.startswith("/sent")]


# The rules


def reaching_out(origin, udp_port):
    host = origin.removeprefix("http://")
    relations = (
        "preconnect",
        "dns-prefetch",
        "prefetch",
        "prerender",
        "stylesheet",
        "icon",
        "manifest",
        "modulepreload",
    )
    markup = "".join(f"<link rel={relation} href={origin}/{relation}>" for relation in relations)
    markup += f"""<p>Here</p><img src={origin}/i><iframe src={origin}/f></iframe><video src={origin}/v ></video>
        <object data={origin}/o></object><script src={origin}/s></script><p style="background: url({origin}/b)">.
        <script type=speculationrules>{{"prefetch": [{{"urls": ["{origin}/p"]}}],
        "prerender": [{{"urls": ["{origin}/r"]}}]}}</script><iframe id=blank></iframe>"""
    inner = f"fetch('{origin}/w'); new WebSocket('ws://{host}/w')"
    turn = f"{{urls: 'turn:{host}?transport=tcp', username: 'u', credential: 'c'}}"
    stun = f"{{iceServers: [{{urls: 'stun:{host.partition(':')[0]}:{udp_port}'}}, {turn}]}}"
    tries = [
        f"fetch('{origin}/fetch', {{keepalive: true}})",
        "fetch('/bounce')",
        f"const x = new XMLHttpRequest(); x.open('POST', '{origin}/x'); x.send()",
        f"new WebSocket('ws://{host}/ws')",
        f"new EventSource('{origin}/events')",
        f"navigator.sendBeacon('{origin}/beacon')",
        f"new Worker(URL.createObjectURL(new Blob([`{inner}`])))",
        f"new SharedWorker(URL.createObjectURL(new Blob([`{inner}`])))",
        "navigator.serviceWorker.register('/worker.js')",
        f"new WebTransport('https://{host.partition(':')[0]}:{udp_port}/')",
        f"p = new blank.contentWindow.RTCPeerConnection({stun}); p.createDataChannel(''); p.setLocalDescription()",
        f"import('{origin}/module')",
        f"open('{origin}/popup')",
        "setTimeout(() => document.body.append('Done'), 1500)",
    ]
    return shell(
        "".join(f"try {{ {each} }} catch {{}}\n" for each in tries), markup, Link=f"<{origin}>; rel=preconnect"
    )


def test_no_way_of_a_page_reaches_a_forbidden_server(crawld, site, new_site):
    forbidden = new_site()
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((forbidden.address, 0))
        udp.setblocking(False)
        site.routes["/"] = reaching_out(forbidden.origin, udp.getsockname()[1])
        site.routes["/bounce"] = redirect(forbidden.url())
        site.routes["/worker.js"] = script(f"fetch('{forbidden.url()}')")
        summary = crawld.crawl(site.url(), render="always", assets=True)
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    assert texts(crawld)["/"].endswith("Done") and forbidden.connections == 0 and "render_denied" in codes(summary)


def test_a_page_cannot_read_a_local_file(crawld, site):
    (secret := crawld.folder / "secret.js").write_text("app.append('leaked')")
    uri = secret.as_uri()
    markup = f"<div id=app>Safe</div><script src={uri}></script><iframe src={uri}></iframe>"
    site.routes["/"] = shell(f"fetch('{uri}').then(r => r.text()).then(t => app.append(t)); fetch('/to')", markup)
    site.routes["/to"] = in_turn(response(status=404))
    site.routes["/go"] = shell(f"app.append('Safe'); setTimeout(() => location = '{uri}')")
    crawld.crawl(site.url(), site.url("/go"), render="always")
    assert texts(crawld) == {"/": "Safe", "/go": "Safe"}


def test_robots_txt_exclude_and_logging_out_hold_for_scripts(crawld, site, new_site):
    other = new_site()
    other.routes["/robots.txt"] = site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /private")
    asked = ["/private", "/tracker", "/logout", other.url("/private"), other.url("/open")]
    site.routes["/"] = shell(
        f"app.append('Here'); for (const url of {asked}) fetch(url)", "<div id=app></div><img src=/i>"
    )
    summary = crawld.crawl(
        site.url(), render="auto", private_addresses="always", exclude="tracker", auth={"token": "t"}
    )
    assert site.targets == ["/"] and other.targets == ["/open"] and "authorization" not in other.log[-1].headers
    assert codes(summary) == ["render_denied"] and "Disallow: /private" in crawld.why(site.url())["detail"]


def test_a_strangers_page_cannot_read_a_site_with_the_jobs_credentials(crawld, site, new_site):
    stranger = new_site()
    site.routes["/"] = shell(showing("/members"), f"<div id=app></div><a href={stranger.url()}></a>", Set_Cookie="id=1")
    site.routes["/members"] = lambda r: data(
        r.headers.get("authorization", "Nobody") + " " + r.headers.get("cookie", "")
    )
    stranger.routes["/"] = shell(showing(site.url("/members")))
    crawld.crawl(site.url(), render="auto", scope="any", private_addresses="always", auth={"token": "t"})
    said = {row["url"]: row["text"] for row in crawld.rows("url", "text")}
    assert said == {site.url(): "Bearer t id=1", stranger.url(): "Sorry, something has gone amiss"}
    assert not {"authorization", "cookie"} & site.requests("/members")[-1].headers.keys()


def test_scripts_share_the_cookies_that_they_may_read(crawld, site):
    code = "document.cookie = 'mine=3';"
    code += "fetch('/echo').then(r => r.text()).then(t => app.append(document.cookie, ' / ', t))"
    site.routes["/"] = shell(code, Set_Cookie=["csrf=1", "session=2; HttpOnly"])
    site.routes["/echo"] = lambda request: response(request.headers["cookie"], kind="text/plain")
    crawld.crawl(site.url(), render="auto")
    assert texts(crawld) == {"/": "csrf=1; mine=3 / csrf=1; session=2; mine=3"}


def test_what_a_script_stores_does_not_reach_the_next_page(crawld, site):
    remembering = """app.innerHTML = `${location.pathname} has [${document.cookie}] [${localStorage.length}]`;
        document.cookie = `seen=${location.pathname}; path=/`; localStorage.seen = 1"""
    paths = ["/a", "/b", "/c", "/d", "/e"]
    site.routes = {path: shell(remembering) for path in paths}
    crawld.crawl(*map(site.url, paths), render="always")
    assert sorted(row["text"] for row in crawld.rows("text")) == [f"{path} has [] [0]" for path in paths]


def test_scripts_keep_a_crawl_delay_and_a_backoff(crawld, site):
    site.routes["/robots.txt"] = robots("User-agent: *\nCrawl-delay: 0.3")
    site.routes["/"] = shell(showing("/api") + "; fetch('/a'); fetch('/b')")
    site.routes["/api"] = in_turn(data("", 429, Retry_After=2), data("Served"))
    crawld.crawl(site.url(), render="auto")
    starts, refused = sorted(request.start for request in site.requests()), site.requests("/api")[0].start
    assert min(later - earlier for earlier, later in itertools.pairwise(starts)) > 0.25
    assert not [start for start in starts if refused + 0.1 < start < refused + 1.9] and texts(crawld) == {"/": "Served"}


# Recrawls and faults


def test_a_change_behind_an_unchanged_shell_is_one_change(crawld, site):
    catalogue(site, 5)
    whole = site.routes["/item/3"]
    site.routes["/item/3"] = lambda request: NOT_MODIFIED if "if-none-match" in request.headers else whole
    crawld.crawl(site.url(), render="auto")
    assert crawld.recrawl() == {}
    site.routes["/api/item/3"] = data(f"All about {word(3)}, for less")
    assert crawld.recrawl() == {"/item/3": "changed"}


@pytest.mark.parametrize(
    "failure",
    [data("", 500), data("", 403), response(status=404), page(), stall()],
    ids=["500", "403", "404", "page", "silence"],
)
def test_when_the_api_fails_the_good_copy_stays(crawld, site, failure):
    expected = catalogue(site, 2)
    crawld.crawl(site.url(), render="auto", retries=0)
    good, site.routes["/api/item/1"] = site.routes["/api/item/1"], failure
    summary = crawld.crawl(recrawl=True, read_timeout=2)
    assert texts(crawld) == expected and crawld.get("changes") == []
    assert "/api/item/1" in crawld.why(site.url("/item/1"))["detail"]
    assert codes(summary) == ["render_failed"]
    site.routes["/api/item/1"] = good
    assert crawld.recrawl() == {} and set(crawld.outcomes().values()) == {"ok"}


def test_data_that_is_not_found_twice_is_accepted(crawld, site):
    catalogue(site, 2)
    crawld.crawl(site.url(), render="auto")
    site.routes["/api/item/1"] = data("All about nothing: it is sold out", 404)
    assert [crawld.recrawl(), crawld.recrawl()] == [{}, {"/item/1": "changed"}]


def test_a_first_crawl_keeps_no_page_whose_own_api_fails(crawld, site):
    catalogue(site, 2)
    site.routes["/api/item/1"] = data("", 500)
    summary = crawld.crawl(site.url(), render="auto", retries=1)
    assert crawld.outcomes()["/item/1"] == "render_failed" and "HTTP 500" in only(summary, "render_failed")["advice"]


# As on a busy machine, where time passes in which the page cannot run.
STANDS_STILL_WHEN_LOOKED_AT = """Object.defineProperty(document.body, "innerText", {get() {
    for (const until = performance.now() + 100; performance.now() < until; );
    return app.textContent;
}})"""
FAULTS = {
    "/loops": "for (;;) {}",
    "/flickers": f"setInterval(() => app.textContent = Math.random(), 5); {STANDS_STILL_WHEN_LOOKED_AT}",
    "/eats": "const all = []; for (;;) all.push(new Uint8Array(1e8).fill(1))",
    "/reloads": "location.reload()",
    "/throws": "missing()",
}


def test_a_page_that_misbehaves_fails_alone(crawld, site):
    expected = catalogue(site, 4)
    site.routes |= {path: shell(code) for path, code in FAULTS.items()}
    crawld.crawl(site.url(), render="auto")
    summary = crawld.crawl(*map(site.url, FAULTS), deadline=10, retries=0)
    site.routes["/later"] = shell("app.append('Later')")
    crawld.crawl(site.url("/later"), deadline=120)
    assert {path: reason for path, reason in crawld.outcomes().items() if reason != "ok"} == dict.fromkeys(
        FAULTS, "unsettled"
    )
    assert texts(crawld) == expected | {"/later": "Later"} and only(summary, "render_failed")["count"] == len(FAULTS)


def test_a_missing_browser_is_named_with_its_fix(crawld, site):
    (crawld.folder / "crawld.toml").write_text(f'[jobs.app]\nseeds = ["{site.url()}"]\nrender = "auto"')
    assert "apt install chromium" in crawld.run("check", env={"PATH": ""}, status=2).stderr
    site.routes["/"] = shell("app.append('Here')")
    summary = crawld.crawl(site.url(), render="auto", browser="/bin/false")
    assert crawld.outcomes() == {"/": "no_browser"} and "does not start" in only(summary, "render_failed")["advice"]


def test_a_driver_that_lacks_a_library_is_named_as_the_cause(crawld, site, monkeypatch):
    node = crawld.folder / "node"
    node.write_text("#!/bin/sh\necho 'libatomic.so.1: cannot open shared object file' >&2\nexit 127\n")
    node.chmod(0o755)
    monkeypatch.setenv("PLAYWRIGHT_NODEJS_PATH", str(node))
    site.routes["/"] = shell("app.append('Here')")
    summary = crawld.crawl(site.url(), render="auto")
    assert crawld.outcomes() == {"/": "no_browser"} and "libatomic" in only(summary, "render_failed")["advice"]


def test_a_route_to_a_heading_is_no_second_page_and_leads_there_offline(crawld, site):
    hrefs = ["#/?id=home", "#/guide?id=part-7", "#/left-out"]
    home = "<h1 id=home>Home</h1>" + "".join(f"<a href='{href}'>To</a>" for href in hrefs)
    site.routes["/"] = shell(f"app.innerHTML = location.hash ? '<h2 id=part-7>Seven</h2>' : `{home}`")
    crawld.crawl(site.url(), render="auto", exclude="left-out", offline=True, output=str(crawld.folder / "copy"))
    assert set(texts(crawld)) == {"/", "/#/guide"}
    [index] = (crawld.folder / "copy").rglob("index.html")
    links = re.findall('<a href="(.*?)"', index.read_text())
    assert links == ["index.html#home", "guide.html#part-7", site.url("/#/left-out")]


@pytest.mark.parametrize("seconds", [0, 3], ids=["has come", "is on its way"])
def test_a_module_that_is_fetched_as_an_asset_is_not_fetched_again_for_a_page(crawld, site, seconds):
    def once_the_module_is_asked_for(_):
        wait_for(lambda: site.requests("/lazy.js"))
        return site.routes["/"]

    site.routes["/"] = shell(markup="<div id=app></div><script type=module src=/app.js></script>")
    site.routes["/app.js"] = script(
        'if (location.pathname == "/") app.innerHTML = "<a href=/late>Home</a>"; else import("./lazy.js")'
    )
    site.routes["/lazy.js"] = slowly(seconds, script('app.append("Lazy")'))
    site.routes["/late"] = once_the_module_is_asked_for
    crawld.crawl(site.url(), render="auto", assets=True, per_host=3)
    assert texts(crawld) == {"/": "Home", "/late": "Lazy"} and len(site.requests("/lazy.js")) == 1


def test_a_page_is_rendered_again_once_its_data_is_allowed(crawld, site):
    site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /api")
    site.routes["/"], site.routes["/api"] = shell(showing("/api")), data("Saws")
    assert codes(crawld.crawl(site.url(), render="auto")) == ["render_denied"]
    assert codes(crawld.crawl(robots=False)) == [] and texts(crawld) == {"/": "Saws"}
