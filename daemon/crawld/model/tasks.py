"""What goes into a worker and what comes out. All of it can cross a process boundary."""

from typing import Any, Literal

from msgspec import Struct, json
from msgspec.structs import astuple

from crawld.model.reasons import Reason
from crawld.model.records import Placeholder

Headers = list[tuple[str, str]]
# A part is what a page's scripts ask for, and an issuer is a certificate that a server leaves out.
Purpose = Literal["page", "sitemap", "robots", "probe", "part", "login", "issuer"]


class Comparison(Struct, frozen=True, array_like=True):
    """Which parts of a page count when two versions are compared."""

    watch: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_text: tuple[str, ...] = ()
    drop_params: tuple[str, ...] = ()

    @property
    def has_rules(self) -> bool:
        """Of the user's own, which need a time limit, and may hide much of a page."""
        return bool(self.watch or self.ignore or self.ignore_text)


class ExtractionRules(Struct, frozen=True, array_like=True):
    """A job's rules for what is worked out from a body, as they are spelled."""

    content: str | None = None
    extract: dict[str, Any] = {}
    items: dict[str, Any] = {}


class LoginSelectors(Struct, frozen=True, array_like=True):
    """How to know a job's login form, and a page that is signed in. It holds no secret."""

    fields: tuple[str, ...]
    form: str | None = None  # these two are XPaths
    signed_in: str | None = None


class CaFile(Struct, frozen=True, array_like=True):
    """A job's `ca_file`. Its checksum keeps a file that was edited from being found in a cache."""

    path: str
    checksum: int


class FetchSettings(Struct, frozen=True, array_like=True):
    """The settings of a job that a worker needs."""

    agent_token: str
    connect_timeout: float | None
    read_timeout: float | None
    deadline: float | None
    max_bytes: int | None
    proxy: str | None
    ca_file: CaFile | None
    content_types: tuple[str, ...]
    skip_types: tuple[str, ...]
    suspect_patterns: tuple[str, ...]
    min_bytes: int
    keep_bodies: bool
    keep_links: bool
    comparison: Comparison
    selectors: tuple[tuple[str, str], ...] = ()  # each one's setting and XPath, for `Page.matched`
    has_credentials: bool = False
    private_addresses: str | tuple[str, ...] = "never"
    soft_404: bool = True
    json_links: tuple[str, ...] = ()
    kept_fields: tuple[str, ...] = ()  # to be worked out now, since the body is not kept
    extraction: bytes = b"[]"  # ExtractionRules as JSON, so that these settings can be hashed
    has_items: bool = False
    extracts: bool = False  # it has `extract` or `items`
    finds_assets: bool = False
    keeps_exchanges: bool = False
    render: str = "never"
    login: LoginSelectors | None = None

    @property
    def extraction_rules(self) -> ExtractionRules:
        return json.decode(self.extraction, type=ExtractionRules)


class Access(Struct, frozen=True, array_like=True):
    """Which addresses that are not public a request may connect to."""

    private: bool = False
    link_local: bool = False
    networks: tuple[str, ...] = ()
    list_start: str | None = None  # private addresses are allowed if this host has one too


class UrlPatterns(Struct, frozen=True, array_like=True):
    """A job's regular expressions for URLs."""

    include: tuple[str, ...]
    exclude: tuple[str, ...]
    priority: tuple[str, ...] = ()
    follow_only: tuple[str, ...] = ()


