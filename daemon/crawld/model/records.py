"""The rows of the store, as values.

Fields named `due` are on the engine's steady clock, and `wait` is that timer's whole length.
Fields that end in `_at` are wall-clock seconds since the epoch.
"""

from typing import Any, Literal, NamedTuple, TypedDict

from msgspec import Struct, msgpack

Outcome = Literal["queued", "ok", "redirect", "suspect", "failed", "gone", "skipped", "undecided"]
Change = Literal["new", "changed", "moved", "gone", "removed"]
Delivery = Change | Literal["restated"]  # why an output gets a page
Phase = Literal["seeds", "links", "orphans", "leftovers", "closing"]
Health = Literal["healthy", "failing", "unreachable", "given_up"]
# A page that a run confirms without a request, and a URL that may have killed a process.
Handling = Literal["not_due", "quarantined"]
PendingKind = Literal[
    "missing", "forbidden", "noindex", "unwanted", "redirected", "replaced", "blank", "unlisted", "unscoped", "newcomer"
]
LinkKind = Literal["links", "leads", "sitemaps", "dates", "assets"]
Finding = dict[str, Any]  # a warning or a hint, as users get it

# Why a URL is a seed: the bits of `Url.seed`.
SEED_REDIRECT = 1
SEED_ADDED = 2
SEED_LISTED = 4  # in the job's `seeds`
SEED_FILED = 8  # in the job's `seed_file`
SEED_GIVEN = SEED_ADDED | SEED_LISTED | SEED_FILED

# What is known of a URL beside its outcome: the bits of `Url.traits`.
NEEDS_SCRIPTS = 1
LOGIN_FORM = 2
NOFOLLOW = 4  # and it has links
CUT_SHORT = 8  # a sitemap that breaks off, or is over the limits
LOGS_OUT = 16  # by the words of a link to it
UNSCREENED = 32  # `include` and `exclude` were too slow for the engine, so a worker asks them before the request
DAMAGED = 64  # its copy cannot be read, so the next response is asked for whole and stored anew
UNREADABLE = 2048  # a document whose text cannot be read
VOUCHED_FOR = 128  # a sitemap that a robots.txt of the scope leads to, on whatever host
NO_REFERER_ABROAD = 256  # these three are its referrer policy
NO_REFERER_AT_HOME = 512
NO_PATH_IN_REFERER = 1024
EMBEDDED = 4096  # so it is an asset, if it cannot be a page
NO_PAGE = 8192  # an asset that was tried as a page, and turned away for its response
SUBRESOURCE_DENIED = 16384  # the job's rules kept its scripts from something that they may need
SUBRESOURCE_MISSING = 32768  # another site did not give them something
SCROLLS_ON = 65536  # it was still growing at the limit of scrolling
WATCHED = 131072  # today's `watch` has found something in a copy of it
NO_JSON_LINKS = 262144  # it is data without any of the fields that `json_links` names
WIKI_TOPIC = 524288  # a seed that has shown a topic of a DokuWiki
IS_DATA = 1 << 20  # JSON or XML, that the job's selectors or `items` were tried on
HAS_ITEMS = 1 << 21  # its last confirmed copy, by today's `items`
HAD_ITEMS = 1 << 22  # any of its copies
JUST_LOST_ITEMS = 1 << 23  # it had some on the visit before the last, and none on the last
UNLINKED = 1 << 24  # the last full run did not come to it from the seeds
ASKS_FIRST = 1 << 25  # a link to it asks the user to confirm, so a request may delete something
IN_SITEMAP = 1 << 26  # since the last full run began
COMPARED_WHOLE = 1 << 27  # a file that is no HTML, and to which `watch` or `ignore` cannot be applied
MAY_NEED_SCRIPTS = 1 << 28  # it has text of its own, and seems to leave a part to them
STILL_LOADING = 1 << 29  # rendered, it still says so
DATED = 1 << 30  # a sitemap has given its `lastmod` since the last full run began
DATE_HOLDS = 1 << 31  # by that date, the copy that it had when the run began was up to date
MISDATED = 1 << 32  # it has once changed under the same date, so its dates say nothing
SAME_VALIDATORS = 1 << 33  # its last change came under the same ETag or Last-Modified
UNCONDITIONAL = 1 << 34  # its origin does that, so it is asked for without them
FOLLOW_ONLY = 1 << 35  # it matches `follow_only`
ITEM_TRAITS = HAS_ITEMS | HAD_ITEMS | JUST_LOST_ITEMS
# The statistics at the end of a run look at the URLs that have one of these.
NOTABLE_TRAITS = (
    NEEDS_SCRIPTS | NOFOLLOW | CUT_SHORT | UNREADABLE | SUBRESOURCE_DENIED | SUBRESOURCE_MISSING | SCROLLS_ON
)
NOTABLE_TRAITS |= NO_JSON_LINKS | COMPARED_WHOLE | MAY_NEED_SCRIPTS | STILL_LOADING
# The others are read from each response.
LASTING_TRAITS = LOGS_OUT | DAMAGED | EMBEDDED | NO_PAGE | WATCHED | ITEM_TRAITS | UNLINKED | ASKS_FIRST | IN_SITEMAP
LASTING_TRAITS |= DATED | DATE_HOLDS | MISDATED | SAME_VALIDATORS | UNCONDITIONAL | FOLLOW_ONLY

