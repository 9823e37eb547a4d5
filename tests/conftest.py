import itertools
import os
import shutil
import socket
import ssl

import pytest
import trustme
from hypothesis import HealthCheck, settings

from tests.support import postgres as postgresql
from tests.support import wordpress
from tests.support.nights import Calendar
from tests.support.recipients import Chats, Mailbox
from tests.support.running import QUICK, Crawld
from tests.support.sites import Site

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def new_site():
    """Each site is a host of its own, unless it is given an address."""
    sites, numbers = [], itertools.count(1)

    def make(address=None, tls=None):
        sites.append(Site(address or f"127.0.0.{next(numbers)}", tls))
        return sites[-1]

    yield make
    for site in sites:
        site.stop()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def names(monkeypatch):
    """Maps names to loopback. Any other does not exist."""
    known, real = {}, socket.getaddrinfo

    def resolve(name, *args, **options):
        name = name.decode() if isinstance(name, bytes) else name
        if name not in known and not name.startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(known.get(name, name), *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return known


@pytest.fixture
def calendar(monkeypatch):
    """Its `days` move the wall clock of crawls in the test's own process."""
    return Calendar(monkeypatch)


@pytest.fixture
def blog(need, tmp_path):
    need("php", "php-cli")
    need(str(wordpress.UNPACKED), "wordpress, which .ci/run unpacks")
    blog = wordpress.WordPress(tmp_path)
    yield blog
    blog.close()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run every test that can on PostgreSQL too")
    parser.addoption("--examples", type=int, default=30, help="of the model test; a third of them on PostgreSQL")
    parser.addoption("--curl", action="store_true", help="use the curl transport for crawls in the test's process")


def pytest_configure(config):
    if config.getoption("curl"):
        QUICK["transport"] = "curl"


@pytest.fixture(params=["requests", "curl"])
def transport(request, monkeypatch):
    """Of crawls in the test's own process."""
    monkeypatch.setitem(QUICK, "transport", request.param)
    return request.param


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    is_wanted = "each_store" in marks or metafunc.config.getoption("postgres")
    if "store" in metafunc.fixturenames and is_wanted and "sqlite_only" not in marks:
        metafunc.parametrize("store", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(scope="session")
def postgres(need):
    need(str(postgresql.programs()), "postgresql")
    server = postgresql.Server()
    yield server
    server.close()


@pytest.fixture
def store(request):
    """The URL of a new database, or None for SQLite."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
        return
    server = request.getfixturevalue("postgres")
    url = server.new_database()
    yield url
    server.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def crawld(tmp_path, store):
    runner = Crawld(tmp_path, store)
    yield runner
    runner.close()


@pytest.fixture
def secure_site(new_site, tmp_path):
    """Its `ca_file` is the private CA that signed its certificate."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.99").configure_cert(context)
    site = new_site("127.0.0.99", context)
    site.ca_file = str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(site.ca_file)
    return site


@pytest.fixture(scope="session")
def need():
    """Finds a program or a path. Without it a test is skipped, except in CI."""

    def find(what, package):
        found = what if os.path.exists(what) else shutil.which(what)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Debian's {package}")
        return found

    return find


@pytest.fixture
def has_chromium(need):
    return need("chromium", "chromium")


@pytest.fixture
def mailbox():
    yield (box := Mailbox())
    box.stop()


@pytest.fixture
def chats(tmp_path, monkeypatch):
    mocks = Chats(tmp_path / "chats.pem")
    monkeypatch.setenv("https_proxy", mocks.origin)  # so that not even a fault of crawld's looks their names up
    yield mocks
    mocks.stop()
