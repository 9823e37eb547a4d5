"""Statuses and summaries in words."""

import json
import shlex
import textwrap
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from crawld.cli.screen import as_typed, from_now, local_time, program
from crawld.model.times import clock_face, counted, spoken_duration, spoken_size
from crawld.outputs.reports.lists import CHANGES

_GIVEN_UP_SHOWN = 10
_EXAMPLES_SHOWN = 3
_WIDTH = 100


def causes(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in sorted(counts.items(), key=lambda pair: -pair[1]))


def counts(job: dict[str, Any]) -> str:
    always, others = ("ok", "queued", "failed", "skipped"), ("suspect", "redirect", "gone", "undecided")
    return ", ".join(f"{job[name]:,} {name}" for name in (*always, *others) if job[name] or name in always)


def waiting(wait: dict[str, Any]) -> str:
    if wait["reason"] in ("paused", "host_paused"):
        return f"{wait['detail']}; `crawld resume` ends a pause"
    return str(wait["detail"]) + (f"; next try {from_now(wait['until'])}" if wait["until"] else "")


def _on_its_clock(moment: str, job: dict[str, Any]) -> str:
    """In the zone that the job's schedule is written in."""
    zone = job["timezone"]
    return clock_face(datetime.fromisoformat(moment).timestamp(), ZoneInfo(zone) if zone else None)


def job_details(job: dict[str, Any]) -> list[tuple[str, str]]:
    facts = [("URLs", counts(job))]
    if job["assets"]:
        facts.append(("assets", causes(job["assets"])))
    if job["success_rate"] is not None:
        facts.append(("success", f"{job['success_rate']:.1%}"))
    if job["rate"] is not None:
        left = f", at least {spoken_duration(job['seconds_left'])} left" if job["seconds_left"] else ""
        facts.append(("rate", f"{job['rate']:,.1f} URLs a second{left}"))
    facts += [(name, causes(job[key])) for name, key in (("failures", "failures"), ("skipped", "skips")) if job[key]]
    if job["stale"] and job["state"] == "idle":
        facts.append(("stale", f"{counted(job['stale'], 'page')} kept from earlier runs, unconfirmed"))
    if job["saved"]:
        facts.append(("saved", f"{counted(job['saved'], 'request')} in the last full run"))
    if job["reading"]:
        facts.append(("reading", f"{job['reading']['path']}, at line {job['reading']['line']:,}"))
    if job["bad_lines"]:
        facts.append(("seeds", f"{counted(job['bad_lines'], 'bad line')}; see `crawld export --per-input`"))
    if job["waiting"]:
        facts.append(("waiting", waiting(job["waiting"])))
    facts += [(name, f"failing: {error}") for name, error in job["output_errors"].items()]
    return facts


def facts(pairs: list[tuple[str, str]]) -> list[str]:
    return [f"  {name:<10} {text}" for name, text in pairs]


def verdict(job: dict[str, Any], options: str = "") -> list[str]:
    """`options` are what the commands that it suggests need to find this job."""
    lines = []
    for label, findings in (("WARNING", job["warnings"]), ("hint", job["hints"])):
        for finding in findings:
            advice = as_typed(finding["advice"], options)
            first, *rest = textwrap.wrap(advice, _WIDTH, break_long_words=False, break_on_hyphens=False)
            examples = finding["examples"][:_EXAMPLES_SHOWN]
            more = [f"and {finding['count'] - len(examples):,} more"] if finding["count"] > len(examples) > 1 else []
            lines += facts([(label, first), *(("", line) for line in rest)])
            lines += facts([("", f"  {example}") for example in (*examples, *more)])
    return lines + facts(_fixes(job))


