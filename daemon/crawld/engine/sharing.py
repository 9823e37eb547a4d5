"""Which of its hosts a node lets go of: those that it does not use, that others ask for, or that exceed its share."""

import math
from typing import TYPE_CHECKING

from crawld.engine.job import ActiveJob
from crawld.model.records import Member

if TYPE_CHECKING:
    from crawld.engine.crawl import Crawl

_SLACK = 1.05  # counts waver, and each handover costs a connection and a robots.txt


def able(peers: list[Member], job: ActiveJob) -> list[Member]:
    return [peer for peer in peers if job.name in peer.facts.rates and not peer.facts.trouble]


def share(crawl: "Crawl", peers: list[Member], sending: list[ActiveJob], *, is_cut_off: bool) -> None:
    leases, frontier = crawl.hosts.leases, crawl.frontier
    assert leases
    leases.strangers = {job.id: [p.id for p in peers if job.name not in p.facts.rates] for job in sending}
    leases.shunned = {job.id for job in sending if is_cut_off and able(peers, job)}
    if peers and leases.held:
        sending = [job for job in sending if job.id not in leases.shunned]
        counts, threads = leases.counts(), crawl.config.daemon.threads
        surplus = [host for name in leases.wanted() if (host := crawl.hosts.active(name))]
        in_use = {lane.host for job in sending for lane in frontier.lanes(job)}
        for job in crawl.jobs.values():
            mine = list(dict.fromkeys(lane.host for lane in frontier.lanes(job) if not lane.host.is_leaving))
            if job not in sending:
                surplus += [host for host in mine if host not in in_use]
            elif others := able(peers, job):
                held = {peer.id: counts.get((peer.id, job.id), 0) for peer in others}
                own = counts.get((leases.node, job.id), 0)
                each_thread = (own + sum(held.values())) / (threads + sum(peer.facts.threads for peer in others))
                is_anyone_idle = any(not held[peer.id] and each_thread * peer.facts.threads >= 1 for peer in others)
                fair = max((math.floor if is_anyone_idle else math.ceil)(round(each_thread * threads, 6)), 1)
                surplus += mine[fair:] if min(len(mine), own) > _SLACK * fair else []
        for host in surplus:
            frontier.give_up(host, crawl.clock.now())
    if crawl.hosts.has_spare_leases:
        with crawl.transaction():
            pass  # each one gives them back
