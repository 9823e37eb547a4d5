"""Why a URL gave no page: each reason once, with all that follows from it."""

from enum import Flag, StrEnum, auto
from typing import NamedTuple

from crawld.model.records import PendingKind


class Reason(StrEnum):
    """The words that users see. An HTTP status is a reason too, spelled `http_404`."""

    # No connection was made.
    DNS = auto()
    DNS_UNAVAILABLE = auto()
    NO_ROUTE = auto()
    REFUSED = auto()
    CONNECT_TIMEOUT = auto()
    PROXY = auto()
    # The request failed.
    TIMEOUT = auto()
    DEADLINE = auto()
    RESET = auto()
    TRUNCATED = auto()
    BAD_ANSWER = auto()
    TLS = auto()
    PROXY_REFUSED = auto()
    CRASHED = auto()
    CERTIFICATE = auto()
    BAD_HOST = auto()
    BAD_REDIRECT = auto()
    TOO_MANY_REDIRECTS = auto()
    TOO_LARGE = auto()
    TOO_COMPLEX = auto()
    TOO_MANY_LINKS = auto()
    TOO_SLOW = auto()  # one of the job's patterns or selectors was
    ROBOTS_UNAVAILABLE = auto()
    RESTING = auto()
    RENDER_FAILED = auto()  # a page's script or data could not be read
    DATA_MISSING = auto()  # what its good copy was made of is not found
    UNSETTLED = auto()  # its scripts loop, crash the tab or show nothing
    NO_BROWSER = auto()
    LOGIN_FAILED = auto()
    INTERNAL = auto()
    OWN_TROUBLE = auto()  # of this machine. The request is taken back, so no URL ends with it
    # The response is not the page, or may not be.
    SOFT_404 = "soft_404"
    CHALLENGE = auto()
    LOGIN_WALL = auto()
    PATTERN = auto()
    TOO_SMALL = auto()
    UNDECIDED = auto()
    HELD_BACK = auto()
    # The file is kept, and its text cannot be read.
    DAMAGED_DOCUMENT = auto()
    LOCKED_DOCUMENT = auto()
    # A rule leaves the URL out.
    OUT_OF_SCOPE = auto()
    EXCLUDED = auto()
    TOO_DEEP = auto()
    URL_TOO_LONG = auto()
    DROPPED_PARAM = auto()
    LOGOUT = auto()
    ASKS_FIRST = auto()
    EDIT_FORM = auto()
    TRAP = auto()
    ROBOTS = auto()
    NOINDEX = auto()
    CONTENT_TYPE = auto()
    FOLLOW_ONLY = auto()
    PRIVATE_ADDRESS = auto()
    LOGIN_FORM = auto()
    SITEMAP = auto()
    MAX_PAGES = auto()
    MAX_DURATION = auto()
    CANCELLED = auto()
    NOT_DUE = auto()
    UNCONFIRMED = auto()  # an asset that only stale copies embed, so the run has not asked for it
    UNUSED = auto()  # an asset that nothing embeds any more


class Is(Flag):
    NOTHING_SPECIAL = 0
    RETRIED = auto()  # the same request may succeed later
    RETRIED_ONCE = auto()  # at most, since each attempt takes long
    UNCONNECTED = auto()  # so the fault may lie in our own network
    OUR_NETWORK = auto()  # even when no other origin can be asked
    OF_THE_ORIGIN = auto()  # a streak of them suggests that the whole origin is down, though they are not retried
    A_SKIP = auto()  # a worker found it, and it is the job's own settings that turn the URL away
    DECIDED_AGAIN = auto()  # when the URL is met by another path
    UNDONE_BY_ADDING = auto()  # giving the URL as a seed queues it again
    LEADING_ON = auto()  # the page was read, and its links count
    NEVER_ASKED = auto()  # no request is made for it, and none is wanted
    EXCUSED = auto()  # a seed that ends so needs no warning of its own


class Consequences(NamedTuple):
    traits: Is = Is.NOTHING_SPECIAL
    removed_as: str | None = None  # the page loses its copy, and the change has this reason
    pending_as: PendingKind | None = None  # the site brought that about, so it waits for the end of the run
    reviewed_by: tuple[str, ...] = ()  # settings whose change gives the URL another chance


_NO_CONNECTION = Is.RETRIED | Is.UNCONNECTED
_BY_RULE = Is.DECIDED_AGAIN | Is.NEVER_ASKED
_TIMED_SETTINGS = (
    "include",
    "exclude",
    "priority",
    "follow_only",
    "suspect_patterns",
    "watch",
    "ignore",
    "ignore_text",
    "extract",
    "items",
    "content",
)
_RENDER_SETTINGS = ("render", "render_wait", "render_click", "exclude")
_SCOPE_SETTINGS = ("scope", "include", "exclude", "max_depth")

