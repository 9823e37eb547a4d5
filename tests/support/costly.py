"""Pages and patterns that cost much, for the tests of their outcome and the benchmarks of their cost."""

import ipaddress
import socket

from tests.support.sites import response

ENDLESS_PATTERN = r"/(\w+-?)+\.pdf$"
LONG_SLUG = "/" + "-".join(["somewhere"] * 8) + ".html"


def table(rows, price=0):
    """Some 90 bytes a row."""
    row = '<tr><td class="name">Item {0}</td><td class="price">{1}.99</td><td>in stock</td></tr>\n'
    return "<!doctype html><title>Prices</title><table>" + "".join(row.format(n, n + price) for n in range(rows))


def sitemap(urls):
    entries = "".join(f"<url><loc>{url}</loc><lastmod>2026-01-01</lastmod></url>" for url in urls)
    return response(f"<urlset>{entries}</urlset>", kind="application/xml")


def resolving_to(address_of):
    """Stands in for socket.getaddrinfo, and asks no one."""

    def lookup(name, *_, **__):
        address = address_of(name.decode() if isinstance(name, bytes) else name)
        assert ipaddress.ip_address(address).is_loopback
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0))]

    return lookup
