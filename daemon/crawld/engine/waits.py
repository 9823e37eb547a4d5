"""What a job that has work is waiting for, as far as the store can tell."""

import math
from typing import NamedTuple

from crawld.model.records import Host, Job, Site
from crawld.settings.schema import JobSettings
from crawld.store.reader import Reader

_SITES_SAMPLED = 200


class Wait(NamedTuple):
    reason: str
    detail: str
    host: str | None = None
    until: float = math.inf  # on the steady clock


STALLED = Wait("stalled", "it has URLs to fetch and sends no request, which is a fault of crawld's; restart it")


def of_window(settings: JobSettings, wall_now: float, skew: float) -> Wait | None:
    window, zone = settings.window, settings.timezone
    if window is None or window.is_open(wall_now, zone):
        return None
    return Wait("window", f"it is outside its window, {window.text}", until=window.next_change(wall_now, zone) - skew)


def first_timer(store: Reader, job: Job) -> Wait | None:
    """The wait that ends first, or has ended. None if nothing is queued."""
    sites = store.sites(store.ready_sites(job.id, 0, _SITES_SAMPLED))
    hosts = store.hosts({site.host for site in sites})
    waits = [of_site(job, site, hosts.get(site.host)) for site in sites]
    if (retry := store.next_retry(job.id)) and retry.due is not None:
        [site] = store.sites([retry.site])
        waits.append(Wait("retry", f"{retry.url} is to be tried again ({retry.detail})", site.host, retry.due))
    return min(waits, key=lambda wait: wait.until, default=None)


def of_site(job: Job, site: Site, host: Host | None) -> Wait:
    host = host or Host(site.host)
    if host.paused:
        return Wait("host_paused", f"{site.host} is paused", site.host)
    if site.run >= job.last_run and site.health != "healthy" and site.due > host.due:
        return Wait("unreachable", f"{site.origin} is to be tried again ({site.detail})", site.host, site.due)
    if host.strikes:
        return Wait("backoff", f"{site.host} is in backoff after {host.reason}", site.host, host.due)
    return Wait("delay", f"{site.host} gets its delay between requests", site.host, host.due)
