"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as lazy
else:

    class lazy:
        """Before Python 3.12, `cached_property` has one lock for all instances, so all threads wait for one parse."""

        def __init__(self, make: Callable[[Any], Any]) -> None:
            self._make = make

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self._make.__name__] = self._make(instance)
            return value


__all__ = ["lazy"]
