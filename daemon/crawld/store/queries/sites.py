"""Hosts, sites, scope and cookies, and the nodes that hold the hosts."""

from collections.abc import Collection
from contextlib import suppress

import msgspec

from crawld.model.records import Cookie, Host, Member, NodeFacts, Site
from crawld.model.tasks import RobotsFile
from crawld.parse import compression
from crawld.store import tables
from crawld.store.queries.base import Queries
from crawld.store.tables import HOSTS, SITES


class SiteQueries(Queries):
    def hosts(self, names: Collection[str]) -> dict[str, Host]:
        return {host.name: host for host in self._all(HOSTS, "hosts", names=list(names))}

    def paused_hosts(self, limit: int) -> list[Host]:
        return self._all(HOSTS, "paused_hosts", limit=limit)

    def resting_hosts(self, now: float, limit: int) -> list[Host]:
        return self._all(HOSTS, "resting_hosts", now=now, limit=limit)

    def host_names(self, jobs: list[int], limit: int) -> list[str]:
        return self._column("host_names", jobs=jobs, limit=limit)

    def sites(self, ids: Collection[int]) -> list[Site]:
        return self._all(SITES, "sites", ids=list(ids))

    def sites_named(self, job: int, hostnames: Collection[str]) -> list[Site]:
        return self._all(SITES, "sites_named", job=job, hostnames=list(hostnames))

    def seeded_origins(self, job: int, limit: int) -> list[str]:
        return self._column("seeded_origins", job=job, limit=limit)

    def sites_of_hosts(self, jobs: list[int], hosts: list[str]) -> list[Site]:
        return self._all(SITES, "sites_of_hosts", jobs=jobs, hosts=hosts)

    def unhealthy_sites(self, job: int, since_run: int, limit: int) -> list[Site]:
        return self._all(SITES, "unhealthy_sites", job=job, run=since_run, limit=limit)

    def given_up_sites(self, job: int, since_run: int, limit: int) -> list[Site]:
        return self._all(SITES, "given_up_sites", job=job, run=since_run, limit=limit)

    def count_given_up(self, job: int, since_run: int) -> int:
        return int(self.db.value("count_given_up_sites", job=job, run=since_run))

    def outcomes_on_site(self, site: int) -> dict[str, int]:
        return dict(self.db.rows("outcomes_on_site", **tables.fingerprint_range(site)))

    def sites_after(self, job: int, hostname: str, limit: int) -> list[tuple[int, str, bool]]:
        """In the order of their names: each one's id and name, and whether it has a URL."""
        return self.db.rows("sites_after", job=job, after=hostname, limit=limit)

    def robots_of(self, site: int) -> RobotsFile:
        """The rules that its robots.txt had when it was last read. There are none if they are damaged."""
        with suppress(ValueError, msgspec.DecodeError):
            for compressed in filter(None, self._column("robots_of", site=site)):
                return RobotsFile(msgspec.json.decode(compression.decompress(compressed), type=list[tuple[bool, str]]))
        return RobotsFile()

    def jars_after(self, job: int, domain: str, limit: int) -> list[str]:
        return self._column("jars_after", job=job, after=domain, limit=limit)

    def has_root(self, job: int, name: str, prefixes: list[str] | None = None) -> bool:
        return bool(
            self.db.rows("has_root" if prefixes is None else "has_prefix", job=job, name=name, prefixes=prefixes)
        )

    def jar(self, job: int, domain: str) -> list[Cookie]:
        text = self.db.value("jar", job=job, domain=domain)
        return msgspec.json.decode(text, type=list[Cookie]) if text else []

    def has_jars(self, job: int) -> bool:
        return bool(self.db.rows("has_jars", job=job))

    def members(self) -> list[Member]:
        """Also those whose leases have lapsed, until a node takes their hosts back."""
        rows = self.db.rows("members") if self.db.is_shared else []
        return [
            Member(number, name, joined_at, lease_left, hosts, msgspec.json.decode(facts, type=NodeFacts))
            for number, name, joined_at, lease_left, hosts, facts in rows
        ]

    def holders(self, hosts: list[str]) -> dict[str, str]:
        """The name of each one's node, for those that are leased."""
        return dict(self.db.rows("holders", names=hosts)) if self.db.is_shared else {}