MATCHED_BITS = 62  # as many as `Url.matched` can have in a database


class Url(Struct, gc=False):
    """A URL of one job. Its last attempt is kept apart from its last good version."""

    id: int
    site: int
    url: str
    depth: int
    run: int  # the last run that met it
    outcome: Outcome = "queued"
    seed: int = 0
    referrer: int | None = None
    sitemap: bool = False
    family: int | None = None  # the trap budget that it draws on
    hops: int = 0
    attempts: int = 0
    due: float | None = None
    wait: float | None = None
    reason: str | None = None  # a Reason, or an HTTP status
    detail: str | None = None
    status: int | None = None
    tried_at: float | None = None
    target: int | None = None  # where it redirects
    response: int | None = None  # the last stored response of any kind
    version: int | None = None  # the good copy, which exports show
    fetched_at: float | None = None  # when the site last confirmed that copy
    digest: bytes | None = None  # of the last good response's body, with the headers that say how to read it
    etag: str | None = None
    last_modified: str | None = None
    misses: int = 0  # runs in a row that found the copy's page missing
    changed_at: float | None = None
    revisit_after: float | None = None  # the adaptive interval
    hinted_at: float | None = None  # a sitemap, a poll or the user has said that it may have changed by then
    variant: int = 0  # the job's, when the copy was last confirmed
    traits: int = 0
    matched: int | None = None  # a bit for each of the job's selectors that finds something in the page
    pending: PendingKind | None = None  # set while it has a PendingChange
    handling: Handling | None = None
    priority: int = 0  # in the queues, the least goes first. rules/priorities.py has its parts
    asset: bool = False  # it is fetched only because it is embedded. Its `depth` then counts what embeds it
    stale_since: float | None = None  # the first attempt that did not confirm its copy, since one last did
    subject: str | None = None  # of the fault that `reason` and `detail` are from
    content_hash: bytes | None = None  # the `Page.content_hash` of the last good response
    lastmod: float | None = None  # as its sitemap last gave it
    decided_seq: int | None = None  # of a seed without a copy: where in the log it last failed, or began to redirect

    def clear_validators(self) -> None:
        """The next response is then asked for whole, and read whatever it says."""
        self.digest = self.etag = self.last_modified = self.content_hash = None

    @property
    def is_page(self) -> bool:
        """Whether it has a copy that exports show."""
        return self.version is not None and not self.asset


