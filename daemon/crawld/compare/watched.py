"""What a job's `watch`, `extract` and `items` find in a page. A poll takes a change of that for news."""

import hashlib

from crawld.compare import files, values, views
from crawld.model.tasks import FetchSettings
from crawld.parse.document import Document


def digest(document: Document, settings: FetchSettings) -> bytes:
    comparison, rules = settings.comparison, settings.extraction_rules
    if document.is_html:
        view = views.view(document, comparison, rules)[0]
        text, found = view.digest() if comparison.watch else b"", view.values
    else:
        text = files.view_digest(document.source, document.content_type, comparison)[-16:] if comparison.watch else b""
        found = values.of(document, rules, comparison.ignore_text, [])
    # A list that is only reordered has no news.
    return hashlib.sha256(text + "\n".join(sorted(values.as_lines(found))).encode(errors="replace")).digest()[:16]
