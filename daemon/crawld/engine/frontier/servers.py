"""The servers behind a domain's many sub-hosts. A wildcard gives one machine any number of names."""

from dataclasses import dataclass

from lru import LRU

from crawld.model.records import Site
from crawld.rules import traps, urls

MOST_HOST_QUEUES = 64
_DOMAINS = 2000
_ADDRESSES_OF_A_DOMAIN = 64


@dataclass(slots=True, eq=False)
class Server:
    """A pace that host queues keep together, beside their hosts' own."""

    address: str | None = None
    due: float = 0.0
    in_flight: int = 0
    host_queues: int = 0


class Servers:
    """Owns the servers that are known of each domain."""

    def __init__(self) -> None:
        self._by_domain: LRU[str, list[Server]] = LRU(_DOMAINS)

    def of(self, site: Site, address: str | None = None) -> Server | None:
        """None if the site keeps no pace but its own. Until it has answered, it is taken to be on the first."""
        if site.subhost <= traps.FREE_SUBHOSTS or site.seeded:
            return None
        known = self._by_domain.setdefault(urls.domain(site.hostname), [Server()])
        first = known[0]
        first.address = first.address or address
        found = next((server for server in known if address in (None, server.address)), None)
        if found is None and len(known) < _ADDRESSES_OF_A_DOMAIN:
            known.append(found := Server(address))
        return found or first