class PendingChange(Struct):
    """A response that would cost a page its good copy, or that came along with such responses.

    It waits for the end of its run, which either accepts it or holds it back.
    """

    url: int
    job: int
    site: int
    kind: PendingKind
    since: float  # when it was first seen, by the wall clock
    run: int = 0  # the last run that saw it
    sightings: int = 0
    is_fresh: bool = True  # seen since it was last reviewed
    is_held: bool = False
    similarity_hash: int = 0  # equal for pages that turned into one page, or that redirect to one place
    former: int = 0  # equal for pages that were one page before, too
    own: int = 0  # tells apart redirects to pages that differ only in the numbers of their titles
    loss_group: int | None = None  # what has replaced the page's own text, once that is measured. See rules/own_text.py
    response: int | None = None  # what would be stored, and the next three are its validators
    digest: bytes | None = None
    etag: str | None = None
    last_modified: str | None = None
    former_target: int | None = None  # where a seed led before
    overlap: bytes | None = None  # a compressed Overlap of the response with the copy
    content_hash: bytes | None = None  # one more validator


class Placeholder(TypedDict):
    """A page that the site shows in the place of those that it no longer has. It was accepted, so it means 404."""

    site: int  # or 0, if several sites showed it
    message: list[int]  # the phrases that only it has. The site's bare template has none
    template: list[int]  # the shapes of the blocks around the message


NO_EDITS = msgpack.encode([])


class Response(Struct):
    """A stored response: a version of a page, a redirect, a suspect kept for inspection, or one that is pending."""

    seq: int
    site: int
    url: int
    run: int
    outcome: Outcome
    fetched_at: float
    status: int
    headers: str  # JSON pairs
    content_type: str | None = None
    encoding: str | None = None
    title: str | None = None
    description: str | None = None
    size: int = 0
    digest: bytes | None = None
    view_digest: bytes | None = None
    noindex: bool = False
    nofollow: bool = False
    body: int | None = None
    links: bytes | None = None  # of a page's current version: as its latest response has them
    is_pinned: bool = False  # the last good version before a loss that was held back; pruning keeps it
    checksum: int | None = None  # a checksum of its URL and its fields. Those that format 1 stored have none
    canonical: str | None = None  # as its latest response has it: "" for none. Format 1 did not look
    fields: str | None = None  # as JSON: what was worked out from a body that is not kept
    problem: str | None = None  # of a document whose text cannot be read: a Reason, a colon and the detail
    assets: bytes | None = None  # what its body embeds, compressed as links are
    rendering: bytes | None = None  # a compressed Rendering, if the body is what a browser made of the response
    edits: bytes | None = None  # a list of Edit, by which it differs from the version before it

    @property
    def is_restatement(self) -> bool:
        """Whether it is a version that was stored anew without a change."""
        return self.edits == NO_EDITS


class Edit(Struct, array_like=True):
    """One difference between two versions of a page."""

    key: int  # equal wherever the same words have changed in the same way
    remedy: tuple[str, str] | None = None  # a setting, and the item of it that would silence this part of the page
    streak: int = 1  # the visits in a row that have found that part changed


class SharedEdit(Struct):
    """Edits that the same many pages have, or a restless part."""

    keys: list[int]
    count: int
    first: list[int]  # the seqs of its first pages
    is_restless: bool = False


class ChangeSummary(Struct):
    """A run's changed pages, with what many of them share told once."""

    shared: list[SharedEdit] = []
    own_count: int = 0  # pages that have other edits
    own: list[list[int]] = []  # the seqs of the first of them, with duplicates together


class LogEntry(Struct):
    """One step of the numbered log. A response stored with it has the same `seq`."""

    seq: int
    site: int
    job: int
    run: int
    url: str
    at: float
    change: Change | None = None
    final_url: str | None = None
    reason: str | None = None
    exchange: bytes | None = None  # an Exchange, for `warc` alone. It is empty where another entry has the response's


class FeedGap(NamedTuple):
    """Cursors from which the log does not lead on, though it has later entries."""

    after: int
    before: int
    job: int | None  # that was purged and made anew. With none, the store was restored

    def has(self, job: int, seq: int) -> bool:
        return self.after < seq < self.before and self.job in (None, job)


