"""A channel's own wording, in a Jinja sandbox with limits on time and size."""

import json
import sys
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from types import FrameType
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tsbaseline.channels.phrases import one_line
from tsbaseline.errors import ConfigError
from tsbaseline.schedule.durations import spoken

MOST_CHARACTERS = 100_000
_MOST_CPU_S = 0.5
# None of these can make much more than it is given.
_FILTERS = """abs capitalize count d default dictsort first float groupby int items last length list lower map max min
    reject rejectattr reverse select selectattr sort string sum title trim truncate unique upper urlencode"""
_METHODS = {"get", "items", "keys", "values", "startswith", "endswith", "split", "strip", "lower", "upper"}


def _within_limit(size: int) -> None:
    if size > MOST_CHARACTERS:
        raise SecurityError(f"it makes more than {MOST_CHARACTERS:,} characters")


def _join(values: Iterable[object], between: str = "") -> str:
    texts = [str(value) for value in values]
    _within_limit(sum(map(len, texts)) + len(texts) * len(between))
    return between.join(texts)


def _replace(text: object, old: str, new: str) -> str:
    _within_limit(str(text).count(old) * len(new))
    return str(text).replace(old, new)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%"))

    def __init__(self) -> None:
        super().__init__(
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            finalize=lambda value: "" if value is None else value,
        )
        self.globals.clear()
        self.filters = {name: self.filters[name] for name in _FILTERS.split()} | {
            "join": _join,
            "replace": _replace,
            "round": lambda number, digits=0: None if number is None else round(float(number), digits),
            "tojson": lambda value: json.dumps(value, default=str, ensure_ascii=False),
            "duration": lambda seconds: "" if seconds is None else spoken(seconds),
            "time": lambda moment, form="%H:%M": "" if moment is None else datetime.strftime(moment, form[:100]),
        }

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not isinstance(left, int | float) or not isinstance(right, int | float):
            raise SecurityError(f"{operator} only takes numbers here")
        # Whole numbers have no largest value, and one operation on huge ones cannot be interrupted.
        result = super().call_binop(context, operator, float(left), float(right))
        return int(result) if isinstance(left + right, int) and result.is_integer() else result

    def is_safe_callable(self, obj: Any) -> bool:
        return isinstance(obj, Macro | LoopContext) or getattr(obj, "__name__", None) in _METHODS


@lru_cache(maxsize=64)
def _compiled(source: str) -> Template:
    _within_limit(len(source))
    return _Sandbox().from_string(source)


def rendered(source: str, values: Mapping[str, Any]) -> str:
    """Any fault of the template is a ConfigError."""
    try:
        text = _run(_compiled(source), values).strip()
    except TemplateSyntaxError as error:
        raise ConfigError(f"line {error.lineno}: {error.message}") from None
    except Exception as error:
        raise ConfigError(one_line(str(error) or type(error).__name__)) from None
    if not text:
        raise ConfigError("it gives no text")
    return text


def _run(template: Template, values: Mapping[str, Any]) -> str:
    deadline = time.thread_time() + _MOST_CPU_S

    def watch(frame: FrameType, event: str, _: object) -> Any:
        """Jinja has no limits of its own, so each line of the compiled template is checked."""
        if frame.f_code.co_filename != "<template>":
            return None
        if time.thread_time() > deadline:
            raise SecurityError(f"it takes longer than {_MOST_CPU_S} s")
        for value in frame.f_locals.values():
            if isinstance(value, str | list | tuple):
                _within_limit(len(value))
        return watch

    pieces, size, before = [], 0, sys.gettrace()
    sys.settrace(watch)
    try:
        for piece in template.generate(values):
            _within_limit(size := size + len(piece))
            pieces.append(piece)
    finally:
        sys.settrace(before)
    return "".join(pieces)
