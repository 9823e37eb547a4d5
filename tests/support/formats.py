"""Store formats other than the current one."""

from crawld.store import formats, scripts


def invent_a_format(monkeypatch, migration):
    """Makes crawld take the next format for the current one. Returns its number."""
    name, real = f"format_{formats.FORMAT}_to_{formats.FORMAT + 1}", scripts.script
    text = f"-- name: invented\n{migration}"
    monkeypatch.setattr(scripts, "script", lambda dialect, wanted: text if wanted == name else real(dialect, wanted))
    monkeypatch.setattr(formats, "FORMAT", formats.FORMAT + 1)
    return formats.FORMAT
