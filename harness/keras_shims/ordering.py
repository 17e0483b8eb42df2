"""The order in which a graph's calls can be made."""

from __future__ import annotations

from collections import deque
from typing import Iterator, NamedTuple

from .errors import CannotRepair
from .form import Call, Graph, Layer, Ref
from .nesting import refs_in

# What a Sequential that has no InputLayer is called on.
_UNNAMED_INPUT = Ref("")


class Step(NamedTuple):
    layer: Layer
    result: Ref  # its first output
    call: Call


def steps(graph: Graph) -> Iterator[Step]:
    """Every call, after those that make its inputs. A shared layer's calls may be far apart."""
    if graph.sequential:
        tensor = _UNNAMED_INPUT
        for layer in graph.layers:
            if layer.kind != "InputLayer":
                yield Step(layer, Ref(layer.name), Call([tensor]))
                tensor = Ref(layer.name)
        return
    made = {(layer.name, 0) for layer in graph.layers if layer.kind == "InputLayer"}
    waiting = deque(
        Step(layer, Ref(layer.name, index), call)
        for layer in graph.layers
        for index, call in enumerate(layer.calls)
    )
    postponed = 0
    while waiting:
        step = waiting.popleft()
        if all((ref.layer, ref.call) in made for ref in refs_in([step.call.args, step.call.kwargs])):
            yield step
            made.add((step.result.layer, step.result.call))
            postponed = 0
        elif postponed > len(waiting):
            raise CannotRepair(f"The layer {step.layer.name!r} needs a tensor that the model never makes.")
        else:
            waiting.append(step)
            postponed += 1


def ends(graph: Graph) -> tuple[list[Ref], list[Ref]]:
    """The inputs and the outputs, as `steps` names them."""
    if not graph.sequential:
        return refs_in(graph.inputs), refs_in(graph.outputs)
    results = [_UNNAMED_INPUT, *(step.result for step in steps(graph))]
    return results[:1], results[-1:]
