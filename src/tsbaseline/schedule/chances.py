"""The chance of missing a deadline, for people."""


def chance(probability: float) -> str:
    """A forecast cannot tell apart what lies beyond its outermost quantiles."""
    return "<=1%" if probability < 0.015 else ">=99%" if probability >= 0.985 else f"{probability:.0%}"
