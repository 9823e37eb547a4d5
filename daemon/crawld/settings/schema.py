"""Every setting, declared once: its default as a config would spell it, its parser and its help."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from crawld.exceptions import UsageError, did_you_mean
from crawld.model.records import MATCHED_BITS, SeedOptions
from crawld.settings import alerts as alerting
from crawld.settings import extraction, secrets
from crawld.settings import login as forms
from crawld.settings import schedule as when
from crawld.settings import sync as engines
from crawld.settings import values as v
from crawld.settings import window as hours
from crawld.settings.selectors import css_xpath
from crawld.version import VERSION

TRACKING_PARAMS = [
    *("utm_*", "gclid", "gclsrc", "dclid", "gbraid", "wbraid", "fbclid", "msclkid", "yclid", "igshid"),
    *("mc_cid", "mc_eid", "_ga", "_gl", "_hsenc", "_hsmi", "mkt_tok", "spm"),
    *("jsessionid", "phpsessid", "aspsessionid*", "cfid", "cftoken", "oscsid", "zenid"),
]
COMPARISON_RULES = ("watch", "ignore", "ignore_text", "drop_params", "extract", "items")
CHUNK_SIZE = 2000
_USUAL_HISTORY = 90 * 86400.0
BODY_FIELDS = ("text", "main_text", "markdown", "summary", "published", "author", "language", "jsonld")
SEED_OPTIONS = ("seed_column", "seed_format", "seed_encoding")
BULKY_TYPES = [
    *("audio/*", "video/*", "application/ogg", "application/zip", "application/x-zip*", "application/gzip"),
    *("application/x-gzip", "application/x-tar", "application/x-gtar*", "application/x-bzip*"),
    *("application/x-xz", "application/zstd", "application/x-7z-compressed", "application/*rar"),
    *("application/x-rar-compressed", "application/java-archive", "application/vnd.android.package-archive"),
    *("application/x-iso9660-image", "application/x-*diskimage", "application/x-*-disk*"),
]


def alert_channel(index: int, rule: str | None = None) -> str:
    """By its place, so that what is unsent follows a URL that is corrected."""
    return "notify" + f" {index + 1}" * bool(index) + (f" for {rule}" if rule else "")


def is_channel(output: str) -> bool:
    return output.partition(" ")[0] in ("webhook", "on_finish", "notify")


class OutputKind(NamedTuple):
    """Of a setting that turns an output on. The output has the setting's name."""

    module: str  # within `outputs`, whose function `wanted` sets it up. It is imported only by a job that uses it
    is_folder: bool = False  # its value is a folder, which one node writes and only the daemon's owner may name
    has_cursor: bool = False  # in the store, where pruning waits for it


def setting(default: Any, parse: v.Parser[Any], help: str, output: OutputKind | None = None) -> Any:
    """A field whose `default` is None has no value unless one is given."""
    return field(
        default_factory=lambda: None if default is None else parse(default),
        metadata={"default": default, "parse": parse, "help": help, "output": output},
    )


_timeout = v.or_none(v.positive_duration)
_patterns = v.several(v.pattern)


