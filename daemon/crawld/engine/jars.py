"""A job's cookies: a jar for each registrable domain, which commits with the results that filled it."""

from crawld.engine.job import ActiveJob
from crawld.model.records import Cookie, Site
from crawld.rules import cookies, urls
from crawld.store.writer import Writer

_CAPACITY = 4096


class Jars:
    def __init__(self, store: Writer) -> None:
        self._store = store
        self._jars: dict[tuple[int, str], list[Cookie]] = {}
        self._unsaved: dict[tuple[int, str], list[tuple[list[Cookie], float]]] = {}  # what came, and when
        self._has_any: dict[int, bool] = {}
        self.has_changed = False  # since other nodes were last told

    def header(self, job: ActiveJob, site: Site, url: str, now: float) -> str:
        if job.id not in self._has_any:
            self._has_any[job.id] = self._store.has_jars(job.id)
        imported = job.identity.file_cookies if job.identity and site.seeded else {}
        if not imported and not self._has_any[job.id]:
            return ""
        domain = urls.domain(site.hostname)
        jar = self._jar(job, domain)
        return cookies.header(cookies.merged(imported[domain], jar, now) if domain in imported else jar, url, now)

    def take(self, job: ActiveJob, url: str, headers: list[str], now: float) -> None:
        new = [cookie for header in headers if (cookie := cookies.parse(header, url, now))]
        domain = urls.domain(urls.hostname(url))
        if (jar := cookies.merged(self._jar(job, domain), new, now)) != self._jar(job, domain):
            self._jars[job.id, domain] = jar
            self._unsaved.setdefault((job.id, domain), []).append((new, now))
            self._has_any[job.id] = True

    def clear(self, job: ActiveJob) -> None:
        self.write()
        self._jars.clear()
        self._store.clear_jars(job.id)
        self.has_changed = True

    def reread(self) -> None:
        """Another node has changed some. What is not yet saved is laid over them."""
        self._jars, self._has_any = {}, {job: True for job, _ in self._unsaved}
        for key, arrivals in self._unsaved.items():
            self._jars[key] = self._store.jar(*key)
            for new, now in arrivals:
                self._jars[key] = cookies.merged(self._jars[key], new, now)

    def write(self) -> None:
        if self._unsaved:
            self._store.save_jars({key: self._jars[key] for key in self._unsaved})
            self._unsaved.clear()
            self.has_changed = True
        if len(self._jars) > _CAPACITY:
            self._jars.clear()

    def _jar(self, job: ActiveJob, domain: str) -> list[Cookie]:
        if (job.id, domain) not in self._jars:
            self._jars[job.id, domain] = self._store.jar(job.id, domain)
        return self._jars[job.id, domain]