class Fetch(Struct, tag=True, array_like=True):
    """One request. It carries credentials, so it is never logged."""

    id: int
    purpose: Purpose
    url: str
    headers: dict[str, str]
    fetch_settings: FetchSettings
    access: Access
    known_digest: bytes | None = None  # a response with this `Page.fingerprint` needs no parse
    known_content: bytes | None = None  # a page with this `Page.content_hash` needs no comparison
    has_copy: bool = False
    trap_kind: str | None = None  # asks for `Page.text_hashes`
    is_seed: bool = False  # may turn out to be a sitemap
    is_given: bool = False  # by the user, and not found through a link
    wants_overlap: bool = False  # since no stored body is going to be compared with the page
    placeholders: list[Placeholder] = []  # that the page may be
    is_start: bool = False
    may_lack_a_topic: bool = False  # a wiki that has never had a start topic still has its menu there
    patterns: UrlPatterns | None = None  # that the URL has yet to be held against
    max_rate: int | None = None  # of all fetches together
    is_asset: bool = False
    posted: bytes | None = None  # the body, which makes it a POST
    by_curl: bool = False
    is_polled: bool = False  # asks for `Page.watched`
    wants_body: bool = False  # as `Result.compressed_body`, if it is a page
    upgraded: str | None = None  # the https URL that HSTS puts in its place, without a request
    is_rendered: bool = False  # so it is only read, and the body is the browser's
    plain: "Body | None" = None  # what the site sent for that. It asks for `Page.gain`


class Body(Struct, array_like=True):
    """A compressed body, with what it takes to read it."""

    compressed: bytes
    content_type: str
    encoding: str | None


class Compare(Struct, tag=True, array_like=True):
    """Asks whether two bodies of one URL differ in a way that counts, and what became of the page if so."""

    id: int
    url: str
    old: Body | None  # None if it was not kept
    new: Body
    comparison: Comparison
    earlier_edits: bytes | None = None  # of the old body, if one of the last visits brought it
    extraction: bytes = b"[]"  # as in FetchSettings
    summary: bytes | None = None  # of the new body, if that is HTML
    content_hash: bytes | None = None  # of the new body


class Fault(Struct, array_like=True):
    """Why a task gave no usable response. `reason` is a Reason, or an HTTP status."""

    reason: str
    detail: str  # a sentence for people
    subject: str | None = None  # what code needs to know of it: the media type, the setting or the software


CRASHED = Fault(Reason.CRASHED, "the process that worked on it died or hung")


class Refusal(Struct):
    """How a URL ends without a request: it is skipped, it fails, or it is not due and stays ok."""

    outcome: Literal["skipped", "failed", "ok"]
    fault: Fault | None = None


class Block(Struct, array_like=True, frozen=True):
    """A paragraph, a cell or a link of a page's copy."""

    key: int  # a hash of its words
    shape: int  # the same, with all numbers alike
    size: float  # in words. Those of links and of the title count for little
    is_kept: bool  # most of it is in the new page too


class Overlap(Struct, array_like=True):
    """What a changed page has kept of its copy's text, and what it has gained. rules/own_text.py weighs it."""

    similarity_hash: int  # equal for pages that say the same, but for numbers, days and their own URLs
    former: int = 0  # equal for pages that were one page before
    is_blank: bool = False
    is_edit: bool = False  # it has kept its title and all its blocks
    blocks: list[Block] | None = None  # None if the copy's text is not stored
    old_title: list[int] = []  # hashes of the words
    new_title: list[int] = []
    gained: list[int] = []  # hashes of a sample of its new phrases
    gained_size: float = 0.0


class Page(Struct, array_like=True):
    """A complete body and what was read from it."""

    digest: bytes
    size: int
    content_type: str
    fingerprint: bytes = b""  # of the digest, and the headers that say how to read the body
    compressed: bytes | None = None
    encoding: str | None = None
    title: str | None = None
    description: str | None = None
    links: list[str] = []
    compressed_links: bytes | None = None
    noindex: bool = False
    nofollow: bool = False
    view_digest: bytes | None = None  # stands in for a body that is not kept, when versions are compared
    content_hash: bytes | None = None  # of the body without its noise and of the job's values; then of the headers
    is_noise: bool = False  # it differs from its copy in nothing else
    summary: bytes | None = None  # a compressed compare.Summary, so that the comparison need not parse the body again
    text_hashes: list[int] = []  # hashes of what the page says, by which traps are told from content
    traits: int = 0
    matched: int | None = None
    logout_links: list[str] = []
    asking_links: list[str] = []  # that ask the user to confirm
    software: str | None = None
    canonical: str = ""
    fields: str | None = None
    problem: str | None = None
    repeats_its_path: bool = False  # it has a relative link that leads ever deeper
    assets: list[str] = []
    compressed_assets: bytes | None = None
    rendering: bytes | None = None
    kind: str | None = None  # of one that has scripts, if evidence decides whether they are run
    gain: int = 0  # by those scripts
    edits: bytes | None = None
    remark: str | None = None  # what its scripts did not get
    placeholder: Placeholder | None = None  # the known one that it looks like
    shows_signed_in: bool | None = None  # None if the job has no `signed_in`, or the page was not searched for it
    feeds: list[str] = []  # that a seed announces
    watched: bytes | None = None  # a hash of what the job's `watch`, `extract` and `items` find


