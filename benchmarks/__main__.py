"""Time each feature through each interface that has it, on three sizes, and print one Markdown table.

python -m benchmarks [--feature TEXT...] [--interface NAME...] [--store NAME...] [--size NAME...] [--cpu]

TDengine is the first server in TSBASELINE_TEST_TDENGINE, where databases named benchmark_* are made and dropped.
The exit code is 1 if a feature failed.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path

from benchmarks.tdengine_store import database
from benchmarks.whole.features import FEATURES, Feature
from benchmarks.whole.interfaces import Site, chromium
from benchmarks.whole.shapes import Shape

SIZES, INTERFACES = ["small", "usual", "large"], ["cli", "python", "http", "page"]
# Growth is flagged when it is this many times the job's, and the excess is too long to be noise.
TOLERANCE, NOISE_S = 1.5, 0.1
Row = tuple[Shape, Feature, str, str]


def cpu_seconds() -> float:
    """Of this process and its children that have ended, so without the browser and the database server."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def timed_on(
    site: Site, features: list[Feature], chosen: list[Feature], interfaces: list[str], clock: Callable[[], float]
) -> Iterator[tuple[Feature, str, float | None]]:
    """None for a failure. The first interface meets a new store, and the service comes last."""
    for interface in interfaces:
        is_served = interface in ("http", "page")
        for feature in features:
            action = feature.through(interface) if feature in chosen else None
            prepares = feature.needed and interface == interfaces[0]
            if not action and not prepares:
                continue
            try:
                if feature.before:
                    feature.before(site)
                if not action:
                    feature.python(site)
                    continue
                if is_served:
                    site.settle()
                began = clock()
                action(site)
                yield feature, interface, clock() - began
            except (Exception, SystemExit) as error:
                print(f"{feature.name}, {interface}: {error!r}", file=sys.stderr)
                yield feature, interface, None


def measure(store: str, options: argparse.Namespace, browser: Callable[[], object]) -> dict[Row, dict]:
    found: dict[Row, dict] = defaultdict(dict)
    clock = cpu_seconds if options.cpu else time.perf_counter
    for shape, features in FEATURES.items():
        chosen = [each for each in features if any(text in f"{shape.name}: {each.name}" for text in options.feature)]
        used = [name for name in INTERFACES if name in options.interface and any(f.through(name) for f in chosen)]
        # Commands get a store of their own, since Python does the same writes.
        for interfaces in filter(None, ([name for name in used if (name == "cli") == own] for own in (True, False))):
            for size in options.size:
                with ExitStack() as stack:
                    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                    shape.write(folder, shape.size(size))
                    site = Site(folder, stack.enter_context(new_store(store)), browser, stack)
                    for feature, interface, seconds in timed_on(site, features, chosen, interfaces, clock):
                        found[shape, feature, interface, store][size] = seconds
                        took = "failed" if seconds is None else f"{seconds:.2f} s"
                        print(f"{store}, {shape.name}, {size}: {feature.name}, {interface}: {took}", file=sys.stderr)
    return found


def new_store(store: str):
    if store == "duckdb":
        return nullcontext("duckdb:///benchmark.duckdb")
    return database(os.environ["TSBASELINE_TEST_TDENGINE"].split()[0])


def line_of(row: Row, times: dict[str, float | None]) -> str:
    shape, feature, interface, store = row
    cells = ["" if size not in times else "failed" if times[size] is None else f"{times[size]:.2f}" for size in SIZES]
    usual, large, growth = times.get("usual"), times.get("large"), ""
    if usual and large:
        is_beyond = large > TOLERANCE * feature.job * usual + NOISE_S
        growth = f"**{large / usual:.1f}x, beyond**" if is_beyond else f"{large / usual:.1f}x"
    given = f"{shape.name}, {shape.usual:,} {shape.unit}"
    return f"| {' | '.join([given, feature.name, interface, store, *cells, growth, f'{feature.job}x'])} |"


def main() -> None:
    stores = ["duckdb", *["tdengine"] * bool(os.environ.get("TSBASELINE_TEST_TDENGINE"))]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("--feature", nargs="+", default=[""], help="text within 'SHAPE: FEATURE'")
    for name, choices in (("interface", INTERFACES), ("store", stores), ("size", SIZES)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--cpu", action="store_true", help="CPU time instead of wall time, for a busy machine")
    options, found = parser.parse_args(), {}
    with ExitStack() as stack:
        browser = cache(lambda: stack.enter_context(chromium()))
        for store in options.store:
            found |= measure(store, options, browser)
    if not found:
        parser.error("nothing matches these filters")
    print("| Usual input | Feature | Interface | Store | Small, s | Usual, s | Ten times, s | Growth | The job's |")
    print("|---|---|---|---|--:|--:|--:|--:|--:|")
    order = [(shape, feature) for shape, features in FEATURES.items() for feature in features]
    for row in sorted(found, key=lambda row: order.index(row[:2])):
        print(line_of(row, found[row]))
    sys.exit(any(None in times.values() for times in found.values()))


if __name__ == "__main__":
    main()
