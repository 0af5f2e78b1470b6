"""The `sql/` and `config/` folders that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout keeps them at its root, where edits show at once.
_ROOT = _PACKAGE.parent.parent if _PACKAGE.parent.name == "src" else _PACKAGE / "shipped"

SQL_FOLDER = _ROOT / "sql"
CONFIG_FOLDER = _ROOT / "config"
