"""Walks a config as the file spells it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")
_BY_OUTPUT = ("loss", "metrics", "weighted_metrics")  # Each may be a dict, by the name of an output.
_IN_A_TUPLE = ("items", "config", "value")


@dataclass(frozen=True)
class Entry:
    """A serialized class or function, and where it is."""

    raw: dict[str, Any]
    key: str  # the argument that holds it
    parent: "Entry | None"

    @property
    def kind(self) -> str:
        return str(self.raw["class_name"])

    @property
    def names(self) -> list[str]:
        """Those that Keras looks for in its module: its own, and failing that the registered one."""
        own = self.raw.get("config") if self.kind == "function" else self.raw.get("spec_name")
        names = (own, None if self.kind == "function" else self.kind, self.raw.get("registered_name"))
        return [name for name in names if isinstance(name, str) and name != "function"]

    @property
    def config(self) -> dict[str, Any]:
        config = self.raw.get("config")
        return config if isinstance(config, dict) else {}

    @property
    def module(self) -> str:
        return str(self.raw.get("module") or "")

    @property
    def is_from_keras(self) -> bool:
        return self.module.partition(".")[0] in KERAS_PACKAGES

    @property
    def title(self) -> str:
        """It, or the nearest thing around it that has a name."""
        name = self.config.get("name") or self.raw.get("name")
        if isinstance(name, str):
            return f"the {self.kind[:80]} {name[:80]!r}"
        return self.parent.title if self.parent else f"the {self.kind[:80]}"


def entries_in(value: Any, key: str = "", parent: Entry | None = None) -> Iterator[Entry]:
    if isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                yield from entries_in(item, key, parent)
    elif isinstance(value, dict):
        kind = value.get("class_name")
        is_entry = isinstance(kind, str) and (kind != "__tuple__" or "module" in value)
        if is_entry:
            parent = Entry(value, key, parent)
            yield parent
        for name, item in value.items():
            is_passed_on = not is_entry and (key in _BY_OUTPUT or name in _IN_A_TUPLE)
            yield from entries_in(item, key if is_passed_on else name, parent)
