"""Detectors for the `anomaly` trigger. Other packages add theirs through the entry point `tsbaseline.anomaly`."""

from importlib.metadata import entry_points

from tsbaseline.analyses.anomaly.detector import Detector, Series
from tsbaseline.analyses.anomaly.statistical import Envelope, Grubbs, Iqr, KSigma, MedianMad, Seasonal
from tsbaseline.errors import did_you_mean

__all__ = ["BUILT_IN", "DEFAULT", "Detector", "Series", "detector_named"]

BUILT_IN: dict[str, type[Detector]] = {
    "envelope": Envelope,
    "ksigma": KSigma,
    "iqr": Iqr,
    "mad": MedianMad,
    "grubbs": Grubbs,
    "seasonal": Seasonal,
}
DEFAULT = "envelope"
_SPELLINGS = {"k_sigma": "ksigma", "median_mad": "mad", "median": "mad"}


def detector_named(name: str) -> type[Detector]:
    plain = name.lower().replace("-", "_").replace("/", "_")
    if found := BUILT_IN.get(_SPELLINGS.get(plain, plain)):
        return found
    added = entry_points(group="tsbaseline.anomaly")
    if name not in added.names:
        names = [*BUILT_IN, *added.names]
        raise ValueError(f"there is no algorithm {name!r}{did_you_mean(name, names) or '; use ' + ', '.join(names)}")
    try:
        loaded = added[name].load()
    except Exception as error:
        raise ValueError(f"the algorithm {name!r} cannot be loaded: {error}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Detector)):
        raise ValueError(f"the algorithm {name!r} is not a subclass of Detector")
    return loaded
