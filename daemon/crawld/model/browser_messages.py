"""What the engine and the browser's process say to each other."""

from typing import Literal

from msgspec import Struct

from crawld.model.records import Cookie
from crawld.model.tasks import Fault, Headers

Kind = Literal["document", "script", "stylesheet", "data"]
# By origin: the entries of its localStorage and of its sessionStorage.
Storage = dict[str, tuple[dict[str, str], dict[str, str]]]


class SubresourceResponse(Struct, tag=True, array_like=True):
    """The response to a page's request. With no status, the request fails."""

    render: int
    number: int
    url: str = ""  # after redirects
    status: int | None = None
    headers: Headers = []
    compressed: bytes | None = None


class Filling(Struct, array_like=True):
    """A login form's secrets, so it is never logged."""

    fields: dict[str, str]
    secrets: list[str]  # the values that no other origin may see
    origins: list[str]  # whose pages may be given them
    form: str | None  # these two are CSS selectors
    signed_in: str | None


class Render(Struct, tag=True, array_like=True):
    id: int
    url: str
    shell: SubresourceResponse
    visitor: str  # pages that have the same may share a tab
    user_agent: str
    deadline: float | None
    max_bytes: int | None
    wait_for: str | None = None
    cookies: list[Cookie] = []  # that scripts may read
    storage: Storage = {}
    filling: Filling | None = None
    clicks: tuple[str, ...] = ()


class Cancel(Struct, tag=True, array_like=True):
    """No Rendered follows."""

    render: int


class SubresourceRequest(Struct, tag=True, array_like=True):
    """A request that a page wants made."""

    render: int
    number: int
    url: str
    kind: Kind
    headers: dict[str, str]
    posted: bytes | None


class Rendered(Struct, tag=True, array_like=True):
    render: int
    fault: Fault | None = None
    risk: str | None = None  # why the browser is less confined than it should be
    is_lost: bool = False  # with the whole browser, so the page may be a bystander
    url: str = ""  # where the page has ended up
    compressed: bytes | None = None  # its HTML, unless it has left for `url`
    is_blank: bool = False
    error: str | None = None  # the first that its scripts threw
    scrolls_on: bool = False  # or has more to click
    says_loading: bool = False
    refused_stream: str | None = None  # the URL of an event stream or a WebSocket
    # Of a login:
    was_submitted: bool = False
    is_signed_in: bool = False
    has_form: bool = False
    cookies: list[Cookie] = []
    storage: Storage = {}


BrowserCommand = Render | SubresourceResponse | Cancel
BrowserEvent = SubresourceRequest | Rendered