@dataclass(frozen=True)
class DaemonSettings:
    """The settings that hold for the whole process."""

    state: Path = setting("crawld-state", v.path, "The folder that holds what crawld keeps on this machine.")
    store: v.Secret | None = setting(
        "sqlite",
        v.unless("sqlite", v.store),
        "`sqlite`, in `state`, or a `postgresql://` URL that several daemons can share. May be a secret.",
    )
    node: str | None = setting(
        None, v.text, "This daemon's name among those that share a store. By default its host name and `state`."
    )
    lease: float = setting(
        "15s", v.lease, "How long a node may be silent before the others take over its hosts. At least a second."
    )
    threads: int = setting(32, v.whole(1, 16384), "Fetches at once, in all.")
    processes: int | None = setting(
        "auto",
        v.unless("auto", v.whole(1, 256)),
        "Processes over which the threads are spread. `auto` adds more under load, or at once from 256 threads on.",
    )
    transport: str = setting(
        "requests",
        v.choice("requests", "curl"),
        "`requests`, with a thread for each fetch, or `curl`, with HTTP/2 and thousands of fetches at once.",
    )
    max_rate: int | None = setting("none", v.or_none(v.rate), 'Bytes a second, over all fetches, such as `"500kB"`.')
    browser: str | None = setting(
        None, v.browser, "Chromium's path, or the address of one that runs apart. By default it is found on PATH."
    )
    browser_tabs: int = setting(2, v.whole(1, 64), "Pages that are rendered at once.")
    politeness: str = setting(
        "host",
        v.choice("host", "domain"),
        "What shares a delay: a `host`, or a registrable `domain`. Fixed when the state is made.",
    )
    socket: Path | None = setting(None, v.path, "The control socket. By default `control.sock` in `state`.")
    dashboard: tuple[str, int] | None = setting(
        None, v.or_none(v.address), 'Serve the dashboard on an address such as `"127.0.0.1:8421"`.'
    )
    stop_grace: float = setting("10s", v.duration, "How long a stop waits for fetches in flight.")
    min_free_space: int | None = setting(
        "200MB", v.or_none(v.size), "Fetching pauses while the state's disk has less room than this."
    )
    log_level: str = setting(
        "info", v.choice("debug", "info", "warning", "error"), "`debug`, `info`, `warning` or `error`."
    )
    log_format: str = setting(
        "auto", v.choice("auto", "json", "text"), "`json` or `text`. `auto` is text on a terminal."
    )

    @property
    def socket_path(self) -> Path:
        return self.socket or self.state / "control.sock"

    @property
    def node_name(self) -> str:
        return self.node or f"{os.uname().nodename}:{self.state}"

    @property
    def store_url(self) -> str:
        assert self.store
        try:
            return v.postgresql_url(self.store.reveal())
        except ValueError as error:
            raise UsageError(f"store: {error}") from None


@dataclass(frozen=True)
class HostSettings:
    delay: tuple[float, float] | None = setting(None, v.duration_range, "Replaces every job's `delay`.")
    per_host: int | None = setting(None, v.whole(1), "Replaces every job's `per_host`.")
    proxy: v.Secret | None = setting(None, v.secret, 'Replaces every job\'s `proxy`. `"none"` connects directly.')