class Exchange(Struct, array_like=True):
    """A request and its response, kept until the archive has them."""

    request: list[tuple[str, str]]
    status: int
    headers: list[tuple[str, str]]
    compressed: bytes | None = None  # the body, unless a stored response has it
    stored_as: int | None = None
    repeats: int | None = None  # the stored response that it confirms
    posted: bytes | None = None  # the body of a script's POST


class Rendering(Struct, array_like=True):
    """What a rendered page was made of."""

    raw: bytes = b""  # the site's own response, if bodies are kept
    parts: list[str] = []  # the scripts and the data that it got, without their queries
    data: list[tuple[str, Exchange]] = []  # by URL, so that an archive can replay it. Only with `assets`


class PendingLinks(Struct):
    """URLs that a page or a sitemap leads to, and that were too many for its own transaction."""

    id: int
    job: int
    page: int | None
    kind: LinkKind
    compressed: bytes | None  # a line for each. None stands for the page's stored links


class Move(NamedTuple):
    """A page that is gone, and the new page that has its content."""

    run: int  # in which it was found gone
    old_url: int
    new_url: int


class Attempt(Struct):
    """A request that did not end in a page."""

    url: int
    site: int
    run: int
    at: float
    status: int | None
    reason: str
    detail: str


class Site(Struct):
    """An origin as one job knows it."""

    id: int
    job: int
    hostname: str
    origin: str
    host: str
    seeded: bool = False
    run: int = 0  # the run that the rest speak of
    failures: int = 0  # of robots.txt, in a row
    due: float = 0.0
    wait: float = 0.0
    given_up: str | None = None  # the reason that its URLs fail with
    detail: str | None = None
    bad_streaks: int = 0  # of pages that failed while robots.txt answered, with no good response between
    health: Health = "healthy"
    subhost: int = 0  # its place among the sub-hosts of its domain that links led to, counted as far as it matters
    list_start: str | None = None  # the first host of the list that made it a seed, unless it was named by itself


class Host(Struct):
    """The politeness timers that all jobs share."""

    name: str
    due: float = 0.0
    wait: float = 0.0
    gap: float = 0.0  # the last delay, which an unclean start waits again
    slow: float = 0.0  # the least delay, since the host throttled
    strikes: int = 0  # backoffs since it last served a request
    backoff_total: float = 0.0  # their total length
    forbidden: int = 0  # 403s in a row
    forbidden_backoffs: int = 0
    reason: str | None = None  # of the last backoff
    paused: bool = False


TrustSubject = Literal["lastmod", "validators"]


class Trust(Struct):
    """How truly an origin has said which of its pages have changed: by its sitemaps' dates, or by its validators."""

    site: int
    subject: TrustSubject
    job: int
    is_lost: bool = False
    caught_run: int = 0  # the last that found it untrue
    pages: int = 0  # of which that run did
    examples: list[str] = []
    nights: int = 0  # full runs since then
    changes: int = 0  # that it has told of in those
    spare: int = 0  # the requests that going by it would have saved the last of them
    # The last run that has taken each step.
    audited_run: int = 0
    reread_run: int = 0
    judged_run: int = 0


class Poll(Struct):
    """What is kept of a URL that a job polls."""

    job: int
    key: int  # a hash of the URL
    at: float | None = None
    problem: str | None = None  # of the last poll
    watched: bytes | None = None  # its last `Page.watched`


