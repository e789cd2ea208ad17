"""Lets one stage of a film's work overlap the next."""

import contextvars
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
_DEPTH = 3
_END: Any = object()


def ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, made a few in advance on another thread. Close it to end that thread."""
    context, pool = contextvars.copy_context(), ThreadPoolExecutor(1, "culens-ahead")

    def make() -> Item:
        return context.run(lambda: next(items, _END))

    try:
        coming = deque(pool.submit(make) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not _END:
            coming.append(pool.submit(make))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        getattr(items, "close", lambda: None)()
