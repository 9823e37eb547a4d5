import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import dh

from crawld.http import tls
from tests.support.certificates import Certificate
from tests.support.sites import page, redirect, response

HOST = "127.0.0.1"


@pytest.fixture(scope="module")
def root():
    return Certificate("root")


@pytest.fixture
def serve(new_site, tmp_path):
    def start(leaf, ciphers=None):
        site = new_site(HOST, leaf.context(tmp_path, ciphers))
        site.otherwise = page()
        return site

    return start


@pytest.mark.parametrize(
    ("ciphers", "bits"),
    [
        ("AES128-GCM-SHA256", 2048),
        ("AES256-SHA", 1024),
        ("ECDHE-RSA-AES128-SHA", 2048),
        ("ECDHE-RSA-AES128-SHA256", 2048),
    ],
)
def test_old_servers(fetch, serve, root, tmp_path, ciphers, bits):
    site = serve(Certificate("leaf", root, host=HOST, bits=bits), ciphers)
    assert fetch(site.url(), ca_file=root.saved(tmp_path)).status == 200
    assert fetch(site.url()).fault.reason == "certificate"


@pytest.mark.filterwarnings("ignore:Diffie")
def test_a_server_that_has_only_dhe(fetch, serve, root, tmp_path):
    if not any(cipher["name"].startswith("DHE") for cipher in tls.context_for(None, with_dhe=True).get_ciphers()):
        pytest.skip("this build of OpenSSL has no DHE")
    site = serve(Certificate("leaf", root, host=HOST), "DHE+aRSA+AES")
    group = dh.generate_parameters(2, 1024).parameter_bytes(
        serialization.Encoding.PEM, serialization.ParameterFormat.PKCS3
    )
    (tmp_path / "dh.pem").write_bytes(group)
    site.tls.load_dh_params(tmp_path / "dh.pem")
    assert fetch(site.url(), ca_file=root.saved(tmp_path)).status == 200


def test_missing_issuers_are_fetched_once_and_without_credentials(fetch, serve, site, root, tmp_path):
    upper = Certificate("upper", root)
    lower = Certificate("lower", upper, issuer_at=site.url("/upper"))
    site.routes = {"/upper": response(upper.pem), "/lower": response(lower.der)}
    secure = serve(Certificate("leaf", lower, host=HOST, issuer_at=site.url("/lower")))
    secure.otherwise = page(Connection="close")
    settings = {"ca_file": root.saved(tmp_path), "auth": {"token": "t"}}
    assert [fetch(secure.url(), **settings).status for _ in range(2)] == [200, 200]
    assert site.targets == ["/lower", "/upper"]
    assert not any("authorization" in request.headers for request in site.log)


@pytest.mark.parametrize("flaw", ["unknown root", "a root", "no authority", "expired", "other name", "junk"])
def test_a_fetched_issuer_earns_no_trust(fetch, serve, site, root, tmp_path, flaw):
    above = {"unknown root": Certificate("root"), "a root": None}.get(flaw, root)
    issuer = Certificate(
        "issuer", above, host="a.test" if flaw == "no authority" else None, days=-1 if flaw == "expired" else 9
    )
    site.routes["/ca"] = response(b"junk" if flaw == "junk" else issuer.der)
    secure = serve(
        Certificate("leaf", issuer, host="b.test" if flaw == "other name" else HOST, issuer_at=site.url("/ca"))
    )
    assert fetch(secure.url(), ca_file=root.saved(tmp_path)).fault.reason == "certificate"
    assert secure.log == []


def test_an_issuer_is_found_at_its_second_address_and_behind_a_redirect(fetch, serve, site, root, tmp_path):
    issuer = Certificate("issuer", root)
    site.routes = {"/moved": redirect("/ca", 301), "/ca": response(issuer.der)}
    secure = serve(Certificate("leaf", issuer, host=HOST, issuer_at=f"{site.url('/dead')} {site.url('/moved')}"))
    assert fetch(secure.url(), ca_file=root.saved(tmp_path)).status == 200
    assert site.targets == ["/dead", "/moved", "/ca"]


def test_an_edited_ca_file_counts_as_soon_as_the_settings_are_read_again(fetch, serve, root, tmp_path):
    site, ca_file = serve(Certificate("leaf", root, host=HOST)), tmp_path / "trusted.pem"
    ca_file.write_bytes(Certificate("another root").pem)
    assert fetch(site.url(), ca_file=str(ca_file)).fault.reason == "certificate"
    ca_file.write_bytes(root.pem)
    assert fetch(site.url(), ca_file=str(ca_file)).status == 200


def test_an_issuers_address_is_vetted(fetch, serve, new_site, root, tmp_path):
    inside, issuer = new_site("127.0.0.2"), Certificate("issuer", root)
    inside.routes["/ca"] = response(issuer.der)
    secure = serve(Certificate("leaf", issuer, host=HOST, issuer_at=inside.url("/ca")))
    assert "private_addresses" in fetch(secure.url(), ca_file=root.saved(tmp_path)).fault.detail
    assert inside.log == []
    assert fetch(secure.url(), ca_file=root.saved(tmp_path), private_addresses=["127.0.0.0/24"]).status == 200


def test_ca_file_may_hold_any_link_of_the_chain(fetch, serve, root, tmp_path):
    issuer = Certificate("issuer", root)
    site = serve(leaf := Certificate("leaf", issuer, host=HOST))
    assert [fetch(site.url(), ca_file=each.saved(tmp_path)).status for each in (issuer, leaf)] == [200, 200]


def test_a_wildcard_covers_a_name_with_an_underscore(fetch, serve, root, tmp_path):
    site = serve(Certificate("leaf", root, host="*.blogs.test"))
    fetch.names |= {"my_own.blogs.test": [HOST], "my_own.other.test": [HOST]}
    right, wrong = (fetch(f"https://{name}:{site.port}/", ca_file=root.saved(tmp_path)) for name in fetch.names)
    assert (right.status, wrong.fault.reason) == (200, "certificate")


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_a_failure_says_what_is_wrong_and_what_to_do(fetch, serve, root, tmp_path):
    def detail(site):
        return fetch(site.url(), ca_file=root.saved(tmp_path)).fault.detail

    assert "expired" in detail(serve(Certificate("leaf", root, host=HOST, days=-1)))
    assert "another name" in detail(serve(Certificate("leaf", root, host="a.test")))
    assert "ca_file" in detail(serve(Certificate("leaf", host=HOST)))
    old = serve(Certificate("leaf", root, host=HOST), "AES128-SHA")
    old.tls.minimum_version = old.tls.maximum_version = ssl.TLSVersion.TLSv1
    assert "TLS 1.1 or older" in detail(old)


def test_threads_that_start_together_load_the_roots_once():
    tls.context_for.cache_clear()
    with ThreadPoolExecutor(16) as threads:
        assert len(set(threads.map(tls.context_for, [None] * 16))) == 1
