"""A run's verdict. A warning says that something wanted may be missing or wrong, and a hint what could be better."""

import os
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from crawld.content.seed_rows import placed
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.runs import downtime
from crawld.engine.runs.accounting import Accounting
from crawld.engine.runs.survey import MANY, Group, Survey
from crawld.model import limits
from crawld.model.findings import EXAMPLES, finding
from crawld.model.reasons import Reason
from crawld.model.records import SEED_FILED, Finding
from crawld.model.times import counted, spoken_duration
from crawld.rules import holding, software, urls
from crawld.store.reader import Reader

_WORTH_MORE_THREADS = 20  # seconds
_PACE_OF_A_BUSY_CORE = 300  # requests a second, beyond which the processor may be the limit

# For the reason that URLs gave no page: what to do, and the settings that do it.
_CURES: dict[str, tuple[str, dict[str, Any]]] = {
    "noindex": ("If the site is yours, set robots_meta = false.", {"robots_meta": False}),
    "robots": ("If the site is yours, set robots = false.", {"robots": False}),
    "too_large": ("Raise max_bytes.", {"max_bytes": "none"}),
    "content_type": ("See content_types and skip_types.", {}),
    "private_address": ("If that is meant, allow it with private_addresses.", {}),
    "soft_404": ("If they are real pages, set soft_404 = false.", {"soft_404": False}),
    "excluded": ("See exclude.", {}),
}


def findings(
    store: Reader, job: ActiveJob, seen: Survey, more_hints: Iterable[Finding]
) -> tuple[list[Finding], list[Finding]]:
    """The warnings and the hints."""
    verdict, accounting = _Verdict(store, job, seen), Accounting(store, job, seen)
    warnings = [*verdict.warnings(), *accounting.findings(serious=True)]
    hints = [*verdict.hints(), *accounting.findings(serious=False), *more_hints, *downtime.follow(job, warnings)]
    _merge_lists([*warnings, *hints])
    return warnings, hints


def _merge_lists(findings: list[Finding]) -> None:
    """A list is replaced whole when it is set, so all findings give the same one, and may be applied in any order."""
    for key in ("exclude", "ignore", "ignore_text"):
        having = [each["set"] for each in findings if key in each.get("set", {})]
        merged = list(dict.fromkeys(item for mend in having for item in mend[key]))
        for mend in having:
            mend[key] = merged


def _causes(group: Group) -> str:
    commonest = group.reasons.most_common(3 if len(group.reasons) > 4 else 4)
    others = group.count - sum(count for _, count in commonest)
    return ", ".join(f"{count:,} {reason}" for reason, count in commonest) + f", {others:,} otherwise" * bool(others)


