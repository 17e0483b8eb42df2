"""Preprocessing, augmentation and text layers."""

from __future__ import annotations

from ..form import Passes

PASSES: Passes = {}
