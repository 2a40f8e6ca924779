"""Where the package's own files are."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_state_path


def bundled(name: str) -> Path:
    """`firmware`, `certs` or `hil_tests`: inside an installed wheel, or else at the top of the checkout."""
    package = Path(__file__).parent
    installed = package / "data" / name
    return installed if installed.exists() else package.parent / name


def cache_dir() -> Path:
    """Holds what can be made again, such as builds."""
    home = os.environ.get("MQTLS_HOME")
    return Path(home, "cache").absolute() if home else user_cache_path("mqtls")


def state_dir() -> Path:
    """Holds what must outlive a run, such as each rig's certificates."""
    home = os.environ.get("MQTLS_HOME")
    return Path(home, "state").absolute() if home else user_state_path("mqtls")
