"""Fitted attributes that are built when they are first read."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._pandas import pd


class Aggregator:
    """A pandas object costs as much to build as a small fit, and most are never read.

    A fit does its arithmetic at once, and leaves a function to wrap each result.
    """

    labels_: pd.Series
    probas_: pd.DataFrame
    _builders: Mapping[str, Callable[[], Any]] = {}

    def _publish(self, **builders: Callable[[], Any]) -> None:
        for name in builders:
            vars(self).pop(name, None)
        self._builders = {**self._builders, **builders}

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in self._builders:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self).setdefault(name, self._builders[name]())

    def __delattr__(self, name: str) -> None:
        if name not in self._builders:
            return super().__delattr__(name)
        self._builders = {key: build for key, build in self._builders.items() if key != name}
        vars(self).pop(name, None)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._builders})

    def __getstate__(self) -> dict[str, Any]:
        """Pickles and copies hold ordinary attributes only."""
        names = [*vars(self), *self._builders]
        return {name: getattr(self, name) for name in names if name != "_builders"}

    def __repr__(self) -> str:
        options = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if not (name.startswith("_") or name.endswith("_"))
        )
        return f"{type(self).__name__}({', '.join(options)})"
