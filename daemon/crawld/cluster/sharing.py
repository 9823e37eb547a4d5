"""Which of its hosts a node lets go of: those that it does not use, that others ask for, or that exceed its share."""

import math

from crawld.cluster.leases import Leases
from crawld.engine.coordination import Situation
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Member

_SLACK = 1.05  # counts waver, and each handover costs a connection and a robots.txt


def able(peers: list[Member], job: ActiveJob) -> list[Member]:
    return [peer for peer in peers if job.name in peer.facts.rates and not peer.facts.trouble]


def surplus(leases: Leases, peers: list[Member], situation: Situation) -> list[str]:
    sending = [job for job in situation.sending if job.id not in leases.shunned]
    counts = leases.counts()
    hosts = [name for name in leases.wanted() if name in situation.hosts_in_use]
    needed = {name for job in sending for name in situation.hosts_of(job)}
    for job in situation.jobs:
        mine = situation.hosts_of(job)
        if job not in sending:
            hosts += [name for name in mine if name not in needed]
        elif others := able(peers, job):
            own = counts.get((leases.node, job.id), 0)
            fair = _fair_share(
                own, situation.threads, [(counts.get((p.id, job.id), 0), p.facts.threads) for p in others]
            )
            hosts += mine[fair:] if min(len(mine), own) > _SLACK * fair else []
    return hosts


def _fair_share(own: int, threads: int, others: list[tuple[int, int]]) -> int:
    """`others` has the hosts and the threads of each other node."""
    each_thread = (own + sum(held for held, _ in others)) / (threads + sum(count for _, count in others))
    is_anyone_idle = any(not held and each_thread * count >= 1 for held, count in others)
    return max((math.floor if is_anyone_idle else math.ceil)(round(each_thread * threads, 6)), 1)