@dataclass(frozen=True)
class JobSettings:
    """The settings that each job has for itself."""

    seeds: tuple[str, ...] = setting([], v.several(v.text), "The URLs to start from.")
    seed_file: Path | None = setting(
        None, v.path, "A file of more seeds: a list, a table, JSON, JSON Lines or a workbook."
    )
    seed_column: str | None = setting(
        None, v.column, "The URLs' column, by name or number from 1, or as `Sheet!column`. Found by itself if not set."
    )
    seed_format: str | None = setting(
        "auto",
        v.unless("auto", v.choice("list", "table", "json", "jsonl", "xlsx")),
        "`list`, where a line is a URL whatever it holds, `table`, `json`, `jsonl` or `xlsx`.",
    )
    seed_encoding: str | None = setting("auto", v.unless("auto", v.encoding), "The file's charset, such as `gbk`.")
    scope: str = setting(
        "host",
        v.choice("host", "prefix", "domain", "any"),
        "Links are followed on the seeds' `host`, under their `prefix`, in their `domain`, or to `any` site.",
    )
    include: tuple[str, ...] = setting(
        [], _patterns, "Regular expressions. If there are any, a link must match one. Seeds need not."
    )
    exclude: tuple[str, ...] = setting([], _patterns, "Regular expressions for URLs that are never fetched.")
    follow_only: tuple[str, ...] = setting(
        [], _patterns, "Regular expressions for pages whose links are followed, and which are in no export or index."
    )
    max_depth: int | None = setting(
        "none", v.or_none(v.whole(0)), "Links from a seed. 0 fetches the seeds alone, with their redirects."
    )
    max_pages: int | None = setting("none", v.or_none(v.whole(1)), "A run ends after this many ok pages.")
    max_duration: float | None = setting(
        "none", _timeout, "A run ends after this much fetching, and the next takes first what it left."
    )
    priority: tuple[str, ...] = setting(
        [], v.at_most(1000, _patterns), "Regular expressions, the most wanted URLs first."
    )
    drop_params: tuple[str, ...] = setting(
        TRACKING_PARAMS, v.several(v.text), "Parameters that are cut from links. `*` is a wildcard."
    )
    trap_budget: int | None = setting(
        200, v.or_none(v.whole(1)), "Pages with nothing new that a likely trap may cost. `none` lets traps in."
    )
    content_types: tuple[str, ...] = setting(
        [], v.several(v.media_type), "If there are any, only these types are kept, whatever `skip_types` says."
    )
    skip_types: tuple[str, ...] = setting(
        BULKY_TYPES, v.several(v.media_type), "Types whose bodies are not downloaded."
    )
    delay: tuple[float, float] = setting(
        [0.3, 0.8], v.duration_range, "Between two requests' starts on a host: one duration, or a range."
    )
    per_host: int = setting(2, v.whole(1), "Requests at once on a host.")
    connect_timeout: float | None = setting("10s", _timeout, "For each address that is tried.")
    read_timeout: float | None = setting("30s", _timeout, "The longest silence in a response.")
    deadline: float | None = setting("120s", _timeout, "For a whole fetch, from DNS to the last byte.")
    retries: int = setting(3, v.whole(0, 1000), "Further attempts after a timeout, a reset, a 429 or a 5xx.")
    retry_wait: float = setting("5s", v.duration, "Before the first retry. It doubles, with jitter.")
    backoff: float = setting("30s", v.duration, "A host's first backoff. It doubles, up to an hour.")
    max_bytes: int | None = setting("20MB", v.or_none(v.size), "Of a body, on the wire and decoded.")
    min_bytes: int = setting(0, v.size, "An HTML page that is smaller is `suspect`.")
    suspect_patterns: tuple[str, ...] = setting(
        [], _patterns, "Regular expressions. A page whose HTML matches one is `suspect`."
    )
    soft_404: bool = setting(True, v.flag, 'A short page that says "not found" counts as missing, whatever its status.')
    render: str = setting(
        "never", v.choice("never", "auto", "always"), "Run pages' scripts: `never`, `always`, or `auto` where needed."
    )
    render_wait: str | None = setting(
        None, v.or_none(v.selector), "A CSS selector that a rendered page is complete with."
    )
    render_click: tuple[str, ...] = setting(
        [], v.several(v.selector), 'CSS selectors to click while they match, such as "load more" or a consent button.'
    )
    robots: bool = setting(True, v.flag, "Obey robots.txt.")
    robots_meta: bool | None = setting(None, v.flag, "Obey `noindex` and `nofollow`. By default as `robots`.")
    sitemaps: bool = setting(True, v.flag, "Read the sitemaps that robots.txt names or that are seeds.")
    user_agent: str = setting(
        f"crawld/{VERSION}", v.header_value, "Its first word is the name that robots.txt is searched for."
    )
    headers: Mapping[str, v.Secret] = setting({}, v.headers, "More request headers. Values may be secrets.")
    proxy: v.Secret | None = setting(
        None, v.or_none(v.secret), "An `http://`, `socks5://` or `socks5h://` URL. May be a secret."
    )
    auth: Mapping[str, v.Secret] | None = setting(
        None, v.or_none(v.auth), "`{ user, password }` for basic, or `{ token }` for bearer authentication."
    )
    cookies: Path | None = setting(None, v.or_none(v.path), "A browser's cookies.txt.")
    login: forms.Login | None = setting(
        None, v.or_none(forms.login), "A form to log in through: its `url`, and its `fields`, which may be secrets."
    )
    credential_origins: tuple[str, ...] | None = setting(
        None, v.several(v.text), "Who gets `auth`, `headers` and `cookies`. By default those of `seeds` and `login`."
    )
    ca_file: Path | None = setting(None, v.or_none(v.path), "Certificates to trust beside the usual roots.")
    private_addresses: str | tuple[str, ...] = setting(
        "seeds",
        v.private_addresses,
        "Who may have a non-public address: the `seeds`' hosts, `never`, `always`, or a list of hosts and networks.",
    )
    schedule: when.Schedule | None = setting(None, v.or_none(when.schedule), 'A cron line, `"@daily"` or `"every 6h"`.')
    window: hours.Window | None = setting(
        None, v.or_none(hours.window), 'The hours for requests, such as `"22:00-06:00"`.'
    )
    timezone: ZoneInfo | None = setting(
        None,
        v.unless("local", when.timezone),
        "Of the schedule and the window, such as `Asia/Shanghai`. By default local.",
    )
    revisit: str = setting(
        "all",
        v.choice("all", "sitemap", "adaptive"),
        "A recrawl asks for `all` pages, goes by the dates of a `sitemap`, or learns each page's pace: `adaptive`.",
    )
    revisit_bounds: tuple[float, float] = setting(
        ["1d", "14d"], v.duration_range, "The shortest adaptive interval, and the longest that a page is not asked for."
    )
    poll: tuple[str, ...] = setting(
        [], v.several(v.text), "Feeds, sitemaps and list pages that `serve` looks at for new and updated pages."
    )
    poll_every: float = setting("5m", v.positive_duration, "How often each of `poll` is looked at.")
    hold_back: bool = setting(
        True, v.flag, "Keep the good copies when much of a site is lost at once. `false` accepts every night."
    )
    watch: tuple[str, ...] = setting(
        [], v.several(v.selector), "CSS selectors, for HTML, XML and JSON. Only changes in them count."
    )
    ignore: tuple[str, ...] = setting([], v.several(v.selector), "CSS selectors whose changes do not count.")
    ignore_text: tuple[str, ...] = setting([], _patterns, "Regular expressions for text that does not count.")
    extract: Mapping[str, extraction.Rule] = setting(
        {}, extraction.table, "More fields for exports, each by a CSS selector or an XPath."
    )
    content: str | None = setting(
        None, v.or_none(v.selector), "A CSS selector for the main content. Found by itself if not set."
    )
    items: Mapping[str, dict[str, Any]] = setting(
        {}, extraction.items, "Kinds of item, each with `each`, `fields` and perhaps a `key`."
    )
    json_links: tuple[str, ...] = setting(
        [], v.several(extraction.json_path), "JMESPath expressions for the links in JSON responses."
    )
    search: bool = setting(False, v.flag, "Keep the search index fresh while crawling.", OutputKind("search.searching"))
    chunk_size: int = setting(CHUNK_SIZE, v.whole(50), "The most characters of a chunk. Code and rows are not cut.")
    sync: tuple[engines.SyncTarget, ...] = setting(
        [], engines.targets, "Search engines that are kept equal to the job.", OutputKind("sync.output")
    )
    keep_bodies: bool = setting(True, v.flag, "`false` keeps only fields and digests.")
    keep_fields: tuple[str, ...] = setting(
        [], v.several(v.choice(*BODY_FIELDS)), "Without `keep_bodies`, these fields are worked out while fetching."
    )
    keep_versions: v.Retention | None = setting(
        "400d", v.or_none(v.retention), "How long a version is kept after it was replaced, or how many of each page."
    )
    keep_history: float | str | None = setting(
        "auto",
        lambda value: value if value == "auto" else v.or_none(v.duration)(value),
        "How long changes, runs and unlinked URLs are remembered. `auto` is 90 days, and longer for kept versions.",
    )
    keep_stale: float | None = setting(
        "30d", v.or_none(v.positive_duration), "How long a page that keeps failing keeps its last good copy."
    )
    output: Path | None = setting(
        None, v.or_none(v.path), "A folder that holds the pages as files.", OutputKind("sinks.files", is_folder=True)
    )
    assets: bool = setting(False, v.flag, "Also fetch what pages embed: images, styles, fonts, scripts and frames.")
    offline: bool = setting(False, v.flag, "`assets`, and the files of `output` link to each other.")
    warc: Path | None = setting(
        None,
        v.or_none(v.path),
        "A folder that gets every stored response as WARC.",
        OutputKind("sinks.warc", is_folder=True, has_cursor=True),
    )
    warc_size: int = setting("1GB", v.size, "A new WARC file starts at this size, and with each run.")
    output_node: str | None = setting(
        None, v.or_none(v.text), "The node that writes `output` and `warc`. By default the first that runs the job."
    )
    processor: str | None = setting(
        None,
        v.or_none(v.function_name),
        '`"module:function"`, which is called with each new version of a page.',
        OutputKind("sinks.processor", has_cursor=True),
    )
    processor_timeout: float | None = setting("60s", _timeout, "For one call. The page then comes again later.")
    webhook: v.Secret | None = setting(
        None, v.or_none(v.secret), "A URL that gets each run's summary by POST. May be a secret."
    )
    notify: tuple[v.Secret, ...] = setting(
        [], v.several(v.secret), "Apprise or `https://` URLs that get an alert after a run. They may be secrets."
    )
    notify_on: tuple[str, ...] = setting(
        ["changes", "warnings"],
        v.several(v.choice("changes", "warnings", "always")),
        "Which runs get an alert: those with `changes`, those with `warnings`, or `always`.",
    )
    alerts: tuple[alerting.AlertRule, ...] = setting(
        [],
        alerting.rules,
        "Rules for what is worth an alert. Other changes then send none, unless `notify_on` is set.",
        OutputKind("conditions.output", has_cursor=True),
    )
    atom: Path | None = setting(
        None,
        v.or_none(v.path),
        "A file that is kept as an Atom feed of changes, or of alerts.",
        OutputKind("atom.output"),
    )
    notify_proxy: v.Secret | None = setting(
        None, v.or_none(v.secret), "A proxy for `webhook` and `notify`, spelled as `proxy` is. May be a secret."
    )
    on_finish: tuple[str, ...] | None = setting(
        None, v.or_none(v.command), "A command, as a list of words, that gets the summary on standard input."
    )

    @property
    def seed_options(self) -> SeedOptions:
        return SeedOptions(self.seed_column, self.seed_format, self.seed_encoding)

    @property
    def url_memory(self) -> float:
        """For how many seconds a URL without a copy is remembered, and asked for, after a page last led to it."""
        if isinstance(self.keep_history, str):
            return _USUAL_HISTORY
        return math.inf if self.keep_history is None else self.keep_history

    @property
    def run_memory(self) -> float:
        """The same for runs and changes. By default, they stay for as long as their versions do."""
        if not isinstance(self.keep_history, str):
            return self.url_memory
        return max(self.keep_versions.seconds or 0, _USUAL_HISTORY) if self.keep_versions else math.inf

    @property
    def channels(self) -> list[str]:
        """The names of the outputs that hear of a run's end."""
        return [*(name for name in ("webhook", "on_finish") if getattr(self, name)), *self.alert_urls]

    @cached_property
    def alert_urls(self) -> dict[str, tuple[v.Secret, str | None]]:
        """By channel, each with the rule whose own it is."""
        lists = [(None, self.notify), *((rule.name, rule.notify) for rule in self.alerts)]
        return {alert_channel(place, rule): (url, rule) for rule, urls in lists for place, url in enumerate(urls)}

    @property
    def cursors(self) -> list[str]:
        """The names of the outputs that keep one in the store."""
        single = (name for name, kind in OUTPUT_KINDS.items() if kind.has_cursor and getattr(self, name))
        return [*single, *map(engines.output_name, range(len(self.sync)))]

    @cached_property
    def has_credentials(self) -> bool:
        has_a_key = not secrets.HARMLESS_HEADERS.issuperset(self.headers)
        return bool(self.auth or self.cookies or self.login or has_a_key or any(map(secrets.has_login, self.seeds)))

    @property
    def renders(self) -> bool:
        return self.render != "never"

    @property
    def fetches_assets(self) -> bool:
        return self.assets or self.offline

    @property
    def keeps_exchanges(self) -> bool:
        """Whether its archive gets every request, and not only the stored responses."""
        return self.fetches_assets and self.keep_bodies and self.warc is not None

    @property
    def obeys_meta(self) -> bool:
        return self.robots if self.robots_meta is None else self.robots_meta

    @property
    def selectors(self) -> list[tuple[str, str, str]]:
        """Each selector's setting, its name there and its XPath. `Url.matched` has a bit for each, in this order."""
        css = [(key, text, css_xpath([text])) for key in ("watch", "ignore") for text in getattr(self, key)]
        fields = [("extract", name, rule.xpath) for name, rule in self.extract.items()]
        return (css + fields)[:MATCHED_BITS]

    @property
    def item_rules(self) -> list[tuple[str, str | None]]:
        """Their bits in `Url.matched` follow those of `selectors`."""
        return extraction.item_rules(self.items)[: MATCHED_BITS - len(self.selectors)]

    @cached_property
    def each_bits(self) -> int:
        rules = enumerate(self.item_rules, len(self.selectors))
        return sum(1 << index for index, (_, field) in rules if field is None)

    @cached_property
    def item_field_bits(self) -> int:
        rules = enumerate(self.item_rules, len(self.selectors))
        return sum(1 << index for index, (_, field) in rules if field is not None)

    @property
    def item_places(self) -> dict[str, str]:
        """The `each` of every kind."""
        return {kind: table["each"] for kind, table in self.items.items()}

    @property
    def watch_bits(self) -> int:
        """Of `Url.matched`."""
        return (1 << len(self.watch)) - 1

    @property
    def folders(self) -> dict[str, Path]:
        """Those that the job's outputs write, by their settings."""
        return {name: folder for name in FOLDER_OUTPUTS if (folder := getattr(self, name))}


