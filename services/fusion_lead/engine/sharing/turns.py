"""The order in which projects take turns in a pool."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")


def in_turn(waiting: Iterable[tuple[str, T]], running: Counter[str], served: Mapping[str, float]) -> Iterator[T]:
    """Projects' jobs, each next one from the project that has fewest in hand, or else was served longest ago.

    One project's jobs keep their order.
    """
    lines = defaultdict[str, deque[T]](deque)
    for project, job in waiting:
        lines[project].append(job)
    heap = sorted((running[project], served.get(project, 0.0), project) for project in lines)
    while heap:
        in_hand, last, project = heapq.heappop(heap)
        yield lines[project].popleft()
        if lines[project]:
            heapq.heappush(heap, (in_hand + 1, last, project))