class Job(Struct):
    id: int
    name: str
    settings: dict[str, Any] = {}  # in force, as a config would spell them
    overrides: dict[str, Any] = {}  # the part that came from the command line
    listed: list[str] = []  # the seeds that the config named
    probe_origins: list[str] = []  # that answered lately, to tell their outage from ours
    declared: bool = False  # by a config
    deleted: bool = False
    paused: bool = False
    last_run: int = 0
    full_run: int = 0  # a URL stamped with this run or a later one is visited
    run_waiting: bool = False
    schedule: str | None = None  # what `next_run_at` was worked out from
    next_run_at: float | None = None
    review: list[str] = []  # changed settings that the known URLs have yet to be held against
    reviewed: int = 0  # the last URL id that has been
    rescope: bool = False  # the scope must be worked out anew from the seeds
    widened: bool = False  # the scope grew after links were turned away
    cookie_file_digest: str | None = None
    pruned_seq: int = 0
    pruned_run: int = 0  # the last run that pruning has followed
    leader: int | None = None  # in a cluster, the node that does its background tasks and sends its notices
    output_node: str | None = None  # and the one that writes its files
    variant: int = 0  # counts the changes of who it says it is, and of what it looks for in a page
    variant_digest: int | None = None
    narrowed: bool = False  # a seed no longer redirects to where it did, so the scope may be too wide
    scope_loss: PendingKind | None = None  # the scope is shrinking by no setting's change, so what it loses is pending
    software: list[str] = []  # that its seeds say they run on
    seed_file_problem: str | None = None
    has_pending_links: bool = False
    first_name: str | None = None  # once it is renamed
    is_behind: bool = False  # `max_duration` has ended a run, and no full one has been completed since
    swept_seq: int = 0  # the log holds no exchange up to here
    login_tries: int = 0  # how often this run has sent the password since it was last known to be right
    login_problem: str | None = None  # why the job cannot log in
    login_refused: bool = False  # so the problem outlasts the run
    placeholders: list[Placeholder] = []
    credential_origins: list[str] | None = None  # that stand in for the setting. None until they are settled
    output_errors: dict[str, str] = {}  # by output, for as long as it fails
    rendered_kinds: dict[str, int] = {}  # kinds of page that gain by their scripts, with the last run that showed it
    compacted_seq: int = 0  # the versions that the log has replaced up to here have been turned into deltas
    feeds: list[str] = []  # that its seeds announce
    former_rules: list[tuple[int, dict[str, Any]]] = []  # that its rows were made by, each with the seq that ended it
    warned: dict[str, dict[str, int]] = {}  # by recipient: the warnings that it has had, each with its highest count

    def allow_login(self) -> None:
        self.login_tries, self.login_problem, self.login_refused = 0, None, False

    @property
    def key(self) -> str:
        """What its output folders know it by."""
        return self.first_name or self.name


class Run(Struct):
    job: int
    number: int
    is_full: bool
    started_at: float
    phase: Phase = "seeds"
    swept: int = 0  # the last URL id that the phase has looked at
    budget_base: int = 0  # ok pages that `max_pages` does not count
    ending: str | None = None  # why the queue is being dropped
    progress_at: float | None = None
    finished_at: float | None = None
    known_sites: int = 0  # the last site id when it started
    warnings: list[Finding] = []
    hints: list[Finding] = []
    spent: float = 0.0  # seconds of its `max_duration`
    digest: dict[str, Any] = {}  # a ChangeSummary, once it has ended with changes
    rules: dict[str, Any] = {}  # the settings that it compared pages by, once it has ended
    by_poll: bool = False  # a poll has started it
    oldest_at: float | None = None  # the earliest confirmation of any copy, once it has ended
    # Of the URLs that were asked for out of turn while it went on. See engine/record/urgent.py.
    awaited: list[int] = []  # their ids, until each has had a response
    untold: list[int] = []  # the seqs of their changes, until an alert has them
    told: list[int] = []


class SeedOptions(Struct, frozen=True):
    """What the user has said of how to read a seed file."""

    column: str | None = None
    format: str | None = None
    encoding: str | None = None


