"""DNS with a timeout and a cache."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from lru import LRU

from crawld.http import local_failures
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.rules import urls

_LIFETIME = 300.0
_CAPACITY = 32_768


def system_lookup(name: str) -> list[str]:
    # As bytes, because Python would apply its outdated IDNA rules to a string.
    answers = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


def found(name: str, answer: Future[list[str]], timeout: float | None) -> list[str]:
    """Raises FetchError."""
    try:
        return answer.result(timeout)
    except TimeoutError:
        raise FetchError(Reason.DNS_UNAVAILABLE, f"DNS did not answer for {name} in time") from None
    except OSError as error:
        reason = "dns_unavailable" if error.errno == socket.EAI_AGAIN else "dns"
        raise FetchError(reason, f"cannot resolve {name}: {error.strerror}") from None


class Resolver:
    """getaddrinfo cannot be interrupted, so it runs in threads that may be left behind."""

    def __init__(
        self, lookup: Callable[[str], list[str]] = system_lookup, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._lookup = lookup
        self._clock = clock
        self._lock = threading.Lock()
        self._answers: LRU[str, tuple[float, Future[list[str]]]] = LRU(_CAPACITY)

    def addresses(self, name: str, timeout: float | None) -> list[str]:
        return [name] if urls.is_address(name) else found(name, self.ask(name), timeout)

    def ask(self, name: str) -> Future[list[str]]:
        with self._lock:
            expires, answer = self._answers.get(name, (0.0, None))
            if answer is None or self._clock() > expires or (answer.done() and answer.exception()):
                answer = Future()
                try:
                    threading.Thread(target=self._resolve, args=(name, answer), name="dns", daemon=True).start()
                except RuntimeError:
                    raise FetchError(Reason.OWN_TROUBLE, local_failures.NO_THREAD) from None
                self._answers[name] = self._clock() + _LIFETIME, answer
            return answer

    def _resolve(self, name: str, answer: Future[list[str]]) -> None:
        try:
            answer.set_result(self._lookup(name))
        except Exception as error:
            answer.set_exception(local_failures.behind(error) or local_failures.of_files() or error)
