"""A target folder as one invocation, or the reason why it holds no real run."""

from collections import Counter
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import polars as pl

from tsbaseline.errors import InputError
from tsbaseline.integrations.dbt import terms
from tsbaseline.integrations.dbt.artifacts import Arguments, Manifest, Node, Result, RunResults, Timing, read_artifact
from tsbaseline.integrations.dbt.records import Invocation, Relation

_REAL_COMMANDS = ("build", "run", "seed", "snapshot", "test")
_COMMAND_NAMES = {"generate": "docs generate", "freshness": "source freshness"}
_STATUSES = {
    **dict.fromkeys(("success", "pass", "warn"), "success"),
    **dict.fromkeys(("error", "fail", "runtime error", "partial success"), "failed"),
    **dict.fromkeys(("no-op", "reused"), "skipped"),
    # dbt skips a node only because something failed or was interrupted, so its work is still to do.
    "skipped": "cancelled",
}
_TIME = pl.Datetime("us", "UTC")
_RUNS = pl.Schema({"task": pl.String(), "status": pl.String(), "started_at": _TIME, "ended_at": _TIME})


def read_target(path: Path) -> Invocation:
    """`path` is a target folder, or a results file that has the manifest beside it."""
    if not path.exists():
        raise InputError(f"{path}: no such folder")
    file = path / "run_results.json" if path.is_dir() else path
    if file.name == "manifest.json":
        raise InputError(f"{file}: a manifest holds no runs; name its folder")
    if not file.exists() and (path / "dbt_project.yml").exists():
        raise InputError(f"{path} is a dbt project; name its target folder, such as {path / 'target'}")
    results = read_artifact(file, RunResults)
    arguments, metadata = results.get("args") or {}, results["metadata"]
    command = _real_command(file, arguments)
    manifest = read_artifact(file.with_name("manifest.json"), Manifest)
    nodes = _nodes(manifest)
    done = [result for result in results["results"] if terms.is_task(result["unique_id"])]
    notes = _check_match(file, done, nodes, manifest["metadata"].get("invocation_id") == metadata["invocation_id"])

    ephemeral = {name for name, node in nodes.items() if _is_ephemeral(node)}
    done = [result for result in done if result["unique_id"] not in ephemeral]
    for status, count in Counter(result["status"] for result in done if result["status"] not in _STATUSES).items():
        notes.append(f"{file}: the status {status[:50]!r} is not known; {count:,} with it count as unfinished.")
    if not done:
        notes.append(f"{file}: dbt ran no model, seed, snapshot or test.")
    ended_at = metadata["generated_at"]
    runs = pl.DataFrame([_run(file, result, ended_at) for result in done], schema=_RUNS, orient="row")
    first_start: datetime | None = runs.select(pl.min("started_at")).item()
    return Invocation(
        file=str(file),
        id=metadata["invocation_id"],
        project=manifest["metadata"].get("project_name") or manifest["metadata"].get("project_id") or "",
        adapter=manifest["metadata"].get("adapter_type") or "dbt",
        command=command,
        is_retry="retry" in takewhile(command.__ne__, (arguments.get("invocation_command") or "").split()),
        is_full_refresh=bool(arguments.get("full_refresh")),
        started_at=metadata.get("invocation_started_at") or first_start or ended_at,
        ended_at=ended_at,
        runs=runs,
        parents={name: (node.get("depends_on") or {}).get("nodes") or [] for name, node in nodes.items()},
        ephemeral=ephemeral,
        relations={name: relation for name, node in nodes.items() if (relation := _relation(name, node))},
        notes=notes,
    )


def _real_command(file: Path, arguments: Arguments) -> str:
    command = arguments.get("which")
    if not command:
        raise InputError(f"{file}: args.which is missing, so nothing shows that these results are from a real run")
    if command not in _REAL_COMMANDS:
        raise InputError(
            f"{file} is from `dbt {_COMMAND_NAMES.get(command, command[:50])}`, which does not run the models. "
            f"Import straight after dbt {', '.join(_REAL_COMMANDS)} or retry, before another command overwrites it"
        )
    for flag, rows in (("empty", "no rows"), ("sample", "a sample of the rows")):
        if arguments.get(flag):
            raise InputError(f"{file} is from `dbt {command} --{flag}`, a trial that builds models from {rows}")
    return command


def _nodes(manifest: Manifest) -> dict[str, Node]:
    others = (manifest.get("sources"), manifest.get("exposures"), manifest.get("unit_tests"), manifest.get("functions"))
    return manifest["nodes"] | {name: node for section in others for name, node in (section or {}).items()}


def _check_match(file: Path, done: list[Result], nodes: dict[str, Node], is_same_invocation: bool) -> list[str]:
    counts = Counter(result["unique_id"] for result in done)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"{file}: {repeated[0]!r} has more than one result")
    manifest = f"{file.with_name('manifest.json')} is from {'the same' if is_same_invocation else 'another'} invocation"
    if missing := [name for name in counts if name not in nodes]:
        raise InputError(f"{manifest} and lacks {len(missing):,} of the nodes that ran, such as {missing[0]!r}")
    return [] if is_same_invocation else [f"{manifest}. It has every node that ran, so its graph is used."]


def _is_ephemeral(node: Node) -> bool:
    return (node.get("config") or {}).get("materialized") == "ephemeral"


def _run(file: Path, result: Result, last_moment: datetime) -> tuple[str, str, datetime | None, datetime]:
    """Without timing, all that is known is that the outcome stood when dbt ended."""
    executed = next((timing for timing in result.get("timing") or () if timing.get("name") == "execute"), Timing())
    start, end = executed.get("started_at"), executed.get("completed_at")
    if start and end and end < start:
        raise InputError(f"{file}: {result['unique_id']!r} ends at {end}, before its start at {start}")
    return result["unique_id"], _STATUSES.get(result["status"], "cancelled"), end and start, end or last_moment


def _relation(name: str, node: Node) -> Relation | None:
    table = node.get("alias") or node.get("identifier") or node.get("name")
    if not table or not name.startswith(("model.", "seed.", "snapshot.", "source.")) or _is_ephemeral(node):
        return None
    parts = (node.get("database"), node.get("schema"), table)
    return Relation(".".join(filter(None, parts)), list(node.get("columns") or ()))