OUTPUT_KINDS: dict[str, OutputKind] = {
    item.name: item.metadata["output"] for item in fields(JobSettings) if item.metadata["output"] is not None
}
FOLDER_OUTPUTS = tuple(name for name, kind in OUTPUT_KINDS.items() if kind.is_folder)

Settings = TypeVar("Settings", DaemonSettings, HostSettings, JobSettings)


def names(kind: type[Settings]) -> list[str]:
    return [item.name for item in fields(kind)]


def parse(kind: type[Settings], raw: Mapping[str, Any], where: str = "") -> Settings:
    """Settings from their spelling. An error names the key, after `where`."""
    parsers = {item.name: item.metadata["parse"] for item in fields(kind)}
    parsed = {}
    for key, value in raw.items():
        if key not in parsers:
            raise UsageError(f"{where}{key}: {_unknown(key, kind)}")
        try:
            parsed[key] = parsers[key](value)
        except ValueError as error:
            raise UsageError(f"{where}{key}: {error}") from None
    return kind(**parsed)


def seed_options(raw: Mapping[str, Any]) -> SeedOptions:
    return parse(JobSettings, {key: raw[key] for key in SEED_OPTIONS if key in raw}).seed_options


def parse_stored(raw: Mapping[str, Any]) -> tuple[JobSettings, list[str]]:
    """Also names the keys that it had to leave out, as a newer node may have stored."""
    try:
        return parse(JobSettings, raw), []
    except UsageError:
        readable = {}
        for key, value in raw.items():
            with suppress(UsageError):
                parse(JobSettings, {key: value})
                readable[key] = value
        return parse(JobSettings, readable), [key for key in raw if key not in readable]


def _unknown(key: str, kind: type[Settings]) -> str:
    if kind is DaemonSettings and key in names(JobSettings):
        return "this is a job's setting; put it under [defaults] or [jobs.NAME]"
    if kind is JobSettings and key in names(DaemonSettings):
        return "this is a setting of the daemon; put it at the top, before any [section]"
    sections = ["defaults", "jobs", "hosts"] if kind is DaemonSettings else []
    return f"unknown setting{did_you_mean(key, names(kind) + sections)}"