CONSEQUENCES: dict[str, Consequences] = {
    Reason.DNS: Consequences(Is.RETRIED),  # a name server has answered, so our network is up
    Reason.DNS_UNAVAILABLE: Consequences(_NO_CONNECTION | Is.OUR_NETWORK),
    Reason.NO_ROUTE: Consequences(_NO_CONNECTION | Is.OUR_NETWORK),
    Reason.REFUSED: Consequences(Is.RETRIED),  # and here the host has
    Reason.CONNECT_TIMEOUT: Consequences(_NO_CONNECTION),
    Reason.PROXY: Consequences(_NO_CONNECTION | Is.OUR_NETWORK),
    Reason.TIMEOUT: Consequences(Is.RETRIED),
    Reason.DEADLINE: Consequences(Is.RETRIED),
    Reason.RESET: Consequences(Is.RETRIED),
    Reason.TRUNCATED: Consequences(Is.RETRIED),
    Reason.BAD_ANSWER: Consequences(Is.RETRIED),
    Reason.TLS: Consequences(Is.RETRIED),
    Reason.PROXY_REFUSED: Consequences(Is.RETRIED),
    Reason.CRASHED: Consequences(Is.RETRIED),
    Reason.RENDER_FAILED: Consequences(Is.RETRIED | Is.EXCUSED, reviewed_by=_RENDER_SETTINGS),
    Reason.UNSETTLED: Consequences(Is.RETRIED | Is.RETRIED_ONCE | Is.EXCUSED, reviewed_by=_RENDER_SETTINGS),
    Reason.DATA_MISSING: Consequences(Is.EXCUSED),
    Reason.NO_BROWSER: Consequences(Is.EXCUSED, reviewed_by=("render",)),
    Reason.LOGIN_FAILED: Consequences(Is.EXCUSED, reviewed_by=("login",)),
    Reason.LOGIN_WALL: Consequences(reviewed_by=("login",)),
    Reason.CERTIFICATE: Consequences(Is.OF_THE_ORIGIN),
    Reason.TOO_LARGE: Consequences(reviewed_by=("max_bytes",)),
    Reason.TOO_SLOW: Consequences(Is.EXCUSED, reviewed_by=_TIMED_SETTINGS),
    Reason.ROBOTS_UNAVAILABLE: Consequences(reviewed_by=("robots",)),
    Reason.SOFT_404: Consequences(reviewed_by=("soft_404",)),
    Reason.HELD_BACK: Consequences(Is.EXCUSED),
    Reason.OUT_OF_SCOPE: Consequences(_BY_RULE, "excluded", "unscoped", _SCOPE_SETTINGS),
    Reason.EXCLUDED: Consequences(_BY_RULE | Is.EXCUSED, "excluded", reviewed_by=_SCOPE_SETTINGS),
    Reason.TOO_DEEP: Consequences(Is.DECIDED_AGAIN, "excluded", "unscoped", _SCOPE_SETTINGS),
    Reason.URL_TOO_LONG: Consequences(_BY_RULE, reviewed_by=_SCOPE_SETTINGS),
    Reason.DROPPED_PARAM: Consequences(_BY_RULE, "excluded"),
    Reason.UNUSED: Consequences(_BY_RULE, "excluded"),
    Reason.LOGOUT: Consequences(_BY_RULE, "excluded"),
    Reason.ASKS_FIRST: Consequences(_BY_RULE, "excluded"),
    Reason.EDIT_FORM: Consequences(_BY_RULE, "excluded"),
    Reason.TRAP: Consequences(Is.DECIDED_AGAIN, reviewed_by=("trap_budget",)),
    Reason.ROBOTS: Consequences(Is.NEVER_ASKED, "forbidden", "forbidden", ("robots",)),
    Reason.NOINDEX: Consequences(Is.LEADING_ON, "noindex", "noindex", ("robots", "robots_meta")),
    Reason.CONTENT_TYPE: Consequences(
        Is.A_SKIP | Is.LEADING_ON, "excluded", "unwanted", ("content_types", "skip_types")
    ),
    Reason.FOLLOW_ONLY: Consequences(Is.LEADING_ON | Is.EXCUSED, "excluded", reviewed_by=("follow_only",)),
    Reason.PRIVATE_ADDRESS: Consequences(Is.A_SKIP, reviewed_by=("private_addresses",)),
    Reason.LOGIN_FORM: Consequences(Is.UNDONE_BY_ADDING | Is.EXCUSED),
    Reason.SITEMAP: Consequences(Is.EXCUSED, "excluded"),
    Reason.MAX_PAGES: Consequences(Is.UNDONE_BY_ADDING | Is.EXCUSED, reviewed_by=("max_pages",)),
    Reason.MAX_DURATION: Consequences(Is.UNDONE_BY_ADDING | Is.EXCUSED),
    Reason.CANCELLED: Consequences(Is.UNDONE_BY_ADDING | Is.EXCUSED),
}
_NONE = Consequences()


def consequences(reason: str | None) -> Consequences:
    return CONSEQUENCES.get(reason or "", _NONE)


def has(reason: str | None, trait: Is) -> bool:
    return trait in consequences(reason).traits
