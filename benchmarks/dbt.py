"""Import a large dbt build, import the next day's, and propose baselines.

python -m benchmarks.dbt [MODELS]
"""

import json
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.measuring import tsbaseline

COLUMNS, TESTS = 10, 2
SQL = "select\n" + "".join(f'    coalesce("t"."column_{number}", 0) as column_{number},\n' for number in range(25))
# Stands for the settings, paths and checksums that every node carries.
BALLAST = {f"setting_{number}": "a value of usual length" for number in range(36)}


def parents_of(models: int) -> dict[str, list[str]]:
    """Ten layers of models. Each has two tests, and one in five of the second kind also reads another model."""
    draw, width, parents = random.Random(1), max(models // 10, 3), {}
    for number in range(models):
        name, layer = f"model.shop.model_{number}", number // width
        above = draw.sample(range((layer - 1) * width, layer * width), draw.randint(1, 3)) if layer else []
        parents[name] = [f"model.shop.model_{each}" for each in above]
        for test in range(TESTS):
            other = [f"model.shop.model_{draw.randrange(models)}"] if test and number % 5 == 0 else []
            parents[f"test.shop.check_{test}_model_{number}.0123456789"] = [name, *other]
    return parents


def node(name: str, parents: list[str]) -> dict[str, object]:
    shared = {"name": name.split(".")[2], "database": "db", "schema": "main", "depends_on": {"nodes": parents}}
    if name.startswith("test."):
        return shared | {"config": BALLAST, "compiled_code": SQL[:400]}
    columns = {f"column_{n}": {"name": f"column_{n}", "description": "words " * 20, "meta": {}} for n in range(COLUMNS)}
    return shared | {"config": BALLAST, "raw_code": SQL, "compiled_code": SQL, "columns": columns}


def write_target(folder: Path, parents: dict[str, list[str]], start: datetime) -> None:
    def at(step: int) -> str:
        return (start + timedelta(milliseconds=100 * step)).isoformat()

    def result(step: int, name: str) -> dict[str, object]:
        timing = [
            {"name": part, "started_at": at(step), "completed_at": at(step + 1)} for part in ("compile", "execute")
        ]
        return {"unique_id": name, "status": "success", "timing": timing, "compiled_code": SQL[:600]}

    metadata = {"invocation_id": at(0), "generated_at": at(len(parents)), "project_name": "shop"}
    # A node at a time, since a child's peak memory starts at its parent's.
    with (folder / "manifest.json").open("w") as file:
        file.write(
            json.dumps({"metadata": metadata, "parent_map": parents, "child_map": parents})[:-1] + ', "nodes": {'
        )
        for place, (name, above) in enumerate(parents.items()):
            file.write(f'{"," * bool(place)}"{name}": {json.dumps(node(name, above))}')
        file.write("}}")
    results = [result(step, name) for step, name in enumerate(parents)]
    (folder / "run_results.json").write_text(
        json.dumps({"metadata": metadata, "args": {"which": "build"}, "results": results})
    )


def main(models: int = 20_000) -> None:
    parents = parents_of(models)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for day, label in ((1, "first import"), (2, "the next day's")):
            write_target(folder, parents, datetime(2026, 3, day, 2, tzinfo=UTC))
            took, size = tsbaseline(folder, "import", "dbt", "."), (folder / "manifest.json").stat().st_size
            print(f"{label}: {len(parents):,} nodes, {size >> 20} MB, {took.seconds:.1f} s, {took.peak_mb:.0f} MB peak")
        took = tsbaseline(folder, "init")
        print(f"init: {took.seconds:.1f} s, {len((folder / 'tsbaseline.toml').read_text().splitlines())} lines")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
