"""Which of its hosts a node lets go of: those that it does not use, that others ask for, or that exceed its share."""

import math
from collections.abc import Mapping

from crawld.cluster.leases import Leases
from crawld.engine.coordinator import Situation
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Member

_SLACK = 1.05  # counts waver, and each handover costs a connection and a robots.txt


def able(peers: list[Member], job: ActiveJob) -> list[Member]:
    return [peer for peer in peers if job.name in peer.facts.rates and not peer.facts.trouble]


def surplus(leases: Leases, peers: list[Member], situation: Situation) -> dict[str, int | None]:
    """Each with the node that it is for, if it is for a certain one."""
    sending = [job for job in situation.sending if job.id not in leases.shunned]
    wanted, counts = leases.stats()
    hosts: dict[str, int | None] = {name: None for name in wanted if name in situation.hosts_in_use}
    needed = {name for job in sending for name in situation.hosts_of(job)}
    for job in situation.jobs:
        mine = situation.hosts_of(job)
        if job not in sending:
            hosts |= {name: None for name in mine if name not in needed}
        elif others := able(peers, job):
            threads = {leases.node: situation.threads} | {peer.id: peer.facts.threads for peer in others}
            held = {node: counts.get((node, job.id), 0) for node in threads}
            hosts |= zip(reversed(mine), recipients(leases.node, held, threads), strict=False)
    return hosts


def recipients(own: int, held: Mapping[int, int], threads: Mapping[int, int]) -> list[int]:
    """A node for each host that `own` should hand over. All nodes come to the same plan, so no host moves twice."""
    each_thread = sum(held.values()) / sum(threads.values())
    shares = {node: round(each_thread * threads[node], 6) for node in sorted(held)}
    targets = {node: math.floor(share) for node, share in shares.items()}
    # What rounding leaves over stays where it is, if it can.
    takers = sorted(shares, key=lambda node: (held[node] <= targets[node], targets[node] - shares[node]))
    for node in takers[: sum(held.values()) - sum(targets.values())]:
        targets[node] += 1
    is_anyone_short = any(held[node] * _SLACK < targets[node] for node in held)
    if not is_anyone_short and held[own] <= _SLACK * math.ceil(shares[own]):
        return []
    donors = [node for node in shares for _ in range(held[node] - targets[node])]
    needy = [node for node in shares for _ in range(targets[node] - held[node])]
    return [recipient for donor, recipient in zip(donors, needy, strict=True) if donor == own]
