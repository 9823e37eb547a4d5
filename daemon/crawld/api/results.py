"""The fields of each result, for type checkers. Results are plain dictionaries, and times are RFC 3339 text."""

from typing import Any, Literal, NotRequired, TypedDict

ChangeKind = Literal["new", "changed", "moved", "gone", "removed"]


class Finding(TypedDict):
    code: str
    count: int
    examples: list[str]
    advice: str
    set: NotRequired[dict[str, Any]]
    kind: NotRequired[str]
    output: NotRequired[str]
    rule: NotRequired[str]


class _Changes(TypedDict):
    new: int
    changed: int
    moved: int
    gone: int
    removed: int


class _Outcomes(TypedDict):
    ok: int
    redirect: int
    suspect: int
    failed: int
    skipped: int


class GivenUp(TypedDict):
    origin: str
    reason: str


class Run(_Changes, _Outcomes):
    job: str
    run: int
    kind: Literal["full", "partial"]
    state: str
    started_at: str
    finished_at: str | None
    seconds: float
    unchanged: int
    held_back: int
    requests: int
    saved: int
    bytes: int
    given_up: list[GivenUp]
    warnings: list[Finding]
    hints: list[Finding]


class FinishedRun(_Changes):
    run: int
    finished_at: str
    seconds: float


class Waiting(TypedDict):
    reason: str
    host: str | None
    until: str | None
    detail: str


class Poll(TypedDict):
    url: str
    at: str | None
    problem: str | None


class JobStatus(_Outcomes):
    state: str
    run: int | None
    next_run: str | None
    abandoned: bool
    declared: bool
    ending: str | None
    timezone: str | None
    paused: bool
    unfinished: bool
    run_waiting: bool
    queued: int
    gone: int
    undecided: int
    pages: int
    assets: dict[str, int]
    stale: int
    success_rate: float | None
    failures: dict[str, int]
    skips: dict[str, int]
    reading: dict[str, Any] | None
    bad_lines: int
    rate: float | None
    seconds_left: int | None
    last_progress_at: str | None
    oldest_confirmed_at: str | None
    last_poll_at: str | None
    polls: list[Poll]
    saved: int
    waiting: Waiting | None
    output_errors: dict[str, str]
    last_finished: FinishedRun | None
    verdict_run: int | None
    warnings: list[Finding]
    hints: list[Finding]


class Summary(JobStatus):
    """Its `state` is the state's folder."""

    job: str
    ended: Literal["finished", "nothing_new", "interrupted", "network"]
    network_fault: str | None
    last_run: Run | None


class Status(TypedDict):
    running: bool
    state: str | None
    paused: bool
    pid: int | None
    mode: str | None
    threads: int | None
    in_flight: int
    dashboard: str | None
    store: str | None
    node: str | None
    nodes: list[dict[str, Any]]
    jobs: dict[str, JobStatus]


class Page(TypedDict):
    """A row has only the fields that were asked for."""

    id: str
    job: str
    url: str
    outcome: str
    status: int | None
    title: str | None
    description: str | None
    content_type: str | None
    encoding: str | None
    depth: int
    fetched_at: str | None
    stale: bool
    seq: int | None
    html: str | None
    links: list[str] | None
    size: int | None
    rendered: bool | None
    canonical: str | None
    reason: str | None
    detail: str | None
    final_url: str
    text: str | None
    main_text: str | None
    markdown: str | None
    summary: str | None
    published: str | None
    author: str | None
    language: str | None
    jsonld: list[Any] | None
    duplicate_of: str | None


class ProcessedPage(Page):
    change: Literal["new", "changed", "restated"]
    body: bytes | None


class StoredPage(TypedDict):
    job: str
    url: str
    outcome: str
    run: int
    seq: int
    status: int
    title: str | None
    description: str | None
    content_type: str | None
    encoding: str | None
    size: int
    fetched_at: str
    rendered: bool
    headers: Any
    html: str | None
    body: bytes | None


class _Logged(TypedDict):
    job: str
    url: str
    seq: int
    run: int
    at: str


class Change(_Logged):
    change: ChangeKind
    final_url: NotRequired[str]
    reason: NotRequired[str]


class HistoryRow(_Logged):
    change: ChangeKind | Literal["restated"]
    title: NotRequired[str | None]
    size: NotRequired[int | None]
    present: NotRequired[bool]


class Alert(_Logged):
    rule: str
    event: str
    title: str | None
    text: str | None
    before: str | None
    item: dict[str, Any] | None
    said: str


class Side(TypedDict):
    seq: int
    run: int
    fetched_at: str
    url: str


class Diff(TypedDict):
    job: str
    url: str
    old: Side
    new: Side
    lines: list[str]
    marks: list[list[list[int]]]


class Match(TypedDict):
    job: str
    url: str
    title: str | None
    snippet: str
    score: float


class Failure(TypedDict):
    job: str
    url: str
    outcome: Literal["failed", "suspect"]
    status: int | None
    reason: str
    detail: str | None
    attempts: int
    referrer: str | None
    stale: bool


class Host(TypedDict):
    host: str
    state: str
    node: str | None
    reason: str | None
    until: str | None
    delay: float
    queued: int
    ok: int
    failed: int
    skipped: int


class Hop(TypedDict):
    url: str
    status: int | None


class Account(TypedDict):
    job: str
    url: str
    outcome: str | None
    reason: str | None
    detail: str | None
    run: int | None
    status: int | None
    depth: int | None
    seed: bool
    asset: bool
    referrer: str | None
    redirects_to: str | None
    chain: list[Hop]
    ends: dict[str, Any] | None
    moved_to: str | None
    moved_from: str | None
    retry_at: str | None
    has_copy: bool
    stale: bool
    held_back: str | None
    fetched_at: str | None
    attempts: list[dict[str, Any]]
    versions: list[dict[str, Any]]


class Link(TypedDict, total=False):
    """Which of these it has depends on the list."""

    url: str
    outcome: str | None
    status: int | None
    via: str | None
    reason: str
    detail: str
    final_url: str
    chain: list[Hop]
    inlinks: int
    referrers: list[str]
    rank: float
    source: str
    target: str


class Soundness(TypedDict):
    ok: bool
    problems: list[str]
    urls: NotRequired[int]
    answers: NotRequired[int]
    bodies: NotRequired[int]
