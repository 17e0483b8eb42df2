"""Finding the variable for each weight of a custom layer, by the file's paths or names and never by luck."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Iterator, Tuple

from ..addresses import Loose, Step, stem_of
from ..errors import CannotRepair
from ..form import Layer, Weight

# The scopes and the name of a weight, each split into a stem and the numbers that Keras added to it.
Name = Tuple[Tuple[str, Tuple[int, ...]], ...]


def match_variables(layer: Layer, built: Any) -> list[tuple[Weight, Any]]:
    """Each of the layer's variables, in its own order, with its weight. Metrics' totals are left out."""
    variables = stateful_variables(built)
    if any(isinstance(weight, Loose) and weight.owner is not None for weight in layer.weights):
        pairs = _by_address(layer, built)
    else:
        pairs = _by_name(layer, built, variables)
    found = {id(variable): weight for weight, variable in pairs}
    if len(pairs) != len(variables) or any(id(variable) not in found for variable in variables):
        raise _mismatch(layer, f"it has {len(variables)} variables, and the file sets {len(found)}")
    return [(found[id(variable)], variable) for variable in variables]


def stateful_variables(built: Any) -> list[Any]:
    """The layer's weights, among which Keras 2 counts the running totals of its metrics."""
    metrics = {id(total) for metric in getattr(built, "metrics", ()) for total in metric.variables}
    return [v for v in _unique(built.trainable_weights + built.non_trainable_weights) if id(v) not in metrics]


def _mismatch(layer: Layer, why: str) -> CannotRepair:
    return CannotRepair(
        f"The weights of the {layer.kind} {layer.name!r} cannot be matched to its variables: {why}.",
        "Check that the class is the one that was saved, and that it builds all its sublayers.",
    )


def _unique(items: list[Any]) -> list[Any]:
    return list({id(item): item for item in items}.values())


def _own_variables(owner: Any) -> list[Any]:
    """In the order in which an archive numbers them."""
    if hasattr(owner, "_trainable_variables"):
        return [*owner._trainable_variables, *owner._non_trainable_variables]
    return [*owner._trainable_weights, *owner._non_trainable_weights]


def _by_address(layer: Layer, built: Any) -> list[tuple[Weight, Any]]:
    by_owner: dict[tuple[Step, ...], list[Weight]] = {}
    for weight in layer.weights:
        assert isinstance(weight, Loose)
        by_owner.setdefault(weight.owner or (), []).append(weight)
    pairs: dict[int, tuple[Weight, Any]] = {}
    for path, owner in _find_owners(layer, built, list(by_owner)).items():
        if hasattr(owner, "update_state") and hasattr(owner, "result"):
            continue  # a metric
        variables, weights = _own_variables(owner), by_owner[path]
        if len(weights) != len(variables):
            variables = _unique(variables)  # Keras 2 lists a variable twice if it was made frozen.
        if len(weights) != len(variables):
            weights = weights[: len(variables)] if _repeats(weights, len(variables)) else weights
        if len(weights) != len(variables):
            where = "/".join(step.name for step in path) or "the layer itself"
            raise _mismatch(layer, f"{where} has {len(variables)}, and the file {len(weights)}")
        for weight, variable in zip(weights, variables):
            pairs.setdefault(id(variable), (weight, variable))  # A tied variable is stored by each owner.
    return list(pairs.values())


def _repeats(weights: list[Weight], count: int) -> bool:
    """Whether the arrays after the first `count` are copies of some of those."""
    contents = [(weight.value.shape, weight.value.read().tobytes()) for weight in weights]
    return set(contents[count:]) <= set(contents[:count])


def _find_owners(layer: Layer, built: Any, paths: list[tuple[Step, ...]]) -> dict[tuple[Step, ...], Any]:
    """A list that repeats an attribute's layer has no folder for it, so it waits until that one is known."""
    owners: dict[tuple[Step, ...], Any] = {(): built}
    waiting = sorted({path[:end] for path in paths for end in range(1, len(path) + 1)}, key=len)
    while waiting:
        before = len(waiting)
        for path in [path for path in waiting if path[:-1] in owners]:
            taken = {id(owner) for other, owner in owners.items() if other[:-1] != path[:-1]}
            found = _follow(owners[path[:-1]], path[-1], taken)
            if found is not None:
                owners[path] = found
                waiting.remove(path)
        if len(waiting) == before:
            raise _mismatch(layer, f"it has no {'/'.join(step.name for step in waiting[0])}")
    return {path: owners[path] for path in paths}


