"""Asking for known URLs again, ahead of all others."""

from crawld.engine.commands import Refresh, Reply
from crawld.engine.handlers.steps import require_not_cancelling
from crawld.engine.record import urgent
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.exceptions import UsageError
from crawld.model.records import Url
from crawld.rules import priorities, urls


def refresh(work: UnitOfWork, command: Refresh) -> Reply:
    if len(command.urls) > priorities.MOST_URGENT_URLS:
        raise UsageError(f"refresh takes {priorities.MOST_URGENT_URLS:,} URLs at once; `crawld run` asks for all")
    names = [work.living(command.job).job.name] if command.job else [job.name for job in work.jobs.living]
    queued, skipped, unknown = {}, [], dict.fromkeys(command.urls)
    for writer in map(work.writer, names):
        found = _find(writer, list(command.urls))
        if not found:
            continue
        require_not_cancelling(writer)
        is_amid_a_run = writer.job.run is not None
        # The page of a URL that redirects is at the end of its chain.
        rows = {hop.id: hop for row in found.values() for hop in Admission(writer).chain(row)}.values()
        for row in rows:
            urgent.ask_again(writer, row)
        urgent.put_first(writer, rows, is_amid_a_run=is_amid_a_run)
        queued[writer.job.name] = len({row.id for row in found.values() if row.outcome == "queued"})
        skipped += [{"url": row.url, "detail": row.detail} for row in found.values() if row.outcome != "queued"]
        unknown = {typed: None for typed in unknown if typed not in found}
    return {"queued": queued, "skipped": skipped, "unknown": list(unknown)}


def _find(writer: JobWriter, typed: list[str]) -> dict[str, Url]:
    """By their spellings. A parameter that the job drops from links may be part of a seed."""
    settings, forms = writer.job.settings, {}
    for text in typed:
        try:
            url = urls.from_user(text, keeps_route=settings.renders)
        except ValueError as error:
            raise UsageError(f"{urls.without_password(text)!r} is {error}") from None
        forms[text] = (url, urls.drop_params(url, settings.drop_params))
    known = writer.find(url for pair in forms.values() for url in pair)
    return {text: row for text, (url, plain) in forms.items() if (row := known.get(url) or known.get(plain))}
