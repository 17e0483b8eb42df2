"""Preprocessing, augmentation and text layers.

These passes always bring a layer into shape for the target, so that it is ready if another fault has the
model rebuilt. They report a fault only where the stock loader would get the layer wrong.
"""

from __future__ import annotations

from ...form import Passes
from . import augmentation, encodings, resizing, settings, statistics, vocabularies

PASSES: Passes = {
    "pipeline-layer": settings.open_pipelines,
    "early-preprocessing": settings.translate_early_settings,
    "missing-augmentation": augmentation.replace_missing,
    "augmentation-range": augmentation.limit_factors,
    "preprocessing-arguments": settings.drop_stale_arguments,
    "random-crop": resizing.keep_crop_at_inference,
    "resizing-method": resizing.spell_out_interpolation,
    "integer-images": resizing.resize_as_floats,
    "given-statistics": statistics.lay_out_given_statistics,
    "learned-bins": statistics.compute_bins,
    "vocabulary": vocabularies.keep_vocabularies,
    "encoded-features": encodings.keep_shapes_and_types,
}
