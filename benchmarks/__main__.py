"""Time each feature through each interface that has it, on three sizes, and print one Markdown table.

python -m benchmarks [--feature TEXT...] [--interface NAME...] [--store NAME...] [--size NAME...] [--cpu]
    [--limit SECONDS]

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
from itertools import product
from pathlib import Path

from benchmarks.tdengine_store import database
from benchmarks.whole.features import FEATURES, Feature
from benchmarks.whole.interfaces import Site, chromium
from benchmarks.whole.shapes import Shape

SIZES, INTERFACES = ["small", "usual", "large"], ["cli", "python", "http", "page"]
# Growth is flagged when it is this many times the job's, and the excess is too long to be noise.
TOLERANCE, NOISE_S = 1.5, 0.1
LIMITS_S = {"duckdb": 230, "tdengine": 170}
Row = tuple[Shape, Feature, str, str]


def cpu_seconds() -> float:
    """Of this process and its children that have ended, so without the browser and the database server."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def timed_on(
    site: Site, features: list[Feature], chosen: list[Feature], interfaces: list[str], clock: Callable[[], float]
) -> Iterator[tuple[Feature, str, float | str]]:
    """The first interface meets a new store, and the service comes last."""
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
                if interface == "page":
                    site.browser()
                began = clock()
                action(site)
                yield feature, interface, clock() - began
            except (Exception, SystemExit) as error:
                print(f"{feature.name}, {interface}: {error!r}", file=sys.stderr)
                yield feature, interface, "failed"


def visits(options: argparse.Namespace) -> Iterator[tuple[Shape, list[Feature], list[str], str]]:
    """Each needs a project of its own: commands do the same writes as Python. Those that show growth come first."""
    growing, small = ([size for size in options.size if (size == "small") == own] for own in (False, True))
    for sizes, together, shape in product((growing, small), (INTERFACES[1:], INTERFACES[:1]), FEATURES):
        chosen = [f for f in FEATURES[shape] if any(text in f"{shape.name}: {f.name}" for text in options.feature)]
        if used := [name for name in together if name in options.interface and any(f.through(name) for f in chosen)]:
            yield from ((shape, chosen, used, size) for size in sizes)


def measure(store: str, options: argparse.Namespace, browser: Callable[[], object]) -> dict[Row, dict]:
    found: dict[Row, dict] = defaultdict(dict)
    clock = cpu_seconds if options.cpu else time.perf_counter
    began, limit = time.monotonic(), options.limit or LIMITS_S[store]
    for shape, chosen, interfaces, size in visits(options):
        for feature, interface in product(chosen, interfaces):
            if feature.through(interface):
                found[shape, feature, interface, store][size] = "not run"
        if time.monotonic() - began > limit:
            continue
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            shape.write(folder, shape.size(size))
            site = Site(folder, stack.enter_context(new_store(store)), browser, stack)
            for feature, interface, took in timed_on(site, FEATURES[shape], chosen, interfaces, clock):
                found[shape, feature, interface, store][size] = took
                what = f"{store}, {shape.name}, {size}: {feature.name}, {interface}"
                print(f"{time.monotonic() - began:4.0f} s  {what}: {cell_of(took)}", file=sys.stderr)
    return found


def cell_of(took: float | str) -> str:
    return took if isinstance(took, str) else f"{took:.2f}"


def new_store(store: str):
    if store == "duckdb":
        return nullcontext("duckdb:///benchmark.duckdb")
    return database(os.environ["TSBASELINE_TEST_TDENGINE"].split()[0])


def line_of(row: Row, times: dict[str, float | str]) -> str:
    shape, feature, interface, store = row
    cells = [cell_of(times.get(size, "")) for size in SIZES]
    usual, large, growth = times.get("usual"), times.get("large"), ""
    if isinstance(usual, float) and isinstance(large, float):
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
    parser.add_argument("--limit", type=float, help=f"seconds a store, after which no project begins: {LIMITS_S}")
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
    sys.exit(any("failed" in times.values() for times in found.values()))


if __name__ == "__main__":
    main()
