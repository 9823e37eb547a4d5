"""A web crawler daemon that resumes exactly where it stopped. Its submodules are internal."""

from crawld.version import VERSION as __version__

__all__ = ["__version__"]
