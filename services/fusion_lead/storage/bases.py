"""Each project's recent bases: a note in `records`, at `bases/v1/PROJECT`. Losing one costs only a larger upload."""

import msgspec

from fusion_contracts.artifacts.trees import Base
from fusion_runtime.store import Store

_KEPT = 50


def recent(store: Store, project: str) -> list[Base]:
    """Newest first. `gc` may have freed some."""
    return msgspec.json.decode(store.read_note("records", f"bases/v1/{project}") or b"[]", type=list[Base])


def remember(store: Store, project: str, base: Base) -> None:
    packs, known = Base(base.commit, base.tree, base.pack, earlier=base.earlier), recent(store, project)
    if packs not in known:
        store.write_note("records", f"bases/v1/{project}", msgspec.json.encode([packs, *known][:_KEPT]))
