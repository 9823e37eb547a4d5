"""A job's cookies: a jar for each registrable domain, which commits with the results that filled it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from cachetools import LRUCache

from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Cookie
from crawld.model.tasks import Result
from crawld.rules import cookies, urls
from crawld.store.reader import Reader
from crawld.store.writer import Transaction

_CACHED_BYTES = 8 << 20

_Key = tuple[int, str]  # a job and a domain


class _Arrival(NamedTuple):
    cookies: list[Cookie]
    at: float
    url: str | None


def _has_the_session(job: ActiveJob, url: str) -> bool:
    """A session's cookie is a credential. Browsers would send it to any port, and to http too."""
    origin, login = urls.origin(url), job.credentials.login if job.is_fetching else None
    return origin in job.credential_origins or (login is not None and origin in login.origins)


def _bytes_of(jar: list[Cookie]) -> int:
    return 500 + sum(300 + len(cookie.name) + len(cookie.value) + len(cookie.path) for cookie in jar)


class Jars:
    """Owns the cookies that sites have set, and those of them that are unsaved."""

    def __init__(self, store: Reader) -> None:
        self._store = store
        self._jars: LRUCache[_Key, list[Cookie]] = LRUCache(_CACHED_BYTES, _bytes_of)
        self._unsaved: dict[_Key, list[_Arrival]] = {}
        self._saving: dict[_Key, int] = {}  # how much of that the open transaction has
        self._has_any: dict[int, bool] = {}

    def header(self, job: ActiveJob, url: str, now: float, *, is_trusted: bool, for_a_stranger: bool = False) -> str:
        """A request that is `for_a_stranger` is made by the scripts of a page that gets no credentials."""
        imported = job.credentials.file_cookies if is_trusted else {}
        if not imported and not self._has_jars(job):
            return ""
        domain = urls.domain(urls.hostname(url))
        jar = self._jar((job.id, domain))
        if job.has_credentials and (for_a_stranger or not _has_the_session(job, url)):
            jar = [cookie for cookie in jar if cookie.is_public]
        return cookies.header(cookies.merged(imported[domain], jar, now) if domain in imported else jar, url, now)

    def upgraded(self, job: ActiveJob, url: str, now: float, own_jar: Iterable[Cookie] = ()) -> str | None:
        """What HSTS puts in the place of the URL."""
        if not url.startswith("http:") or not (own_jar or self._has_jars(job)):
            return None
        return cookies.upgraded([*own_jar, *self._jar((job.id, urls.domain(urls.hostname(url))))], url, now)

    def take(self, job: ActiveJob, url: str, result: Result, now: float) -> None:
        if not (result.set_cookies or url.startswith("https:")):
            return
        # A list of many sites follows no link back to http, and need not note each of them.
        notes_hsts = job.settings.max_depth != 0 or bool(result.set_cookies) or job.has_credentials
        if new := cookies.set_by(result, url, now) if notes_hsts else []:
            is_public = job.has_credentials and not _has_the_session(job, url)
            for cookie in new:
                cookie.is_public = cookie.is_public or is_public
            self._merge(job, urls.domain(urls.hostname(url)), _Arrival(new, now, url))

    def put(self, job: ActiveJob, new: list[Cookie], now: float) -> None:
        for cookie in new:
            self._merge(job, urls.domain(cookie.domain), _Arrival([cookie], now, None))

    def for_scripts(self, job: ActiveJob, url: str, *, is_trusted: bool) -> list[Cookie]:
        domain = urls.domain(urls.hostname(url))
        sees_all = not job.has_credentials or _has_the_session(job, url)
        stored = [cookie for cookie in self._jar((job.id, domain)) if sees_all or cookie.is_public]
        return [*(job.credentials.file_cookies.get(domain, []) if is_trusted else []), *stored]

    def _merge(self, job: ActiveJob, domain: str, arrival: _Arrival) -> None:
        key = job.id, domain
        if (jar := cookies.merged(self._jar(key), *arrival)) != self._jar(key):
            self._jars[key] = jar
            self._unsaved.setdefault(key, []).append(arrival)
            self._has_any[job.id] = True

    def prefetch(self, job: ActiveJob, url: str) -> None:
        if self._has_jars(job):
            self._jar((job.id, urls.domain(urls.hostname(url))))

    def _has_jars(self, job: ActiveJob) -> bool:
        if job.id not in self._has_any:
            self._has_any[job.id] = self._store.has_jars(job.id)
        return self._has_any[job.id]

    def forget(self, keys: Collection[_Key] | None) -> None:
        """Those stored ones have changed, or any."""
        if keys is None:
            self._jars.clear()
            self._has_any = {job: True for job, _ in self._unsaved}
        for key in keys or ():
            self._jars.pop(key, None)
            self._has_any[key[0]] = True

    def save(self, tx: Transaction) -> list[_Key]:
        """Returns those that it has saved."""
        self._saving = {key: len(new) for key, new in self._unsaved.items() if tx.lock_mode.covers(key[0])}
        if self._saving:
            tx.save_jars({key: self._jar(key) for key in self._saving})
        return list(self._saving)

    def committed(self) -> None:
        """More may have come since `save`."""
        for key, count in self._saving.items():
            del self._unsaved[key][:count]
            if not self._unsaved[key]:
                del self._unsaved[key]

    def _jar(self, key: _Key) -> list[Cookie]:
        """The stored one, with what is unsaved laid over it."""
        if (jar := self._jars.get(key)) is None:
            jar = self._store.jar(*key)
            for arrival in self._unsaved.get(key, ()):
                jar = cookies.merged(jar, *arrival)
            self._jars[key] = jar
        return jar
