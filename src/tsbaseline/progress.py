"""How long work tells its caller how far it has come."""

from collections.abc import Callable

# Called with a label, the amount done and the total.
Progress = Callable[[str, float, float], None]


def no_progress(label: str, done: float, total: float) -> None:
    """For callers that show nothing."""
