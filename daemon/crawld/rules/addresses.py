"""Which addresses a request may connect to, so that a page cannot steer crawld into the local network."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

from crawld.model.tasks import Access
from crawld.rules import urls

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
# Clouds' metadata services that live outside the link-local ranges.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "100.100.100.200", "168.63.129.16")))


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address


@lru_cache(maxsize=4096)
def classify(text: str) -> Literal["public", "private", "link-local"]:
    address = _unwrapped(text)
    if address.is_link_local or address in _METADATA:
        return "link-local"
    if address.is_multicast or not address.is_global or address in _PROTOCOL_ASSIGNMENTS:
        return "private"
    return "private" if address.version == 6 and address not in _GLOBAL_UNICAST else "public"


def permits(access: Access, text: str) -> bool:
    kind = classify(text)
    if kind == "public" or (access.private if kind == "private" else access.link_local):
        return True
    return any(_unwrapped(text) in ip_network(network, strict=False) for network in access.networks)


def access_for(
    policy: str | tuple[str, ...], hostname: str, *, is_seed_host: bool, list_start: str | None = None
) -> Access:
    """What the setting `private_addresses` grants to requests for one host name.

    A seed that came in a list may be private only if the list's first host is. Dead domains often resolve to loopback.
    """
    if policy == "seeds" and is_seed_host and list_start:
        if (address := plain_address(list_start)) is None:
            return Access(list_start=list_start)
        is_seed_host = classify(address) != "public"
    if isinstance(policy, str):
        always = policy == "always"
        return Access(private=always or (policy == "seeds" and is_seed_host), link_local=always)
    networks = tuple(item for item in policy if _is_network(item))
    names = {urls.canonical(f"http://{item}/") for item in policy if item not in networks}
    return Access(private=f"http://{hostname}/" in names, networks=networks)


def plain_address(name: str) -> str | None:
    """The address that a name stands for without a lookup."""
    if urls.is_address(name):
        return name
    return "127.0.0.1" if name.rstrip(".").rpartition(".")[2] == "localhost" else None


def is_of_an_intranet(name: str, found: list[str]) -> bool:
    """A public name that resolves to this machine is a dead domain, and none."""
    is_parked = urls.is_public_name(name) and any(
        address.is_loopback or address.is_unspecified for address in map(_unwrapped, found)
    )
    return not is_parked and all(classify(address) == "private" for address in found)


def _is_network(text: str) -> bool:
    try:
        ip_network(text, strict=False)
    except ValueError:
        return False
    return True
