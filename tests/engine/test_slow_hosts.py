"""Hosts that are slow or silent, among others that are not."""

import time

from crawld.features.verdict.checks import tuning
from tests.support.sites import in_turn, page, slowly, stall


def test_a_slow_host_loses_no_page_to_its_first_look(crawld, new_site, transport):
    quick, slow = [new_site() for _ in range(12)], new_site()
    expected = set().union(*(site.tree(30) for site in quick)) | slow.tree(3)
    slow.routes = {target: slowly(1.5, reply) for target, reply in slow.routes.items()}
    slow.routes["/"] = in_turn(stall(), slow.routes["/"])  # so that no response can race the end of the look
    result = crawld.crawl(*(site.url() for site in [slow, *quick]), threads=4, read_timeout=5, retries=0, delay=0.05)
    assert crawld.pages() == expected and result["warnings"] == []
    assert slow.targets.count("/") == 2  # the look, and the request with the full timeouts
    assert slow.targets.count("/1") == slow.targets.count("/2") == 1


def test_silent_hosts_leave_the_threads_to_the_living(crawld, new_site, transport):
    silent, living = [new_site() for _ in range(8)], [new_site() for _ in range(8)]
    wanted = {site.url(f"/{number}") for site in living for number in range(10)}

    def revive_them_at_the_end(_):
        """Until then none answers, so a crawl that gave them all its threads would lose them to the timeout."""
        if sum(len(site.requests()) for site in living) >= len(wanted):
            for site in silent:
                site.otherwise = page()
                site.stop()
                site.start()
        return page()

    for site in silent:
        site.otherwise = stall()
    for site in living:
        site.otherwise = revive_them_at_the_end
    crawld.crawl(*(site.url() for site in silent), *wanted, threads=4, read_timeout=10, per_host=1)
    assert crawld.pages() == wanted | {site.url() for site in silent}
    last_living = max(request.start for site in living for request in site.log)
    for site in silent:  # a look and one patient request at the most, and neither was waited out
        assert sum(request.start < last_living for request in site.log) <= 2


def test_a_dead_host_is_found_by_a_few_requests(crawld, site, new_site, transport):
    dead = new_site()
    dead.otherwise, site.otherwise = stall(), page()
    result = crawld.crawl(site.url(), *(dead.url(f"/{number}") for number in range(200)), read_timeout=0.3)
    assert len(dead.log) < 10
    assert result["ok"] == 1 and result["warnings"]


def test_the_verdict_tells_when_threads_are_the_limit(crawld, new_site, monkeypatch):
    monkeypatch.setattr(tuning, "_WORTH_MORE_THREADS", 1)
    sites = [new_site() for _ in range(6)]
    for site in sites:
        site.otherwise = lambda request: time.sleep(0.4) or page(text=request.site.address)

    def hints(**settings):
        return {hint["code"]: hint for hint in crawld.crawl(*(site.url() for site in sites), **settings)["hints"]}

    assert 'transport = "curl"' in str(hints(threads=1)["threads"])
    assert "threads" not in hints(threads=32, recrawl=True)
