"""Where local state lives."""

import os
from pathlib import Path


def fusion_home() -> Path:
    """`FUSION_HOME`, created if need be and readable by its owner alone."""
    named = os.environ.get("FUSION_HOME")
    if not named:
        from platformdirs import user_data_dir

        named = user_data_dir("fusion", appauthor=False)
    home = Path(named).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home
