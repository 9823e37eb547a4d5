"""What only the daemon's own user and root may set. Members of its group may steer it, but not act as it."""

import os
import re
import socket
import struct
from typing import Any
from urllib.parse import unquote_plus

from crawld.engine.commands import ChangeSettings
from crawld.exceptions import CrawldError
from crawld.settings.schema import FOLDER_OUTPUTS
from crawld.settings.values import as_list

# They run code, read or write files, or decide where the job's secrets go.
_OWNERS_SETTINGS = frozenset(
    {"on_finish", "processor", "seed_file", "cookies", "ca_file", "atom", *FOLDER_OUTPUTS}
    | {
        "auth",
        "login",
        "headers",
        "credential_origins",
        "proxy",
        "webhook",
        "sync",
        "notify_proxy",
        "private_addresses",
    }
)
# Some of Apprise's services and options read local files, or talk to local programs.
_LOCAL_IN_AN_ALERT = re.compile(
    r"^(syslog|cups|dbus|kde|qt|glib|gnome|macosx|windows|vapid|fcm)s?:|[?&;][^=]*(templ|file|pgp|attach|path|cert)[^=]*=",
    re.IGNORECASE,
)
_CREDENTIALS = struct.Struct("iII")


def is_owner(environ: dict[str, Any]) -> bool:
    """Whether the request came over the control socket from such a user."""
    peer: socket.socket = environ["waitress.client_disconnected"].__self__.socket
    if peer.family != socket.AF_UNIX:
        return False
    _, user, _ = _CREDENTIALS.unpack(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    return user in (0, os.geteuid())


def require_harmless(command: ChangeSettings) -> None:
    if keys := _OWNERS_SETTINGS.intersection(key.partition(".")[0] for key in (*command.settings, *command.unset)):
        raise CrawldError(f"only root and the daemon's own user may set {', '.join(sorted(keys))}; use sudo")
    for key, value in command.settings.items():
        setting = key.partition(".")[0]
        rules = [each for each in as_list(value) if isinstance(each, dict)] if setting == "alerts" else []
        recipients = [value] if setting == "notify" else [rule.get("notify", []) for rule in rules]
        for url in (url for each in recipients for url in as_list(each)):
            if key != setting or not isinstance(url, str) or _LOCAL_IN_AN_ALERT.search(unquote_plus(url).strip()):
                raise CrawldError(
                    "only root and the daemon's own user may name a file or a variable in notify; use sudo"
                )
        if setting == "alerts" and key != setting:
            raise CrawldError("give alerts as a whole")
