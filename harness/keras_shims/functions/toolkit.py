"""`keras.ops` with what TensorFlow's functions need besides: constants, and the values of `tf.shape`."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, Callable

import numpy as np

from ..nesting import flatten

_CONSTANTS = (bool, int, float, str, type(None), type(Ellipsis), slice, np.ndarray, np.generic)
# The attribute of a tensor that holds its values, as integers and Sizes, if it was made from shapes alone.
_VALUES = "_shim_values"

# NumPy's equals of the functions through which sizes are followed.
_FOLDS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "floor_divide", "mod")},
    **{name: getattr(np, name) for name in ("negative", "prod", "stack", "concatenate", "expand_dims")},
    "take": lambda x, indices, axis: np.take(x, indices.astype(int), axis),
    "get_item": lambda x, key: x[key],
    "cast": lambda x, dtype: x if dtype in ("int32", "int64") else None,
}


class Unsupported(Exception):
    """A use of a function for which no equal is known. The message ends the phrase "calls f with"."""


class Missing(Exception):
    """The running Keras lacks a working function of `keras.ops`, which the message names."""


class Size:
    """An integer that only a running model knows: the length of a tensor's axis, or something made of it."""

    def __init__(self, tensor: Any = None, axis: int = 0) -> None:
        self.tensor, self.axis = tensor, axis

    def _derive(self, *_: Any) -> Size:
        return Size()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _derive
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _derive


class Toolkit:
    """Its attributes are the functions of `keras.ops`. A subclass says how to call them."""

    def call(self, function: str, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def reshape_rows(self, x: Any, shape: list[int]) -> Any:
        """Reshapes all but the first axis, so that both it and one other may be of unknown length."""
        raise NotImplementedError

    def try_sizes(self, unknown: list[Size]) -> list[list[int | None]]:
        """What these would be for inputs of some particular shapes, one list for each trial."""
        raise NotImplementedError

    def ratio(self, first: list[Any], second: list[Any]) -> Fraction | None:
        """How many times more elements one shape has than another, if that is the same for every input."""
        above, below = ([size for size in shape if isinstance(size, Size)] for shape in (first, second))
        if any(size.tensor is None for size in above + below):
            return None
        known = [_product(size for size in shape if not isinstance(size, Size)) for shape in (first, second)]
        places = [sorted((id(size.tensor), size.axis) for size in unknown) for unknown in (above, below)]
        if places[0] == places[1]:
            return Fraction(*known)
        trials = self.try_sizes(above + below)
        if not all(map(all, trials)):
            return None
        ratios = {Fraction(_product(trial[: len(above)]), _product(trial[len(above) :])) for trial in trials}
        return ratios.pop() * Fraction(*known) if len(ratios) == 1 else None

    def __getattr__(self, function: str) -> Callable[..., Any]:
        def apply(*args: Any, **kwargs: Any) -> Any:
            result = self.call(function, *args, **kwargs)
            if function in _FOLDS and all(hasattr(x, _VALUES) for x in flatten(args) if is_tensor(x)):
                operands = [[_values(x) for x in args[0]] if isinstance(args[0], list) else _values(args[0])]
                operands += args[1:] if function in ("get_item", "cast") else map(_values, args[1:])
                remember(result, _FOLDS[function](*operands, **kwargs))
            return result

        return apply

    def tensor(self, value: Any, like: Any, dtype: str | None = None) -> Any:
        """A constant as a tensor of the model, which can only come from another tensor."""
        if is_tensor(value):
            return value
        if any(map(is_tensor, flatten(value))):
            return self.stack(self.tensors(value), axis=0)
        dtype = dtype or dtype_of(like)
        if dtype == "bool":
            return self.not_equal(self.tensor(value, like, "int32"), 0)
        result = self.add(self.cast(self.zeros_like(self.any(like)), dtype), constant(value, dtype))
        return remember(result, np.asarray(value, dtype).astype(object) if "int" in dtype else None)

    def tensors(self, values: Any) -> list[Any]:
        """Values of one dtype, of which at least one is or holds a tensor, all as tensors."""
        if is_tensor(values):
            raise Unsupported("a tensor in the place of a list")
        like = next(filter(is_tensor, flatten(values)))
        return [self.tensor(value, like) for value in values]

    def operands(self, *values: Any) -> list[Any]:
        """As in TensorFlow, and not in Keras 3, a constant takes the dtype of the tensor beside it."""
        like = next(filter(is_tensor, flatten(values)))
        mixed = [any(map(is_tensor, flatten(value))) for value in values]
        return [self.tensor(v, like) if m else constant(v, dtype_of(like)) for v, m in zip(values, mixed)]


def is_tensor(value: Any) -> bool:
    return not isinstance(value, (*_CONSTANTS, list, tuple, dict))


def dtype_of(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype))


def float_dtype(tensor: Any) -> str | None:
    """The dtype for a layer that must not cast this tensor."""
    return dtype_of(tensor) if "float" in dtype_of(tensor) else None


def constant(value: Any, dtype: str) -> Any:
    """A single number is left to Python, since Keras 3 gives it the dtype of the other operand."""
    array = np.asarray(value, "float32" if dtype == "bfloat16" else dtype)
    return array if array.ndim else array.item()


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def remember(tensor: Any, values: Any) -> Any:
    if values is not None:
        setattr(tensor, _VALUES, np.asarray(values, object))
    return tensor


def sizes_of(x: Any) -> list[Any]:
    return [Size(x, axis) if size is None else int(size) for axis, size in enumerate(x.shape)]


def sizes(value: Any, argument: str) -> Any:
    """An argument such as a shape, with an integer or a Size in the place of each tensor."""
    if isinstance(value, (list, tuple)):
        return [sizes(item, argument) for item in value]
    if is_tensor(value) and not hasattr(value, _VALUES):
        raise Unsupported(f"a `{argument}` that is computed from the data")
    return _values(value).tolist()


def static(value: Any, argument: str) -> Any:
    """An argument that must be the same for every input."""
    known = sizes(value, argument)
    if any(isinstance(size, Size) for size in flatten(known)):
        raise Unsupported(f"a `{argument}` that depends on the size of the input")
    return known


def static_size(x: Any, axis: int) -> int:
    if x.shape[axis] is None:
        raise Unsupported(f"a tensor whose axis {axis} is of unknown length")
    return int(x.shape[axis])


def require(argument: str, value: Any, *allowed: Any) -> None:
    if is_tensor(value) or value not in allowed:
        raise Unsupported(f"{argument}={value!r}")


def _product(numbers: Any) -> int:
    return int(np.prod(list(numbers), dtype=object))


def _values(value: Any) -> Any:
    return getattr(value, _VALUES) if is_tensor(value) else np.asarray(value, object)
