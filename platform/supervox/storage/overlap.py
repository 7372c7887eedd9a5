"""Requests of storage, several at a time, so that their delays overlap each other and the computing."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from supervox.storage.faults import stop_waiting

_THREADS = 32
_AHEAD_BYTES = 128 << 20


def overlapped[T, R](request: Callable[[T], R], items: Sequence[T], at_once: int = _THREADS) -> list[R]:
    """The request's result for each item, in order. This suits small results that are wanted together."""
    if len(items) < 2:
        return list(map(request, items))
    step = max(1, len(items) // 256)
    with ThreadPoolExecutor(at_once) as threads:
        batches = threads.map(lambda at: list(map(request, items[at : at + step])), range(0, len(items), step))
        try:
            return [result for batch in batches for result in batch]
        except KeyboardInterrupt:
            stop_waiting()
            raise


def ahead[T, R](request: Callable[[T], R], items: Sequence[T], size: Callable[[T], int]) -> Iterator[Future[R]]:
    """Request items ahead of their use. This suits large results; `size` gives their bytes, to bound what is held."""
    threads = ThreadPoolExecutor(_THREADS)
    begun: deque[tuple[Future[R], int]] = deque()
    try:
        for item in items:
            while begun and (len(begun) >= _THREADS or sum(held for _, held in begun) + size(item) > _AHEAD_BYTES):
                yield begun.popleft()[0]
            begun.append((threads.submit(request, item), size(item)))
        while begun:
            yield begun.popleft()[0]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
