"""Score the anomaly detectors on NAB's CloudWatch series, beside a windowed Gaussian.

python -m benchmarks.anomaly FOLDER    (with windows.json and realAWSCloudwatch/, from github.com/numenta/NAB)

The score is NAB's standard profile: 0 for no detections, 100 for one at the start of each labelled window and no
other. A stretch of flagged rows is one detection, at its first row.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tsbaseline.analyses.anomaly import BUILT_IN, DEFAULT, Series

FALSE_ALARM_COST = 0.11


@dataclass(frozen=True)
class Labelled:
    series: Series
    windows: list[tuple[int, int]]


def load(folder: Path) -> list[Labelled]:
    loaded = []
    for name, windows in json.loads((folder / "windows.json").read_text()).items():
        rows = pl.read_csv(folder / name, try_parse_dates=True, schema_overrides={"value": pl.Float64})
        frame = rows.select("value", partition=0, micros=pl.col("timestamp").dt.epoch("us"))
        bounds = [pl.Series(window).str.to_datetime().dt.epoch("us") for window in windows]
        rows_of = [tuple(np.searchsorted(frame["micros"], bound).tolist()) for bound in bounds]
        loaded.append(Labelled(Series(frame), rows_of))
    return loaded


def credit(position: float) -> float:
    """Near 1 at a window's start (-1), 0 at its end (0), and near -1 well after it."""
    return -1.0 if position > 3 else 2 / (1 + np.exp(5 * position)) - 1


def score(data: list[Labelled], flags: list[np.ndarray]) -> tuple[float, int, int]:
    """The score, the windows found, and the false alarms."""
    total, found, false_alarms = 0.0, 0, 0
    for labelled, flagged in zip(data, flags, strict=True):
        detections = np.flatnonzero(flagged & ~np.append(False, flagged[:-1]))
        detections = detections[detections >= min(0.15 * len(flagged), 750)]
        for first, last in labelled.windows:
            inside = detections[(detections >= first) & (detections <= last)]
            total += credit((inside[0] - last - 1) / (last - first + 1)) / credit(-1) if len(inside) else -1
            found += bool(len(inside))
        for row in detections:
            begun = [(first, last) for first, last in labelled.windows if first <= row]
            if not begun or row > begun[-1][1]:
                after = (row - begun[-1][1]) / (begun[-1][1] - begun[-1][0]) if begun else 4
                total += FALSE_ALARM_COST * credit(after)
                false_alarms += 1
    windows = sum(len(labelled.windows) for labelled in data)
    return 100 * (total + windows) / (2 * windows), found, false_alarms


def gaussian_distances(labelled: Labelled) -> np.ndarray:
    """Standard deviations from the mean of up to 6,400 earlier rows, the window of NAB's own windowed Gaussian."""
    value = labelled.series.value
    mean, sigma = value.rolling_mean(6400, min_samples=1), value.rolling_std(6400, min_samples=2)
    return ((value - mean.shift()).abs() / sigma.shift().clip(1e-6)).fill_null(0).to_numpy()


def main() -> None:
    data = load(Path(sys.argv[1]))
    results = {
        name + " (default)" * (name == DEFAULT): score(data, [kind().flags(each.series).to_numpy() for each in data])
        for name, kind in BUILT_IN.items()
    }
    distances = [gaussian_distances(each) for each in data]
    by_threshold = {k: score(data, [each > k for each in distances]) for k in np.arange(2, 15, 0.1)}
    best = max(by_threshold, key=by_threshold.get)
    results[f"windowed Gaussian, best threshold ({best:.1f})"] = by_threshold[best]
    print(f"{'detector':42}{'score':>8}{'found':>7}{'false':>7}   of {sum(len(each.windows) for each in data)} windows")
    for name, (points, found, false_alarms) in sorted(results.items(), key=lambda item: -item[1][0]):
        print(f"{name:42}{points:8.1f}{found:7}{false_alarms:7}")


if __name__ == "__main__":
    main()
