"""Finds Chromium, and says how it must be started."""

import importlib.util
import shutil

from crawld.exceptions import UsageError, missing_extra

# Routing alone leaks: preconnects, WebSockets and WebRTC pass it by. The first flag holds for addresses too.
SEALING_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--no-proxy-server",
)
OTHER_FLAGS = (
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the name that headless-shell knows
    "--disable-quic",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--js-flags=--max-old-space-size=1024",
)

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def runs_apart(browser: str) -> bool:
    return "://" in browser


def find(setting: str | None) -> str:
    """Its path or its address. Raises CrawldError, which says what to install."""
    if importlib.util.find_spec("playwright") is None:
        raise missing_extra("render", "render")
    if setting and runs_apart(setting):
        return setting
    if found := next(filter(None, map(shutil.which, [setting] if setting else _NAMES)), None):
        return found
    missing = f"browser: {setting} is no program" if setting else "render needs Chromium, which is not on PATH"
    raise UsageError(f"{missing}. Install it with `sudo apt install chromium`, or give its path as browser")
