"""What each project has spent in the last day: empty notes in `records`, at `spending/v1/PROJECT/TIME_NAME_USD`."""

import time

from fusion_runtime.store import Store

DAY = 86400.0


def enter(store: Store, project: str, name: str, at: float, usd: float) -> None:
    """Note the cost of a run or draft that ended then. A repeat changes nothing."""
    if usd and at > time.time() - DAY:
        store.write_note("records", f"spending/v1/{project}/{at:.0f}_{name}_{usd:.6f}", b"")


def recent(store: Store, project: str) -> dict[str, float]:
    """Dollars, by run or draft. Older notes are removed."""
    spent = {}
    for key in store.note_keys("records", f"spending/v1/{project}/"):
        at, name, usd = key.rpartition("/")[2].split("_")
        if float(at) > time.time() - DAY:
            spent[name] = float(usd)
        else:
            store.remove_note("records", key)
    return spent
