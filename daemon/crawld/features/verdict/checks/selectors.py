"""The job's own selectors, where they find nothing."""

from collections.abc import Iterator

from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import HINT, WARNING, Found, finding
from crawld.model.times import counted
from crawld.rules import urls


def unmatched_selectors(seen: RunStats) -> Iterator[Found]:
    pages = seen.groups["selected"]
    effects = {
        "watch": "so changes there go unnoticed",
        "extract": "so its field is empty",
        "ignore": "so it hides no change",
    }
    for index, (key, name, _) in enumerate(seen.job.settings.selectors if pages.count else ()):
        if key in effects and not seen.matched & 1 << index:
            advice = (
                f"{name!r} of {key} matches nothing in {counted(pages.count, 'page')}, {effects[key]}. "
                "Look for a typing error, or a change of the site's markup."
            )
            severity = HINT if key == "ignore" else WARNING
            yield severity, finding("selector", pages.count, pages.urls, advice) | {"setting": key, "selector": name}


def gaps_in_the_watch(seen: RunStats) -> Iterator[Found]:
    """Where it matches in no page at all, each of its selectors has a warning already."""
    if not seen.matched & seen.job.settings.watch_bits:
        return
    about = {"setting": "watch", "selector": None}
    if origins := seen.unwatched_origins:
        advice = (
            f"watch matches nothing on {counted(len(origins), 'origin')}, so changes there go unnoticed. "
            "Add a selector that fits, or crawl them as another job."
        )
        yield WARNING, finding("selector", len(origins), origins, advice) | about
    lost = seen.groups["no_longer_watched"]
    if any(urls.origin(url) not in origins for url in lost.urls):
        advice = (
            f"watch no longer matches anything in {counted(lost.count, 'page')}, so changes there go unnoticed. "
            "Look for a change of the site's markup, and add a selector that fits."
        )
        yield WARNING, finding("selector", lost.count, lost.urls, advice) | about


def files_beyond_selectors(seen: RunStats) -> Iterator[Found]:
    """A site's PDFs are no reason for a warning every night, only when one has changed or there is nothing else."""
    settings, files = seen.job.settings, seen.groups["compared_whole"]
    if files.count < seen.job.totals.ok:
        files = seen.groups["changed_as_a_whole"]
        if not settings.watch:
            return
    if files.count and (settings.watch or settings.ignore):
        key = "watch" if settings.watch else "ignore"
        advice = (
            f"{key} does not hold for {counted(files.count, 'file')}, so every change there counts. Selectors work on "
            "HTML, and on XML and JSON in which they find something. For other files, use ignore_text or exclude."
        )
        yield WARNING, finding("selector", files.count, files.urls, advice) | {"setting": key, "selector": None}


def item_rules(seen: RunStats) -> Iterator[Found]:
    pages, rules = seen.groups["searched_for_items"], seen.job.settings.item_rules
    bits = enumerate(rules if pages.count else (), len(seen.job.settings.selectors))
    unmatched = [rule for index, rule in bits if not seen.matched & 1 << index]
    for kind, field in unmatched:
        if field is None:
            problem = f"`each` of the items {kind} matches nothing in {counted(pages.count, 'page')}"
        elif (kind, None) not in unmatched:
            problem = f"No item of {kind} has the field {field}"
        else:
            continue
        advice = f"{problem}. Look for a typing error, or a change of the site's markup."
        about = {"setting": "items", "selector": f"{kind}.{field}" if field else kind}
        yield WARNING, finding("selector", pages.count, pages.urls, advice) | about


def missing_items(seen: RunStats) -> Iterator[Found]:
    return seen.items.findings()


def json_links(seen: RunStats) -> Iterator[Found]:
    """Some APIs leave the field out of a list that has one page. That is likelier in a job that has found more."""
    group = seen.groups["no_json_links"]
    if group.count:
        is_serious = 2 * group.count > seen.job.totals.ok
        advice = (
            f"json_links names no field of {counted(group.count, 'seed')}, so it gave no link to follow. "
            "Look for a typing error. If the API leaves the field out of a last page, write it as \"next || ''\"."
        )
        yield (
            is_serious,
            finding("selector", group.count, group.urls, advice) | {"setting": "json_links", "selector": None},
        )
