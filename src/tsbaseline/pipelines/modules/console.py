"""The `console` sink."""

import re
import sys
from typing import TYPE_CHECKING

from tsbaseline.pipelines.api import Sink

if TYPE_CHECKING:
    import polars as pl

# JSON leaves these as they are, and a terminal would act on them.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Console(Sink):
    """Prints each row as a line of JSON."""

    def send(self, frame: "pl.DataFrame") -> None:
        sys.stdout.write(_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", frame.write_ndjson()))
        sys.stdout.flush()
