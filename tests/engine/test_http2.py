"""Crawls of a real nginx, with TLS, HTTP/2 and gzip."""

from itertools import groupby

import pytest

from crawld.engine.frontier import scheduler
from tests.support import nginx
from tests.support.sites import page, slowly


@pytest.fixture
def front(site, tmp_path, need):
    """The URL of an nginx before `site`, and the file of its authority."""
    need(str(nginx.PROGRAM), "nginx")
    port = nginx.free_port()
    passing = f"location / {{ proxy_pass {site.origin}; }}"
    with nginx.serving(tmp_path / "nginx", [site.address], port, passing) as ca_file:
        yield f"https://{site.address}:{port}", ca_file


def test_per_host_counts_streams_as_it_counts_connections(crawld, site, front, tmp_path, transport):
    origin, ca_file = front
    paths = [f"/{number}" for number in range(24)]
    site.routes = {path: slowly(0.1, page(text=f"第{path}页 " * 500)) for path in paths} | {"/": page(*paths)}
    crawld.crawl(f"{origin}/", ca_file=ca_file, per_host=3)

    texts = {row["url"]: row["html"] for row in crawld.rows("url", "html")}
    assert all(f"第{path}页 " * 500 in texts[origin + path] for path in paths)
    assert site.most_at_once() == 3
    requests = nginx.requests_in(tmp_path / "nginx")
    assert {protocol for protocol, *_ in requests} == {"HTTP/2.0" if transport == "curl" else "HTTP/1.1"}
    assert len({connection for _, _, connection, *_ in requests}) == (1 if transport == "curl" else 3)


def test_a_certificate_of_an_unknown_authority_gives_no_page(crawld, site, front, transport):
    site.otherwise = page()
    result = crawld.crawl(f"{front[0]}/", retries=0)
    assert site.log == [] and "ca_file" in str(result["warnings"])


def test_many_secure_hosts_are_visited_one_after_another_and_none_for_long(crawld, tmp_path, monkeypatch, need):
    need(str(nginx.PROGRAM), "nginx")
    monkeypatch.setattr(scheduler, "_MOST_IN_ROTATION", 2)
    port, addresses = nginx.free_port(), [f"127.0.9.{number}" for number in range(1, 5)]
    wanted = {f"https://{address}:{port}/{number}" for address in addresses for number in range(20)}
    with nginx.serving(tmp_path / "nginx", addresses, port, 'location / { return 200 "some text"; }') as ca_file:
        crawld.crawl(*wanted, ca_file=ca_file, threads=1, max_depth=0)
    assert crawld.pages() == wanted
    visits = [len(list(run)) for _, run in groupby(request[3] for request in nginx.requests_in(tmp_path / "nginx"))]
    assert visits[:4] == [17] * 4  # robots.txt and sixteen pages
