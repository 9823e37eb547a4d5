"""The settings as keyword arguments. `python -m tests.settings.keywords` makes this file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from crawld.api.arguments import PathLike

Secret = str | Mapping[str, str]
Table = Mapping[str, Any]
PageField = Literal[
    "id",
    "job",
    "url",
    "outcome",
    "status",
    "title",
    "description",
    "content_type",
    "encoding",
    "depth",
    "fetched_at",
    "stale",
    "seq",
    "html",
    "links",
    "size",
    "rendered",
    "canonical",
    "reason",
    "detail",
    "final_url",
    "text",
    "main_text",
    "markdown",
    "summary",
    "published",
    "author",
    "language",
    "jsonld",
    "duplicate_of",
]


class _Shared(TypedDict, total=False):
    seeds: str | Sequence[str] | None
    seed_column: int | str | None
    seed_format: str
    seed_encoding: str
    scope: str
    include: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    follow_only: str | Sequence[str] | None
    max_depth: int | str | None
    max_pages: int | str | None
    max_duration: float | str | None
    priority: str | Sequence[str] | None
    drop_params: str | Sequence[str] | None
    trap_budget: int | str | None
    content_types: str | Sequence[str] | None
    skip_types: str | Sequence[str] | None
    delay: float | str | Sequence[float | str]
    per_host: int | str
    connect_timeout: float | str | None
    read_timeout: float | str | None
    deadline: float | str | None
    retries: int | str
    retry_wait: float | str
    backoff: float | str
    max_bytes: int | str | None
    min_bytes: int | str
    suspect_patterns: str | Sequence[str] | None
    soft_404: bool
    render: str
    render_wait: str | None
    render_click: str | Sequence[str] | None
    robots: bool
    robots_meta: bool
    sitemaps: bool
    user_agent: str | None
    headers: Table
    proxy: Secret | None
    auth: Table | None
    cookies: PathLike | None
    login: Table | None
    credential_origins: str | Sequence[str] | None
    ca_file: PathLike | None
    private_addresses: str | Sequence[str]
    schedule: str | None
    window: str | None
    timezone: str
    revisit: str
    revisit_bounds: float | str | Sequence[float | str]
    poll: str | Sequence[str] | None
    poll_every: float | str
    hold_back: bool
    watch: str | Sequence[str] | None
    ignore: str | Sequence[str] | None
    ignore_text: str | Sequence[str] | None
    extract: Table
    content: str | None
    items: Table
    json_links: str | Sequence[str] | None
    search: bool
    chunk_size: int | str
    sync: Table | Sequence[Table] | None
    keep_bodies: bool
    keep_fields: str | Sequence[str] | None
    keep_versions: int | str | None
    keep_history: float | str | None
    keep_stale: float | str | None
    output: PathLike | None
    assets: bool
    offline: bool
    warc: PathLike | None
    warc_size: int | str
    output_node: str | None
    processor_timeout: float | str | None
    webhook: Secret | None
    notify: Secret | Sequence[Secret] | None
    notify_on: str | Sequence[str] | None
    alerts: Table | Sequence[Table] | None
    atom: PathLike | None
    notify_proxy: Secret | None
    on_finish: str | Sequence[str] | None


class JobSettings(_Shared, total=False):
    seed_file: PathLike | None
    processor: str | None


class CrawlSettings(_Shared, total=False):
    processor: str | Callable[[Any], object] | None
    store: Secret
    node: str | None
    lease: float | str
    threads: int | str
    processes: int | str
    transport: str
    max_rate: int | str | None
    browser: str | None
    browser_tabs: int | str
    politeness: str
    socket: PathLike | None
    dashboard: str | None
    stop_grace: float | str
    min_free_space: int | str | None
    log_level: str
    log_format: str
