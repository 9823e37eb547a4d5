"""Sends a test message to each of a job's alerts."""

from concurrent.futures import ThreadPoolExecutor

from crawld.engine.jobs.credentials import recipients_of
from crawld.exceptions import UsageError
from crawld.outputs.alerts import message, sender
from crawld.settings.schema import JobSettings


def of(job: str, settings: JobSettings) -> dict[str, str | None]:
    """By channel: why it failed, or None."""
    if not settings.alert_urls:
        raise UsageError(f"{job} has no alert; give it an Apprise URL as notify")
    recipients = recipients_of(settings)
    with ThreadPoolExecutor(4) as threads:
        sent = {
            alert.channel: threads.submit(sender.send, recipients, alert, message.for_a_test(job))
            for alert in recipients.alerts
        }
    return {channel: str(error) if (error := each.exception()) else None for channel, each in sent.items()}
