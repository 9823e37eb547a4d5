"""A web crawler daemon that resumes exactly where it stopped.

The names in `__all__` are the Python API. Every submodule is internal, and may change in any release.
"""

from crawld.api import Client, changes, crawl, diff, history, pages, search, updates
from crawld.errors import CrawldError, NoDaemonError, PrunedError, UsageError
from crawld.version import VERSION as __version__

__all__ = [
    "Client",
    "CrawldError",
    "NoDaemonError",
    "PrunedError",
    "UsageError",
    "__version__",
    "changes",
    "crawl",
    "diff",
    "history",
    "pages",
    "search",
    "updates",
]
