"""TensorFlow's and Keras's functions, used as layers."""

from __future__ import annotations

from ..form import Passes

PASSES: Passes = {}