def _fixes(job: dict[str, Any]) -> list[tuple[str, str]]:
    """The settings that the verdict suggests, as they are typed. JSON spells them as TOML does."""
    settings = {key: value for each in (*job["warnings"], *job["hints"]) for key, value in each.get("set", {}).items()}
    spelled = {key: json.dumps(value, ensure_ascii=False) for key, value in settings.items()}
    if not spelled:
        return []
    if job["declared"]:  # a flag would last for one run
        lines = [("", f"{key} = {value}") for key, value in spelled.items()]
        return [("settings", "Put these into the job's table in the config:"), *lines]
    return [("settings", " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in spelled.items()))]


def _node(node: dict[str, Any], is_this: bool) -> list[str]:
    if node["state"] == "lost":
        return [f"  {node['name']}: lost; its lease has lapsed"]
    busy = "{in_flight} of {threads} threads busy, {rate:,.1f} URLs a second".format(**node)
    lines = [f"  {node['name']}{' (this one)' * is_this}: {counted(node['hosts'], 'host')}, {busy}"]
    lines += [f"    not fetching: {node['trouble']}"] if node["trouble"] else []
    disputes = node["disagrees"].items()
    return lines + [f"    does not run {job}: its settings disagree on {', '.join(keys)}" for job, keys in disputes]


def status(report: dict[str, Any], options: str = "") -> str:
    if report["running"]:
        lines = ["crawld {mode} is running (pid {pid}), {in_flight} of {threads} threads busy".format(**report)]
    else:
        lines = ["No crawld is running" + " here" * bool(report["nodes"])]
    lines[0] += "; everything is paused." if report["paused"] else "."
    lines.append(f"State: {report['state']}")
    if report["nodes"]:
        lines += ["", f"{counted(len(report['nodes']), 'node')} on {report['store']}:"]
        lines += [line for node in report["nodes"] for line in _node(node, node["name"] == report["node"])]
    for name, job in report["jobs"].items():
        details = job_details(job)
        if job["last_progress_at"]:
            details.append(("progress", from_now(job["last_progress_at"])))
        if job["oldest_confirmed_at"]:
            details.append(("freshness", f"the oldest copy was confirmed {from_now(job['oldest_confirmed_at'])}"))
        if job["polls"]:
            details.append(("last poll", from_now(job["last_poll_at"]) if job["last_poll_at"] else "none yet"))
        details += [("poll", f"{poll['url']} fails: {poll['problem']}") for poll in job["polls"] if poll["problem"]]
        if job["next_run"]:
            details.append(("next run", f"{_on_its_clock(job['next_run'], job)}, {from_now(job['next_run'])}"))
        if job["run_waiting"]:
            details.append(("next run", "as soon as this one ends"))
        heading = f"{name}: {job['state']}" + (f", run {job['run']}" if job["run"] else "")
        heading += "".join(f", {output} failing" for output in job["output_errors"])
        if job["warnings"]:
            of_run = f" of run {job['verdict_run']}" if job["verdict_run"] not in (None, job["run"]) else ""
            heading += f", with {counted(len(job['warnings']), 'warning')}{of_run}"
        lines += ["", heading, *verdict(job, options), *(as_typed(line, options) for line in facts(details))]
    return "\n".join(lines)


def why_job(name: str, report: dict[str, Any]) -> str:
    job = report["jobs"][name]
    if job["waiting"]:
        stopped = "" if report["running"] or report["nodes"] else " Also, no crawld is running."
        return f"{name} is waiting: {waiting(job['waiting'])}.{stopped}"
    if job["state"] == "running":
        return f"{name} waits for nothing but its hosts' pace: {counts(job)}."
    if job["state"] == "interrupted":
        what = (
            "the running crawld does not run this job"
            if report["running"] or report["nodes"]
            else "no crawld is running"
        )
        return (
            f"{name} has {counted(job['queued'], 'URL')} queued, but {what}. `crawld crawl` or `crawld serve` goes on."
        )
    if job["state"] == "paused":
        return f"{name} is paused; `crawld resume` ends a pause."
    if job["abandoned"]:
        return f"{name} does not run, since the running crawld's config does not have it."
    if job["next_run"]:
        return (
            f"{name} is idle until its next run, {from_now(job['next_run'])}, on {_on_its_clock(job['next_run'], job)}."
        )
    return f"{name} is idle, and has no schedule. `crawld run {name}` or `crawld crawl --recrawl` starts a run."


def account(known: dict[str, Any]) -> str:
    outcome = known["outcome"] or "not in the crawl"
    pairs = [("job", known["job"]), ("outcome", f"{outcome}: {known['detail']}" if known["detail"] else outcome)]
    if known["seed"]:
        pairs.append(("found", "as a seed"))
    elif known["referrer"]:
        pairs.append(
            ("found", f"on {known['referrer']}" + (f", at depth {known['depth']}" if known["outcome"] else ""))
        )
    hops = [hop["url"] for hop in known["chain"][1:]] or filter(None, [known["redirects_to"]])
    pairs += [("goes to", url) for url in hops]
    if end := known["ends"]:
        pairs.append(("ends as", f"{end['outcome']}: {end['detail']}" if end["detail"] else end["outcome"]))
    for key, side in (("moved_to", "to"), ("moved_from", "from")):
        if known[key]:
            pairs.append(("moved", f"{side} {known[key]}, without a redirect"))
    if known["held_back"] and known["reason"] != "held_back":
        pairs.append(("held back", known["held_back"]))
    if known["retry_at"]:
        pairs.append(("retry", from_now(known["retry_at"])))
    if known["has_copy"]:
        pairs.append(("copy", f"{'stale, last ' if known['stale'] else ''}confirmed {local_time(known['fetched_at'])}"))
    for attempt in known["attempts"]:
        result = attempt["detail"] or f"HTTP {attempt['status']}"
        pairs.append(("attempt", f"{local_time(attempt['at'])}  run {attempt['run']}  {result}"))
    for version in known["versions"]:
        when = f"{local_time(version['fetched_at'])}  run {version['run']}"
        remark = "  (stored anew, no change)" if version["restated"] else ""
        pairs.append(("version", f"{when}  {spoken_size(version['size'])}  {version['title'] or ''}{remark}"))
    return "\n".join([known["url"], *facts(pairs)])


def summary(result: dict[str, Any], options: str, *, in_a_daemon: bool = False) -> str:
    """`options` are what the commands that it suggests need to find this job."""
    run, ended = result["last_run"], result["ended"]
    headline = {
        "finished": f"Run {result['run']} of {result['job']} has finished",
        "nothing_new": f"Nothing new to fetch: run {result['run']} of {result['job']} had finished",
        "interrupted": "Stopped, and nothing is lost",
        "network": f"Nothing answers, so the network or the site is down ({result['network_fault']})",
    }[ended]
    pairs = job_details(result | {"state": "idle" if ended == "finished" else "", "waiting": None})
    if run and ended == "finished":
        headline += {
            "max_pages": " at max_pages",
            "cancelled": " by being cancelled",
            "max_duration": " at max_duration",
        }.get(run["state"], "")
        headline += f" with {counted(len(result['warnings']), 'warning')}" if result["warnings"] else ""
        headline += (
            f": {counted(run['requests'], 'request')}, {spoken_size(run['bytes'])} in {spoken_duration(run['seconds'])}"
        )
        if run["run"] > 1:
            pairs.append(("changes", causes({name: run[name] for name in CHANGES if run[name]}) or "none"))
    given_up = run["given_up"] if run else []
    pairs += [("given up", f"{site['origin']}: {site['reason']}") for site in given_up[:_GIVEN_UP_SHOWN]]
    if len(given_up) > _GIVEN_UP_SHOWN:
        pairs.append(("given up", "more; see `crawld hosts`"))

    steps = []
    if ended in ("interrupted", "network"):
        steps.append(("crawl", "resumes where it stopped"))
    elif result["pages"]:
        next_run = "goes on with what was left" if run and run["state"] == "max_duration" else "looks for changes"
        steps += [("export", "the pages, as JSON Lines"), ("crawl --recrawl", next_run)]
        steps += [("changes", "what changed")] if run and run["run"] > 1 and any(map(run.get, CHANGES)) else []
    if result["failures"]:
        steps.append(("errors", "what failed"))
        steps.append(("retry", "queues the failures again"))
    if result["skips"].keys() - {"sitemap"}:
        steps.append(("why URL", "why a URL was skipped"))
    steps = [step for step in steps if not (in_a_daemon and step[0].startswith("crawl"))]
    width = max((len(words) for words, _ in steps), default=0) + len(options)
    advice = [f"  {program()} {words + options:<{width}}  # {text}" for words, text in steps]
    return "\n".join(
        [
            f"{headline}.",
            *verdict(result, options),
            *(as_typed(line, options) for line in facts(pairs)),
            *(["", "Next:", *advice] if advice else []),
        ]
    )


def checked_config(path: Path | None, state: Path, jobs: dict[str, Any]) -> str:
    lines = [f"{path} is valid, with {counted(len(jobs), 'job')}. State: {state}"]
    for name, job in jobs.items():
        seeds = [counted(job["seeds"], "URL")] * bool(job["seeds"]) + [job["seed_file"]] * bool(job["seed_file"])
        pairs = [("seeds", " and ".join(seeds) or "none; it waits for `crawld add`")]
        pairs.append(("schedule", job["schedule"] or "none; it runs once"))
        pairs += [("window", job["window"])] if job["window"] else []
        pairs += [("next", _on_its_clock(moment, job)) for moment in job["next_runs"]]
        lines += ["", name, *facts(pairs)]
    return "\n".join(lines)


def firing(row: dict[str, Any]) -> str:
    return f"{local_time(row['at'])}  run {row['run']}  {row['rule']}: {row['said']}\n    {row['url']}"
