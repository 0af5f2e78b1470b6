"""`${VAR}` in a channel's values, and keeping those values out of other texts."""

import os
import re
from urllib.parse import unquote

from pydantic import SecretStr

from tsbaseline.channels.failures import DeliveryError

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


class Unset(DeliveryError):
    """Not permanent: the next process may have the variable, and the alert should wait for it."""


def filled(value: SecretStr | str) -> str:
    """`$${` stands for `${`."""

    def looked_up(match: re.Match[str]) -> str:
        if match[1] is None:
            return "${"
        # A value that was read from a file often ends in a newline.
        if not (found := os.environ.get(match[1], "").strip()):
            raise Unset(f"the environment variable {match[1]} is not set")
        return found

    return _VARIABLE.sub(looked_up, value if isinstance(value, str) else value.get_secret_value())


def without_parts_of(url: str, text: str) -> str:
    """`text` without any URL, and without any piece of `url` but its scheme and the names of its parameters."""
    values = re.sub(r"[?&][^=&]*=", "/", url.partition("://")[2] or url)
    pieces = {*re.split("[/:@]", values), *re.split("[/:@,#+ ]", unquote(values))}
    pieces |= {unquote(piece) for piece in pieces}
    text = re.sub(r"\w+://\S+", "***", text)
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        pattern = re.escape(piece) if len(piece) > 5 else rf"(?<!\w){re.escape(piece)}(?!\w)"
        text = re.sub(pattern, "***", text, flags=re.IGNORECASE)
    return text