class _Verdict:
    """Puts what a survey has found into words."""

    def __init__(self, store: Reader, job: ActiveJob, seen: Survey) -> None:
        self._store = store
        self._job = job
        self._settings = job.settings
        self._seen = seen
        self._groups = seen.groups

    def warnings(self) -> Iterator[Finding]:
        yield from self._held_back()
        yield from self._seed_file()
        yield from self._given_up()
        yield from self._login()
        yield from self._credentials()
        yield from self._seeds()
        yield from self._renderings()
        yield from self._login_walls(serious=True)
        yield from self._failures(serious=True)
        yield from self._soft_404(serious=True)
        yield from self._documents(serious=True)
        yield from self._assets()
        yield from self._noindex()
        yield from self._unread()
        yield from self._selectors("watch", "extract")
        yield from self._gaps_in_the_watch()
        yield from self._item_rules()
        yield from self._seen.items.findings(serious=True)
        yield from self._json_links(serious=True)
        yield from self._cancelled()
        yield from self._out_of_time()

    def hints(self) -> Iterator[Finding]:
        yield from self._guesses()
        yield from self._software()
        yield from self._waste()
        yield from self._threads()
        yield from self._lacking_parts()
        yield from self._login_walls(serious=False)
        yield from self._failures(serious=False)
        yield from self._soft_404(serious=False)
        yield from self._documents(serious=False)
        yield from self._selectors("ignore")
        yield from self._seen.items.findings(serious=False)
        yield from self._json_links(serious=False)

    # What was lost

    def _held_back(self) -> Iterator[Finding]:
        for kind, count, since in self._store.held_by_kind(self._job.id):
            examples = [row.url for row in self._store.held_urls(self._job.id, kind, EXAMPLES)]
            advice = (
                f"{counted(count, 'page')} {holding.KINDS[kind].happened}. The good copies stay, and the loss is "
                f"accepted {holding.when_accepted(kind, since)}. If it is real, run `crawld accept "
                f"{shlex.quote(self._job.name)}`."
            )
            cure, mend = _CURES.get({"forbidden": "robots"}.get(kind, kind), ("", {}))
            yield finding("held_back", count, examples, f"{advice} {cure}".strip(), mend) | {"kind": kind}

    def _assets(self) -> Iterator[Finding]:
        if (group := self._groups["assets"]).count:
            [(reason, _)] = group.reasons.most_common(1)
            cure, mend = _CURES.get(reason, ("`crawld why URL` tells more.", {}))
            kept = f" The earlier copies of {group.pages:,} stay." if group.pages else ""
            advice = f"{counted(group.count, 'embedded file')} could not be had ({_causes(group)}).{kept} {cure}"
            yield finding("assets", group.count, group.urls, advice, mend)

    def _seed_file(self) -> Iterator[Finding]:
        store, job = self._store, self._job
        if problem := job.record.seed_file_problem:
            advice = f"The run went by the seeds that it knew, because it {problem}. Mend the file or seed_file."
            yield finding("seed_file", 1, [str(self._settings.seed_file)], advice)
            return
        has_read_bad_lines = job.run is not None and "bad_lines" in store.run_counts(job.id, job.run.number)
        for source in store.sources(job.id):
            is_own = source.seed == SEED_FILED
            lines = [": ".join(placed(*bad)) for bad in store.bad_lines(source.id, EXAMPLES if source.bad else 0)]
            if is_own and source.done and not store.has_seeds_in(source.id):
                advice = f"The seed file {source.path} holds no URL. See whether what writes it has failed."
                yield finding("seed_file", 1, lines or [source.path], advice)
            elif not (source.done or source.remote or os.path.exists(source.path)):
                advice = (
                    f"{source.path} was read only up to line {source.line:,}, since the node that keeps the job does "
                    "not have it. Run `crawld add --seeds` with it on a machine that has."
                )
                yield finding("seed_file", 1, [source.path], advice)
            elif source.remote and not source.done and source.run >= job.record.full_run:
                advice = f"{source.path} broke off after line {source.line:,}, so the rest is missing. Send it again."
                yield finding("seed_file", 1, [source.path], advice)
            elif source.bad and (is_own or has_read_bad_lines):
                advice = (
                    f"{source.path} has {counted(source.bad, 'line')} without a usable URL. "
                    "`crawld export --per-input` lists them."
                )
                yield finding("seed_file", source.bad, lines, advice)

    def _given_up(self) -> Iterator[Finding]:
        job = self._job
        if count := self._store.count_given_up(job.id, job.record.full_run):
            sites = self._store.given_up_sites(job.id, job.record.full_run, EXAMPLES)
            advice = (
                f"The run gave up {counted(count, 'origin')}, such as {sites[0].origin}: {sites[0].detail}. "
                "Known pages stay, stale. The next run and `crawld retry` try again, after any wait that it asked for."
            )
            yield finding("given_up", count, (site.origin for site in sites), advice)

    def _seeds(self) -> Iterator[Finding]:
        group, failed = self._groups["seeds"], self._groups["failed"]
        is_part_of_an_outage = group.count == group.pages == failed.seeds < failed.pages  # which `failed` tells of
        if group.count and not is_part_of_an_outage:
            [(reason, _)] = group.reasons.most_common(1)
            cause = group.sample[0].detail if group.count == 1 else _causes(group)
            cure, mend = _CURES.get(reason, ("`crawld why URL` tells more.", {}))
            cure += self._where_credentials_go(group) if reason in ("http_401", "http_403") else ""
            advice = f"{counted(group.count, 'seed')} gave no page: {cause}. {cure}"
            yield finding("seed_failed", group.count, map(self._seen.asked_for, group.sample), advice, dict(mend))
        if (group := self._groups["nofollow"]).count:
            cure, mend = _CURES["noindex"]
            advice = f"The links of {counted(group.count, 'seed')} were not followed, because of nofollow. {cure}"
            yield finding("nofollow", group.count, group.urls, advice, dict(mend))

    def _login(self) -> Iterator[Finding]:
        record, group = self._job.record, self._groups["login_failed"]
        if group.count and self._settings.login:
            cure = (
                "So that the account is not locked, the password is not sent again until you change it or the job's "
                "settings, or run `crawld retry`."
                if record.login_refused
                else "The next run and `crawld retry` try again."
            )
            advice = (
                f"The login {'was refused' if record.login_refused else 'failed'}: {group.sample[0].detail}. "
                f"{counted(group.count, 'URL')} could not be fetched, and known pages stay, stale. {cure}"
            )
            code = "login_refused" if record.login_refused else "login_failed"
            yield finding(code, group.count, [urls.without_password(self._settings.login.url)], advice)

    def _where_credentials_go(self, group: Group) -> str:
        left_out = {urls.origin(url) for url in group.urls} - self._job.credential_origins
        if not (self._job.has_credentials and left_out):
            return ""
        return f" {min(left_out)} is not among the job's credential_origins, so it got no credentials."

    def _credentials(self) -> Iterator[Finding]:
        if self._job.has_credentials and not self._job.credential_origins:
            advice = (
                "The job has auth, headers or cookies, and no origin that may get them, so they were not sent. "
                'Name the site as credential_origins, such as ["https://example.com"].'
            )
            yield finding("credentials_unused", 1, [], advice)

    def _renderings(self) -> Iterator[Finding]:
        if (group := self._groups["unrendered"]).count:
            first = group.sample[0]
            kept = f" For {group.pages:,} of them the last good copy stays, stale." if group.pages else ""
            when_unsettled = (
                "Every rendered page must match render_wait, so list a selector for each kind of page, between commas."
                if self._settings.render_wait
                else "If a page is never still, name its content as render_wait."
            )
            cure = {
                Reason.RENDER_FAILED: "If the pages can do without that request, exclude it.",
                Reason.DATA_MISSING: "If that is so again the next time, it is accepted.",
                Reason.UNSETTLED: when_unsettled,
            }.get(Reason(first.reason or ""), "`crawld retry` tries again.")
            advice = f"{counted(group.count, 'page')} could not be rendered. Of the first: {first.detail}.{kept} {cure}"
            yield finding("render_failed", group.count, group.urls, advice)
        if (group := self._groups["denied_a_part"]).count:
            advice = (
                f"robots.txt or private_addresses kept the scripts of {counted(group.count, 'page')} from a request, "
                "so content may be missing. `crawld why URL` names it. Allow it, or exclude it if it is not needed."
            )
            yield finding("render_denied", group.count, group.urls, advice)
        if (group := self._groups["scrolls_on"]).count:
            advice = (
                f"The first {limits.SCREENS_SCROLLED} screens of {counted(group.count, 'page')} were kept, and more "
                "may load below. Seed the site's sitemap or its data for the rest."
            )
            yield finding("scroll_limit", group.count, group.urls, advice)

    def _lacking_parts(self) -> Iterator[Finding]:
        if (group := self._groups["lacks_a_part"]).count:
            advice = (
                f"The scripts of {counted(group.count, 'page')} did not get all that they asked for. `crawld why URL` "
                "names it. It is often a tracker, and exclude saves the request."
            )
            yield finding("render_incomplete", group.count, group.urls, advice)

    def _login_walls(self, *, serious: bool) -> Iterator[Finding]:
        """Most public sites have a link or two for members."""
        group, has_credentials = self._groups["login_wall"], self._job.has_credentials
        is_serious = bool(has_credentials or group.pages or group.seeds or self._seen.is_notable(group.count))
        if group.count and is_serious == serious:
            cure = (
                "They stayed closed after a new login, so they may not be for this user. If so, exclude them."
                if self._settings.login
                else "The session may have ended: log in again, renew the job's cookies, auth or headers, and run "
                "`crawld retry`."
                if has_credentials
                else "To get in, give the job a login, cookies, auth or headers. To stay out, exclude them."
            )
            yield finding(
                "login_wall",
                group.count,
                group.urls,
                f"{counted(group.count, 'URL')} met a login wall. {cure}{self._where_credentials_go(group)}",
            )

    def _failures(self, *, serious: bool) -> Iterator[Finding]:
        """Dead links are the site's own business, and so are a few that have never worked."""
        group = self._groups["failed"]
        is_told = group.count == group.seeds and not group.pages
        may_cut_a_list = self._settings.items or self._settings.json_links
        if (
            group.count
            and not is_told
            and serious == bool(group.pages or may_cut_a_list or self._seen.is_notable(group.count))
        ):
            cure, mend = _CURES.get(group.reasons.most_common(1)[0][0], ("`crawld retry` asks for them again.", {}))
            kept = f" For {group.pages:,} of them the last good copy stays, stale." if group.pages else ""
            advice = f"{counted(group.count, 'URL')} could not be fetched: {_causes(group)}.{kept} {cure}"
            yield finding("failed", group.count, group.urls, advice, dict(mend))
        refused = self._groups["refused"]
        is_most = refused.count > self._job.totals.ok
        if holding.is_much(refused.count, refused.count + self._job.totals.ok) and serious == is_most:
            advice = (
                f"The site refused {'most' if is_most else 'many'} URLs: {_causes(refused)}. It may want a login, "
                f"another user_agent or a longer delay.{self._where_credentials_go(refused)}"
            )
            yield finding("refused", refused.count, refused.urls, advice)

    def _soft_404(self, *, serious: bool) -> Iterator[Finding]:
        """They are dead links, unless they are so many that the guess may be wrong."""
        group = self._groups["soft_404"]
        if group.count and serious == (group.count >= MANY and group.count > self._job.totals.ok):
            cure, mend = _CURES["soft_404"]
            advice = (
                f'{counted(group.count, "URL")} gave what looks like a "not found" page, with a good status. {cure}'
            )
            yield finding("soft_404", group.count, group.urls, advice, dict(mend) if serious else None)

    def _documents(self, *, serious: bool) -> Iterator[Finding]:
        group = self._groups["unreadable"]
        if group.count and serious == (bool(group.seeds) or self._seen.is_notable(group.count)):
            advice = f"The text of {counted(group.count, 'document')} cannot be had. `crawld why URL` tells why."
            yield finding("unreadable_document", group.count, group.urls, advice)

    def _noindex(self) -> Iterator[Finding]:
        count, examples = self._seen.wanted_noindex_pages
        if count:
            cure, mend = _CURES["noindex"]
            advice = f"{counted(count, 'page')} {'is' if count == 1 else 'are'} marked noindex, and so left out. {cure}"
            yield finding("noindex", count, examples, advice, dict(mend))

    def _unread(self) -> Iterator[Finding]:
        if (group := self._groups["needs_scripts"]).count:
            advice = (
                f"JavaScript is needed for the text and the links of {counted(group.count, 'page')}. "
                'To run it, set render = "auto", or crawl with --render.'
            )
            yield finding("needs_javascript", group.count, group.urls, advice, {"render": "auto"})
        if (group := self._groups["trap"]).count:
            advice = (
                f"The run set {counted(group.count, 'URL')} aside as part of a trap. If real pages are among them, "
                "raise trap_budget. If not, exclude them."
            )
            yield finding("trap", group.count, group.urls, advice)
        if (group := self._groups["too_slow"]).count:
            detail = group.sample[0].detail or ""
            advice = (
                f"{counted(group.count, 'URL')} failed because {detail}. Make it simpler: look for a `.*` at the "
                "start of a pattern, or for a repeat within a repeat."
            )
            yield finding("too_slow", group.count, group.urls, advice) | {"setting": group.sample[0].subject}
        if (group := self._groups["cut_short"]).count:
            advice = (
                f"{counted(group.count, 'sitemap')} could not be read whole. `crawld why URL` tells why. "
                "Mend that, or give the other URLs as seeds."
            )
            yield finding("sitemap_cut", group.count, group.urls, advice)

    def _selectors(self, *keys: str) -> Iterator[Finding]:
        pages = self._groups["selected"]
        effects = {
            "watch": "so changes there go unnoticed",
            "extract": "so its field is empty",
            "ignore": "so it hides no change",
        }
        for index, (key, name, _) in enumerate(self._settings.selectors if pages.count else ()):
            if key in keys and not self._seen.matched & 1 << index:
                advice = (
                    f"{name!r} of {key} matches nothing in {counted(pages.count, 'page')}, {effects[key]}. "
                    "Look for a typing error, or a change of the site's markup."
                )
                yield finding("selector", pages.count, pages.urls, advice) | {"setting": key, "selector": name}

    def _item_rules(self) -> Iterator[Finding]:
        pages, rules = self._groups["searched_for_items"], self._settings.item_rules
        bits = enumerate(rules if pages.count else (), len(self._settings.selectors))
        unmatched = [rule for index, rule in bits if not self._seen.matched & 1 << index]
        for kind, field in unmatched:
            if field is None:
                problem = f"`each` of the items {kind} matches nothing in {counted(pages.count, 'page')}"
            elif (kind, None) not in unmatched:
                problem = f"No item of {kind} has the field {field}"
            else:
                continue
            advice = f"{problem}. Look for a typing error, or a change of the site's markup."
            about = {"setting": "items", "selector": f"{kind}.{field}" if field else kind}
            yield finding("selector", pages.count, pages.urls, advice) | about

    def _gaps_in_the_watch(self) -> Iterator[Finding]:
        """Where it matches in no page at all, each of its selectors has a warning already."""
        if not self._seen.matched & self._settings.watch_bits:
            return
        about = {"setting": "watch", "selector": None}
        if origins := self._seen.unwatched_origins:
            advice = (
                f"watch matches nothing on {counted(len(origins), 'origin')}, so changes there go unnoticed. "
                "Add a selector that fits, or crawl them as another job."
            )
            yield finding("selector", len(origins), origins, advice) | about
        lost = self._groups["no_longer_watched"]
        if any(urls.origin(url) not in origins for url in lost.urls):
            advice = (
                f"watch no longer matches anything in {counted(lost.count, 'page')}, so changes there go unnoticed. "
                "Look for a change of the site's markup, and add a selector that fits."
            )
            yield finding("selector", lost.count, lost.urls, advice) | about

    def _json_links(self, *, serious: bool) -> Iterator[Finding]:
        """Some APIs leave the field out of a list that has one page. That is likelier in a job that has found more."""
        group = self._groups["no_json_links"]
        if group.count and serious == (2 * group.count > self._job.totals.ok):
            advice = (
                f"json_links names no field of {counted(group.count, 'seed')}, so nothing was followed from there. "
                "Look for a typing error. If the API leaves the field out of a last page, write it as \"next || ''\"."
            )
            yield finding("selector", group.count, group.urls, advice) | {"setting": "json_links", "selector": None}

    def _cancelled(self) -> Iterator[Finding]:
        run, left = self._job.run, self._job.totals.reasons.get("skipped", {}).get("cancelled", 0)
        is_this_run = run is not None and run.ending == "cancelled"
        if is_this_run or left:
            advice = (
                f"{'The' if is_this_run else 'An earlier'} run was cancelled with {counted(left, 'URL')} in its queue. "
                "`crawld retry` queues them again."
            )
            yield finding("cancelled", max(left, self._groups["unreached"].count), [], advice)

    def _out_of_time(self) -> Iterator[Finding]:
        job = self._job
        if job.run and (job.run.ending == "max_duration" or (job.record.is_behind and not job.run.is_full)):
            left, stale = job.totals.reasons.get("skipped", {}).get("max_duration", 0), job.totals.pages - job.totals.ok
            advice = (
                f"The run reached max_duration with {counted(left, 'URL')} in its queue, and "
                f"{counted(stale, 'page')} unconfirmed. The next full run starts with what has waited longest."
            )
            yield finding("max_duration", max(left, stale), [], advice)

    # What could be better

    def _guesses(self) -> Iterator[Finding]:
        for source in self._store.sources(self._job.id):
            if source.remark and (source.seed == SEED_FILED or source.run == self._job.record.last_run):
                yield finding("seed_file", 1, [source.path], f"In {source.path}, {source.remark}.")

    def _software(self) -> Iterator[Finding]:
        settings = self._settings
        for name in self._job.record.software:
            known, mend = software.KNOWN[name], dict[str, Any]()
            if known.misuses_noindex and settings.obeys_meta:
                mend["robots_meta"] = False
            if settings.max_depth != 0 and not set(known.exclude) <= set(settings.exclude):
                mend["exclude"] = [*settings.exclude, *known.exclude]
            if not settings.watch and not set(known.ignore) <= set(settings.ignore):
                mend["ignore"] = [*settings.ignore, *known.ignore]
            if mend:
                yield finding("known_software", 1, [name], known.advice, mend)

    def _threads(self) -> Iterator[Finding]:
        run = self._job.run
        counts = self._store.run_counts(self._job.id, run.number) if run else {}
        seconds, length = counts.get("saturated_seconds", 0), (run.progress_at or 0) - run.started_at if run else 0
        if (
            seconds >= max(_WORTH_MORE_THREADS, length / 2)
            and counts.get("requests", 0) < _PACE_OF_A_BUSY_CORE * length
        ):
            advice = (
                f"All threads were busy for {spoken_duration(seconds)} of the run, mostly in waiting for servers. "
                'Unless max_rate holds them back, raise threads. Past a few hundred, set transport = "curl" too.'
            )
            yield finding("threads", seconds, [], advice)

    def _waste(self) -> Iterator[Finding]:
        wasted, patterns, saved = self._groups["wasted"], self._seen.saving_patterns, self._seen.saved_urls
        if patterns:
            count = len(saved) * wasted.count // len(wasted.sample)
            advice = (
                f"{wasted.count:,} requests gave no page, beside {self._job.totals.ok:,} that did: {_causes(wasted)}. "
                f"This exclude saves {count:,} of them, and loses no page that the job has."
            )
            yield finding("wasted_requests", count, saved, advice, {"exclude": [*self._settings.exclude, *patterns]})