def _follow(parent: Any, step: Step, taken: set[int]) -> Any:
    if not _is_container(parent):
        # Releases differ on whether the attributes of built-in layers are private.
        names = (step.name, f"_{step.name}", step.name.lstrip("_"))
        return next((getattr(parent, n) for n in names if getattr(parent, n, None) is not None), None)
    items = list(parent.values()) if hasattr(parent, "values") else list(parent)
    members = [item for item in items if _folder_stem(item) == stem_of(step.name)]
    fresh = [item for item in _unique(members) if id(item) not in taken]
    for candidates in (members, fresh):
        if len(candidates) == step.peers:
            return candidates[step.rank]
    return None


def _is_container(value: Any) -> bool:
    """Keras wraps lists and dicts in types of its own."""
    return isinstance(value, (list, tuple, dict)) or (hasattr(value, "__len__") and not callable(value))


def _folder_stem(item: Any) -> str:
    return "container" if _is_container(item) else stem_of(type(item).__name__)


def _by_name(layer: Layer, built: Any, variables: list[Any]) -> list[tuple[Weight, Any]]:
    """HDF5 lists the trainable weights first, and does not record which sublayers were frozen.

    So the order decides only among the variables of one sublayer, and names must tell sublayers apart.
    """
    if len(layer.weights) != len(variables):
        raise _mismatch(layer, f"it has {len(variables)}, and the file {len(layer.weights)}")
    homes = {id(v): home for home in _homes(built, ()) for v in _own_variables(home[-1] if home else built)}
    scopes = [tuple(_split(o.name) for o in homes.get(id(v), ()) if not hasattr(o, "fit")) for v in variables]
    stems = {stem for scope in scopes for stem, _ in scope}
    made = [(*scope, _split(v.name.split("/")[-1])) for scope, v in zip(scopes, variables)]
    stored = [_stored_name(weight.value.name, layer.name, stems) for weight in layer.weights]
    # The whole name, or else as much of its end as both sides spell alike.
    for depth in range(max(map(len, made), default=0), -1, -1):
        wanted = _keys(made, depth, [tuple(variable.shape) for variable in variables])
        offered = _keys(stored, depth, [weight.value.shape for weight in layer.weights])
        if Counter(wanted) != Counter(offered):
            continue
        owners = [tuple(map(id, homes.get(id(variable), ()))) for variable in variables]
        if len(set(zip(wanted, owners))) > len(set(wanted)):
            raise _mismatch(layer, "the file's names do not tell apart sublayers with weights of one shape")
        weights = [layer.weights[i] for i in sorted(range(len(offered)), key=offered.__getitem__)]
        return list(zip(weights, (variables[i] for i in sorted(range(len(wanted)), key=wanted.__getitem__))))
    raise _mismatch(layer, "their shapes differ")


def _homes(owner: Any, way: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """The way to each sublayer, at any depth."""
    yield way
    for inner in owner._flatten_layers(include_self=False, recursive=False):
        if not any(inner is outer for outer in way):
            yield from _homes(inner, (*way, inner))


def _split(name: str) -> tuple[str, tuple[int, ...]]:
    stem, numbers = re.split(r"((?:_\d+)*)(?::\d+)?$", name, maxsplit=1)[:2]
    return stem.lower(), tuple(map(int, numbers.split("_")[1:]))


def _stored_name(name: str, layer: str, stems: set[str]) -> Name:
    *scopes, last = name.split("/")
    inside = scopes[scopes.index(layer) + 1 :] if layer in scopes else scopes
    return (*(scope for scope in map(_split, inside) if scope[0] in stems), _split(last))


def _keys(names: list[Name], depth: int, shapes: list[tuple[int, ...]]) -> list[Any]:
    """Numbers such as the 7 of `dense_7` differ from process to process, but their order does not."""
    ends = [name[max(len(name) - depth, 0) :] for name in names]
    numbers: dict[tuple[Name, str], set[tuple[int, ...]]] = {}
    for name in ends:
        for index, (stem, number) in enumerate(name):
            numbers.setdefault((name[:index], stem), set()).add(number)
    return [
        (tuple((stem, sorted(numbers[name[:i], stem]).index(n)) for i, (stem, n) in enumerate(name)), shape)
        for name, shape in zip(ends, shapes)
    ]