class Source(Struct):
    """A seed file, and how far it has been read."""

    id: int
    job: int
    path: str
    seed: int  # the bit that its URLs get
    fingerprint: str = ""
    seed_column: str | None = None
    header: list[str] | None = None
    width: int = 1
    line: int = 0
    bad: int = 0
    done: bool = False
    remote: bool = False  # a client sends its rows; the engine never opens it
    replaced_at: float | None = None  # an earlier content of the `seed_file`, whose URLs may be held back
    run: int = 0  # the job's last, when the file was last read
    seed_format: str | None = None
    seed_encoding: str | None = None
    remark: str | None = None  # what was guessed in reading it, and may be wrong

    @classmethod
    def of(cls, path: str, seed: int, fingerprint: str, options: SeedOptions) -> "Source":
        """One that is not stored yet."""
        return cls(
            0, 0, path, seed, fingerprint, options.column, seed_format=options.format, seed_encoding=options.encoding
        )

    @property
    def options(self) -> SeedOptions:
        return SeedOptions(self.seed_column, self.seed_format, self.seed_encoding)


class InputRow(Struct, array_like=True, gc=False):
    """A row of a seed file: its URL, or else what is wrong with it."""

    line: int  # or the next free number, after a line with several URLs
    url: str | None
    cells: list[str] | None = None  # None where the row is just its URL
    problem: str | None = None
    true_place: tuple[str, int] | None = None  # of a problem, if that is not at `line`: "line" or "entry", and which

    @property
    def place(self) -> str:
        """Where a bad row stands, such as "line 3"."""
        return "{} {}".format(*self.true_place or ("line", self.line))


class Cookie(Struct, array_like=True):
    name: str
    value: str
    domain: str
    path: str
    host_only: bool
    secure: bool
    expires_at: float | None
    http_only: bool = False
    is_public: bool = False  # an origin without the job's credentials has set it, so it is no session of the job's
    is_hsts: bool = False  # no cookie, but the note that its domain must be asked over HTTPS. It has a cookie's life


class Notice(Struct):
    """A run's summary that a webhook, an alert's service or a command has yet to accept."""

    id: str
    job: int
    channel: str  # the name of its output
    run: int
    attempts: int = 0
    not_before: float = 0.0  # as the server has asked, by the wall clock
    seqs: list[int] = []  # with any, it tells just these changes, and the run may still be going


class RuleState(Struct):
    """What an alert's rule remembers of a page, an item or a line. outputs/conditions knows the `facts`."""

    job: int
    rule: int
    subject: int
    facts: Any = None
    flag: Literal["leaving", "problem"] | None = None
    absent_since: int | None = None  # the run in which it left its last page, after which it may be forgotten


class Firing(Struct):
    """A time that a rule's condition became true."""

    job: int
    run: int
    seq: int  # of the entry that made it so
    key: int  # tells it from the others of that entry
    place: int  # among those
    at: float
    rule: str
    event: str
    url: str
    title: str | None
    text: str  # the line, the item's values, or the field's value
    before: str | None = None
    item: dict[str, Any] | None = None


class Cursor(Struct):
    """How far an output has followed the log."""

    job: int
    name: str
    seq: int = 0
    state: dict[str, Any] = {}


class NodeFacts(Struct):
    """What a node tells the others with each renewal of its lease."""

    version: str = ""
    pid: int = 0
    threads: int = 0
    in_flight: int = 0
    trouble: str | None = None
    rates: dict[str, float] = {}  # of the jobs that it runs
    disputes: dict[str, list[str]] = {}  # by job, the settings in which it differs from the store
    output_errors: dict[str, dict[str, str]] = {}


class Member(Struct):
    """A daemon in a cluster. Each time that it joins, it gets a new id."""

    id: int
    name: str
    joined_at: float
    lease_left: float  # seconds
    hosts: int
    facts: NodeFacts


class Totals(Struct):
    """A job's URLs by outcome, since its last full run began."""

    queued: int = 0
    ok: int = 0
    redirect: int = 0
    suspect: int = 0
    failed: int = 0
    gone: int = 0
    skipped: int = 0
    undecided: int = 0
    pages: int = 0  # good copies, whichever run fetched them
    unreached: int = 0  # copies whose URL a rule of the site's, or a redirect, kept the run from confirming
    reasons: dict[str, dict[str, int]] = {}
    assets: dict[str, int] = {}  # by outcome. Of the counts above, only `queued` has them too
    unmet_assets: int = 0  # that have a copy or redirect, and that nothing has led to since
