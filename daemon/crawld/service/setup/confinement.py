"""What the installed unit lets the service see, so that `check` can agree with it."""

import os
import pwd
import shlex
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from crawld.engine.jobs.plans import Plan
from crawld.exceptions import UsageError
from crawld.service.setup import places
from crawld.settings import config as configs
from crawld.settings.config import Config
from crawld.settings.login import Login
from crawld.settings.values import Secret

_HIDDEN_BY = {"ProtectHome": ("/home", "/root", "/run/user"), "PrivateTmp": ("/tmp", "/var/tmp")}
_HIDING = ("yes", "true", "on", "1", "tmpfs")


class Unit:
    """The settings of a unit file and its drop-ins."""

    def __init__(self, texts: Iterable[str], where: places.Places) -> None:
        self._where = where
        self._settings: defaultdict[str, list[str]] = defaultdict(list)
        for line in (line for text in texts for line in text.splitlines()):
            key, equals, value = (part.strip() for part in line.partition("="))
            if equals and not key.startswith(("#", ";")):
                self._settings[key] = [*self._settings[key], *shlex.split(value)] if value else []

    def _last(self, key: str) -> str:
        return "".join(self._settings[key][-1:])

    def _lists(self, path: Path, *keys: str) -> bool:
        folders = (item.lstrip("-+").partition(":")[0] for key in keys for item in self._settings[key])
        return any(map(path.is_relative_to, folders))

    def hiding_setting(self, path: Path) -> str | None:
        """That by which the service cannot see it."""
        for each in (path, path.resolve()):
            for key, folders in _HIDDEN_BY.items():
                is_covered = self._last(key) in _HIDING and any(map(each.is_relative_to, folders))
                if is_covered and not self._lists(each, "BindPaths", "BindReadOnlyPaths"):
                    return key
        return None

    def enter_environment(self) -> None:
        """Leaves this process the variables that the service has."""
        secrets = configs.secrets_beside(self._where.config)
        if secrets is None:
            raise UsageError(f"cannot read the secrets.env beside {self._where.config}; use sudo")
        own = dict(item.partition("=")[::2] for item in self._settings["Environment"])
        os.environ.clear()
        os.environ.update(own | secrets)

    def require_state(self, state: Path) -> None:
        """Raises UsageError unless the service can write there. systemd itself makes the usual folder."""
        if state != self._where.state and (problem := self._hidden(state) or self._unwritable(state)):
            raise UsageError(f'{self._where.config}: state: {problem}, or set state = "{self._where.state}"')

    def review(self, config: Config, plan: Plan) -> Iterator[str]:
        """Raises UsageError for what would keep the service from starting, and yields what would fail later."""
        where, settings = config.where(plan.name), plan.settings
        for key, path in _files_read(plan):
            if problem := self._hidden(path) or self._forbidden(path, stat.S_IROTH):
                raise UsageError(f"{where}{key}: {problem}")
        if settings.renders and self._last("MemoryDenyWriteExecute") in _HIDING:
            yield f"{where}render: the unit is too hard for a browser; run `sudo crawld service install` again"
        if settings.on_finish and (problem := self._hidden(Path("/", settings.on_finish[0]))):
            yield f"{where}on_finish: {problem}"
        for key, folder in settings.folders.items():
            if folder and (problem := self._hidden(folder) or self._unwritable(folder)):
                yield f"{where}{key}: {problem}"

    def _hidden(self, path: Path) -> str | None:
        setting = self.hiding_setting(path)
        return f"the unit's {setting} hides {path} from the service; move it" if setting else None

    def _unwritable(self, folder: Path) -> str | None:
        is_open = folder.is_relative_to(self._where.state) or self._lists(folder, "ReadWritePaths", "BindPaths")
        if self._last("ProtectSystem") == "strict" and not is_open:
            return f"the service cannot write to {folder}; add it to ReadWritePaths with `systemctl edit crawld`"
        return self._forbidden(next(filter(os.path.exists, (folder, *folder.parents))), stat.S_IWOTH)

    def _forbidden(self, path: Path, right: int) -> str | None:
        """By the modes alone, so a path with an access control list is taken to be open."""
        try:
            user = pwd.getpwnam(self._last("User"))
            groups = os.getgrouplist(user.pw_name, user.pw_gid)
            for each, needed in ((path, right), *((parent, stat.S_IXOTH) for parent in path.parents)):
                status = each.stat()
                shift = 6 if status.st_uid == user.pw_uid else 3 if status.st_gid in groups else 0
                if not status.st_mode & needed << shift and "system.posix_acl_access" not in os.listxattr(each):
                    return f"the user {user.pw_name} has no permission for {each}"
        except (KeyError, OSError):
            pass
        return None


def _files_read(plan: Plan) -> Iterator[tuple[str, Path]]:
    for key, value in vars(plan.settings).items():
        if key in ("seed_file", "cookies", "ca_file") and value:
            yield key, value
        table = value.fields if isinstance(value, Login) else value
        for each in table.values() if isinstance(table, dict) else value if key == "notify" else [value]:
            if isinstance(each, Secret) and each.kind == "file":
                yield key, Path(each.source)


def of_the_service_with(config: Path) -> Unit | None:
    """None unless that is the config of an installed service."""
    for where in (places.of_the_system(), places.of_this_user()):
        candidates = [where.units / places.UNIT, *[places.PACKAGED_UNITS / places.UNIT] * (not where.is_users)]
        if config.absolute() == where.config and (unit := next(filter(os.path.exists, candidates), None)):
            drop_ins = sorted(where.units.glob(f"{places.UNIT}.d/*.conf"))
            return Unit((path.read_text(errors="replace") for path in (unit, *drop_ins)), where)
    return None
