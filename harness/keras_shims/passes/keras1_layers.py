"""Layers that only Keras 1 had."""

from __future__ import annotations

from ..form import Passes

PASSES: Passes = {}
