"""Options that may be given only once, since argparse would let the last silently win."""

from argparse import Action, ArgumentError, BooleanOptionalAction, Namespace
from typing import Any


class StoreOnce(Action):
    def __call__(self, parser: Any, namespace: Namespace, value: Any, flag: Any = None) -> None:
        given = vars(namespace).setdefault("given", set())
        if self.dest in given:
            raise ArgumentError(self, "it is given twice")
        given.add(self.dest)
        setattr(namespace, self.dest, value)


class SwitchOnce(BooleanOptionalAction, StoreOnce):
    def __call__(self, parser: Any, namespace: Namespace, value: Any, flag: Any = None) -> None:
        StoreOnce.__call__(self, parser, namespace, not flag.startswith("--no-"))
