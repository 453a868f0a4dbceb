"""A store that waits out an outage, so that an hour of an agent's work is not lost to a restart."""

import threading
from collections.abc import Callable
from typing import Any

from fusion_runtime.store import Store
from fusion_runtime.system.retry import outage, retry


class PatientStore:
    """A store that never raises `Unavailable`. It raises `Stopped` if `stop` is set while it waits."""

    def __init__(self, store: Store, stop: threading.Event) -> None:
        self._store = store
        self._stop = stop

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """The store's method of that name, tried again for as long as an outage lasts."""
        method = getattr(self._store, name)

        def call(*arguments: Any, **options: Any) -> Any:
            return retry(lambda: method(*arguments, **options), outage(), self._stop)

        return call
