"""Text files that a configuration consists of."""

from pathlib import Path

from tsbaseline.errors import ConfigError


def read_text(path: Path, most_mb: int = 1) -> str:
    try:
        if path.stat().st_size > most_mb << 20:
            raise ConfigError(f"{path}: larger than the limit of {most_mb} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None
