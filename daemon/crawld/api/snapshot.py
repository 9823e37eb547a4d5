"""Rows that come from one snapshot of the store."""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from crawld.api import arguments
from crawld.api.arguments import PathLike, in_python_words
from crawld.exceptions import CrawldError

if TYPE_CHECKING:
    from crawld.store.reader import Reader

T = TypeVar("T")


class Snapshot(Iterator[T]):
    """An iterator. The snapshot is taken when its first row or its `seq` is asked for."""

    def __init__(
        self,
        state: PathLike | None,
        config: PathLike | None,
        read: Callable[["Reader"], Iterable[Any]],
        *,
        tells_its_seq: bool = False,
    ) -> None:
        """With `tells_its_seq`, that is the first thing that `read` gives."""
        self._items = _items(state, config, read, tells_its_seq)
        self._seq: int | None = None

    @property
    def seq(self) -> int:
        """From which `changes` and `updates` go on."""
        if self._seq is None:
            if (first := next(self._items, None)) is None:
                raise CrawldError("this snapshot has failed or was closed")
            self._seq = int(first)
        return self._seq

    def __next__(self) -> T:
        if self._seq is None:
            self._seq = next(self._items)
        row: T = next(self._items)
        return row

    def close(self) -> None:
        self._items.close()


def _items(
    state: PathLike | None, config: PathLike | None, read: Callable[["Reader"], Iterable[Any]], tells_its_seq: bool
) -> Generator[Any, None, None]:
    from crawld.outputs.read_ahead import read_ahead
    from crawld.store.reader import Reader

    def seq_and_rows() -> Generator[Any, None, None]:
        with Reader.open(location) as store, store.snapshot(settled=True):
            if not tells_its_seq:
                yield store.settled_seq
            yield from read(store)

    with in_python_words():
        location = arguments.location(state, config)
        yield from read_ahead(seq_and_rows(), location)
