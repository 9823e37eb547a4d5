"""Who a job says it is: its headers, credentials and cookie file, and who may see them."""

import hashlib
import ssl
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from crawld.engine.jobs.recipients import AlertRecipient, Recipients, alert_recipients
from crawld.exceptions import UsageError
from crawld.extract import fields
from crawld.http import tls
from crawld.model.records import Cookie
from crawld.model.tasks import CaFile, Comparison, ExtractionRules, FetchSettings, LoginSelectors
from crawld.parse.decompression import ACCEPT_ENCODING
from crawld.rules import cookies, robots, urls
from crawld.rules.headers import basic_credentials
from crawld.settings import values
from crawld.settings.config import Config
from crawld.settings.login import Login, is_secret
from crawld.settings.schema import JobSettings
from crawld.settings.secrets import HARMLESS_HEADERS, WITHHELD_LOGIN
from crawld.settings.selectors import css_xpath
from crawld.version import VERSION

_PROXIES = ("http", "socks5", "socks5h")


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise UsageError(f"{key}: the file holds no PEM certificate") from None
    except OSError as error:
        raise UsageError(f"{key}: cannot read {error.filename or 'the file'}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"{key}: {error}") from None


def _secret_url(secret: values.Secret | None, *schemes: str) -> str | None:
    return values.checked_url(secret.reveal(), *schemes) if secret else None


def host_proxies(config: Config) -> dict[str, str | None]:
    """None for a host that is to be reached directly."""
    found = {}
    for name, host in config.hosts.items():
        if host.proxy:
            with _blaming(f'{config.path}: hosts."{name}".proxy'):
                is_direct = host.proxy.reveal() == "none"
                found[urls.host_from_user(name, "host")] = None if is_direct else _secret_url(host.proxy, *_PROXIES)
    return found


def _without_version(user_agent: str) -> str:
    """An upgrade of crawld is no reason to download every page again."""
    return user_agent.replace(f"crawld/{VERSION}", "crawld")


def comparison(settings: JobSettings) -> Comparison:
    return Comparison(settings.watch, settings.ignore, settings.ignore_text, settings.drop_params)


def extraction_of(raw: Mapping[str, Any]) -> ExtractionRules:
    content = raw.get("content")
    return ExtractionRules(None if content == "none" else content, raw.get("extract", {}), raw.get("items", {}))


def kept_fields(settings: JobSettings) -> tuple[str, ...]:
    """What is worked out while fetching. A job's own fields and items need not be named."""
    if settings.keep_bodies:
        return ()
    named = (fields.OPENING if name == "summary" else name for name in settings.keep_fields)
    return (*named, *settings.extract, *(fields.ITEMS + name for name in settings.items))


@dataclass(frozen=True, repr=False)
class LoginCredentials:
    """A job's `login`, with its secrets read."""

    url: str
    origins: list[str]  # that may have the fields
    fields: dict[str, str]
    secrets: list[str]
    form: str | None
    signed_in: str | None

    @property
    def signs(self) -> LoginSelectors:
        form, signed_in = (css_xpath([selector]) if selector else None for selector in (self.form, self.signed_in))
        return LoginSelectors(tuple(self.fields), form, signed_in)


def _credentials(login: Login, where: str) -> LoginCredentials:
    revealed = {}
    for name, secret in login.fields.items():
        with _blaming(f"{where}login.fields.{name}"):
            revealed[name] = secret.reveal()
    with _blaming(f"{where}login"):
        url = urls.from_user(login.url, keeps_route=True)
        origins = [urls.origin(each) for each in (url, urls.from_user(login.origin or url))]
    origins += [origin.replace("http:", "https:", 1) for origin in origins]  # a site may have moved there
    secrets = [value for name, value in revealed.items() if value and is_secret(name, login.fields[name])]
    return LoginCredentials(url, origins, revealed, secrets, login.form, login.signed_in)


def recipients_of(settings: JobSettings, where: str = "") -> Recipients:
    """A URL that the store lacks is empty. That fails its deliveries, and need not stop the crawl."""
    with _blaming(f"{where}webhook"):
        webhook = "" if _is_withheld(settings.webhook) else _secret_url(settings.webhook, "http", "https")
    with _blaming(f"{where}notify_proxy"):
        proxy = _secret_url(settings.notify_proxy, *_PROXIES)
    alerts: tuple[AlertRecipient, ...] = ()
    for channel, (secret, rule) in settings.alert_urls.items():
        with _blaming(f"{where}alerts: {rule}: notify" if rule else f"{where}notify"):
            alerts += tuple(alert_recipients("" if _is_withheld(secret) else secret.reveal(), channel, rule))
    return Recipients(webhook, alerts, proxy, ca_file_of(settings, where))


def _is_withheld(secret: values.Secret | None) -> bool:
    return secret is not None and secret.kind == "withheld"


def ca_file_of(settings: JobSettings, where: str = "") -> CaFile | None:
    if settings.ca_file is None:
        return None
    with _blaming(f"{where}ca_file"):
        ca_file = CaFile(str(settings.ca_file), zlib.crc32(settings.ca_file.read_bytes()))
        tls.context_for(ca_file)
    return ca_file


class Credentials:
    """Reads the job's secrets and files. Raises UsageError, whose message starts with `where` and the key."""

    def __init__(self, settings: JobSettings, where: str = "", extraction: ExtractionRules | None = None) -> None:
        fields.require_libraries(kept_fields(settings))
        self._public = {
            "User-Agent": settings.user_agent,
            "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
            "Accept-Encoding": ACCEPT_ENCODING,
        }
        self._private: dict[str, str] = {}
        for name, secret in settings.headers.items():
            with _blaming(f"{where}headers.{name}"):
                (self._public if name in HARMLESS_HEADERS else self._private)[name] = values.header_value(
                    secret.reveal()
                )
        with _blaming(f"{where}auth"):
            auth = {name: secret.reveal() for name, secret in (settings.auth or {}).items()}
            if "token" in auth:
                self._private["Authorization"] = "Bearer " + values.header_value(auth["token"])
            elif auth:
                self._private["Authorization"] = basic_credentials(auth["user"], auth["password"])
        self._logins: dict[str, str] = {}
        for seed in settings.seeds:
            if login := urls.userinfo(seed):
                if login == WITHHELD_LOGIN:
                    raise UsageError(
                        f"{where}seeds: the password of {urls.without_password(seed)}: {values.NOT_STORED}"
                    )
                user, _, password = map(unquote, login.partition(":"))
                self._logins[urls.origin(urls.from_user(seed))] = basic_credentials(user, password)

        self.login = _credentials(settings.login, where) if settings.login else None
        self.file_cookies: dict[str, list[Cookie]] = defaultdict(list)
        self.cookie_file_digest = None
        with _blaming(f"{where}cookies"):
            if settings.cookies:
                data = settings.cookies.read_bytes()
                self.cookie_file_digest = hashlib.sha256(data).hexdigest()
                for cookie in cookies.from_netscape(data):
                    self.file_cookies[urls.domain(cookie.domain)].append(cookie)
        self.recipients = recipients_of(settings, where)
        with _blaming(f"{where}sync: auth"):
            for secret in (each for target in settings.sync for each in (target.auth or {}).values()):
                if not _is_withheld(secret):
                    secret.reveal()
        with _blaming(f"{where}proxy"):
            proxy = _secret_url(settings.proxy, *_PROXIES)

        self._by_host: dict[str, FetchSettings] = {}
        self.fetch_settings = FetchSettings(
            agent_token=robots.agent_token(self._public["User-Agent"]),
            connect_timeout=settings.connect_timeout,
            read_timeout=settings.read_timeout,
            deadline=settings.deadline,
            max_bytes=settings.max_bytes,
            proxy=proxy,
            ca_file=self.recipients.ca_file,
            content_types=settings.content_types,
            skip_types=settings.skip_types,
            suspect_patterns=settings.suspect_patterns,
            min_bytes=settings.min_bytes,
            keep_bodies=settings.keep_bodies,
            keep_links=settings.keep_bodies or settings.max_depth != 0,
            comparison=comparison(settings),
            selectors=tuple((key, xpath) for key, _, xpath in settings.selectors),
            has_credentials=settings.has_credentials,
            private_addresses=settings.private_addresses,
            soft_404=settings.soft_404,
            json_links=settings.json_links,
            kept_fields=kept_fields(settings),
            extraction=msgspec.json.encode(extraction or ExtractionRules()),
            has_items=bool(settings.items),
            extracts=bool(settings.extract or settings.items),
            finds_assets=settings.fetches_assets,
            keeps_exchanges=settings.keeps_exchanges,
            render=settings.render,
            login=self.login.signs if self.login else None,
        )
        said = (
            self._public | {"User-Agent": _without_version(self._public["User-Agent"])},
            self._private,
            self._logins,
            self.login and astuple(self.login),
        )
        reading = (
            settings.json_links,
            self.fetch_settings.kept_fields,
            self.fetch_settings.extraction,
            settings.fetches_assets,
        )
        sought: tuple[object, ...] = (
            self.fetch_settings.selectors,
            settings.suspect_patterns,
            settings.min_bytes,
            reading,
            settings.render,
            *settings.render_click,
        )
        if settings.has_credentials:  # a page that is not read would not tell which of its links ask before they act
            sought += (settings.credential_origins,)
        self.secrets = self._secrets(auth)
        # Two bytes tell that a secret has changed, and are of no use for guessing it.
        self.variant_digest = int.from_bytes(hashlib.sha256(repr((said, sought)).encode()).digest()[:2])

    def route(self, proxies: Mapping[str, str | None]) -> None:
        """Takes the proxies of the hosts that have their own."""
        self._by_host = {host: replace(self.fetch_settings, proxy=proxy) for host, proxy in proxies.items()}

    def fetch_settings_for(self, url: str, host: str) -> FetchSettings:
        """`host` is the URL's unit of politeness, which may be its domain."""
        if not self._by_host:
            return self.fetch_settings
        return self._by_host.get(urls.bare_host(urls.hostname(url))) or self._by_host.get(host, self.fetch_settings)

    def _secrets(self, auth: dict[str, str]) -> list[str]:
        """As a page might repeat them."""
        sent = (value.rpartition(" ")[2] for value in (*self._private.values(), *self._logins.values()))
        typed = [value for name, value in auth.items() if name != "user"]
        return [*sent, *typed, *(self.login.secrets if self.login else ())]

    def headers(self, origin: str, *, with_credentials: bool) -> dict[str, str]:
        if not with_credentials:
            return dict(self._public)
        login = {"Authorization": self._logins[origin]} if origin in self._logins else {}
        return self._public | self._private | login