class Form(Struct, array_like=True):
    """A login form, as a browser would send it untouched."""

    action: str
    is_posted: bool
    is_multipart: bool
    encoding: str
    values: list[tuple[str, str]]


class LoginPage(Struct, array_like=True):
    """What a page says of the session."""

    form: Form | None = None
    relay: Form | None = None  # one that sends itself, as a single sign-on's does
    is_signed_in: bool = False  # by the job's `signed_in` or, without that, by a link to log out
    says_it_failed: bool = False
    other_fields: list[str] = []  # of a form with a password that lacks some of the job's


class Sitemap(Struct, array_like=True):
    """The pages of a sitemap, each with its `lastmod`, and the sitemaps that it names."""

    pages: list[tuple[str, float | None]] = []
    sitemaps: list[str] = []
    cut_short: str | None = None
    sitemap_dates: dict[str, float] = {}


class RobotsFile(Struct, array_like=True):
    """What a robots.txt says to one crawler. Each rule is whether it allows, and its pattern."""

    rules: list[tuple[bool, str]] = []
    delay: float = 0.0
    sitemaps: list[str] = []


class Result(Struct, array_like=True):
    """All that came of a task."""

    id: int
    sent_at: float | None = None  # on the monotonic clock, which all processes share
    status: int | None = None
    headers: Headers = []
    set_cookies: list[str] = []
    wire_bytes: int = 0
    fault: Fault | None = None
    suspicion: Fault | None = None
    location: str | None = None
    page: Page | None = None
    sitemap: Sitemap | None = None
    robots: RobotsFile | None = None
    unchanged: bool = False
    overlap: Overlap | None = None
    refusal: Refusal | None = None  # the task's `patterns` made the request needless
    is_follow_only: bool = False  # by those patterns
    address: str | None = None  # of the server, or of the proxy
    may_test_cookies: bool = False  # the redirect may have no other purpose
    request: Headers | None = None  # for the archive: those of its headers that are no credentials
    compressed_body: bytes | None = None  # of a part, or for the archive of a response that is no page
    shell: Body | None = None  # of a page that may be rendered. If it must be, there is no `page` yet
    lack: Fault | None = None  # a part that the good copy had has failed, so no other page is accepted
    side_requests: int = 0  # that its scripts made
    login: LoginPage | None = None
    edits: bytes | None = None  # these two are of a comparison
    is_noise: bool = False
    is_session_alive: bool = False  # so a login wall is no sign that the job must log in again
    had_company: bool = False  # other tasks were in the process that died

    def values(self, name: str) -> list[str]:
        """Those of all headers of that name, which is given in lower case."""
        return [value for key, value in self.headers if key.lower() == name]

    def header(self, name: str) -> str | None:
        """The first header of that name, which is given in lower case."""
        for key, value in self.headers:
            if key.lower() == name:
                return value
        return None


class Read(Struct, tag=True, array_like=True):
    """Asks for a body that is at hand to be read as the response to a request."""

    id: int
    fetch: Fetch
    head: Result
    compressed: bytes


Task = Fetch | Compare | Read


class FetchError(Exception):
    """Ends the work on one URL, with the fault to record."""

    def __init__(self, reason: str, detail: str, subject: str | None = None) -> None:
        super().__init__(detail)
        self.fault = Fault(reason, detail, subject)

    def __reduce__(self) -> tuple[type["FetchError"], tuple[Any, ...]]:
        return FetchError, astuple(self.fault)
