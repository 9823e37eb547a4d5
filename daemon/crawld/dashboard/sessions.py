"""The cookie that a browser gets for the token. Browsers show it to every port of the host, so it must be no key."""

import hmac
import ipaddress
import sys
import time
from functools import lru_cache
from pathlib import Path

_LIFETIME = 7 * 86400


class Sessions:
    """A session is signed for one address of the dashboard and, on this machine, for the user who opened it."""

    def __init__(self, token: str, port: int) -> None:
        self._token = token
        self._port = port

    def begin(self, host: str, peer: tuple[str, int]) -> str:
        return self._signed(str(int(time.time()) + _LIFETIME), host, peer)

    def is_valid(self, cookie: str, host: str, peer: tuple[str, int]) -> bool:
        end = cookie.partition(".")[0]
        is_ours = hmac.compare_digest(
            cookie.encode(errors="replace"), self._signed(end, host, peer).encode(errors="replace")
        )
        return is_ours and int(end) > time.time()

    def _signed(self, end: str, host: str, peer: tuple[str, int]) -> str:
        user = _user_behind(*peer, self._port, int(time.monotonic()))
        signed = f"{end} {host} {peer[0] if user is None else user}".encode(errors="replace")
        return f"{end}.{hmac.digest(self._token.encode(), signed, 'sha256').hex()}"


@lru_cache(maxsize=64)
def _user_behind(address: str, port: int, own_port: int, _second: int) -> int | None:
    """The owner of the connection's other end. None if that is on another machine."""
    peer = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(peer, ipaddress.IPv6Address):
        peer = peer.ipv4_mapped or peer
    if not peer.is_loopback:
        return None
    # The kernel spells an address in words of four bytes, each in the machine's own order.
    words = [peer.packed[start : start + 4] for start in range(0, len(peer.packed), 4)]
    local = "".join(f"{int.from_bytes(word, sys.byteorder):08X}" for word in words) + f":{port:04X}"
    for table in filter(Path.exists, (Path("/proc/self/net/tcp"), Path("/proc/self/net/tcp6"))):
        with table.open() as lines:
            for fields in (line.split() for line in lines if local in line):
                if fields[1].endswith(local) and fields[2].endswith(f":{own_port:04X}"):
                    return int(fields[7])
    return None
