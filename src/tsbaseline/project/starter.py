"""A new configuration file: the commented starter, then baselines for whatever history its store holds."""

from pathlib import Path
from typing import TYPE_CHECKING

from tsbaseline.errors import ConfigError, StoreError
from tsbaseline.project.advice_verbs import AdviceVerbs
from tsbaseline.resources import CONFIG_FOLDER

if TYPE_CHECKING:
    from tsbaseline.tracking.suggestions import Proposals


def already_exists(path: Path) -> str:
    return f"{path}: already exists and was left as it is"


def write_starter(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as starter:
            starter.write((CONFIG_FOLDER / "starter.toml").read_bytes())
    except OSError as error:
        raise ConfigError(already_exists(path) if path.exists() else f"{path}: {error.strerror}") from None


def add_proposals(path: Path, project: AdviceVerbs, in_full: bool) -> "Proposals":
    from tsbaseline.tracking.suggestions import Proposals

    try:
        proposals = project.propose(in_full=in_full)
    except StoreError as error:
        # A starter is of use before its store is up.
        return Proposals([], [f"No baselines are proposed, since the store cannot be read: {error}"])
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(proposals.toml)
    return proposals
