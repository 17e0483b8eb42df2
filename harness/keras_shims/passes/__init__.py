"""Passes: small named steps that edit the neutral form for a target. They need no Keras.

A pass returns whether it found its fault in the file.
"""

from __future__ import annotations

from ..form import Passes, Saved, Target
from ..readers import MISLEADING_SUFFIX
from ..readers.archive import CHECKPOINT_PATHS, WINDOWS_PATHS
from . import (
    arguments,
    backends,
    compile_settings,
    hard_sigmoid,
    keras1_layers,
    layers,
    ops,
    optimizer,
    preprocessing,
    refusals,
    removed_layers,
    stock_faults,
)

# The faults for which the stock loader cannot be trusted with a file.
DECIDING: Passes = {
    MISLEADING_SUFFIX: stock_faults.has_quirk(MISLEADING_SUFFIX),
    WINDOWS_PATHS: stock_faults.has_quirk(WINDOWS_PATHS),
    CHECKPOINT_PATHS: stock_faults.has_old_archive_layout,
    "keras2-graph": stock_faults.crosses_generations,
    "savedmodel": stock_faults.misreads_saved_model,
    "separate-weights": stock_faults.has_separate_weights,
    **backends.PASSES,
    **keras1_layers.PASSES,
    **removed_layers.PASSES,
    **ops.PASSES,
    **preprocessing.PASSES,
    "h5-axis": stock_faults.would_drop_axis,
    "h5-normalization": stock_faults.would_ignore_statistics,
    "h5-training-state": stock_faults.would_drop_training_state,
    "old-defaults": arguments.restore_old_defaults,
    "stale-arguments": arguments.drop_stale_arguments,
    "initializer-names": arguments.rename_initializers,
    "rescaling-channels": layers.broadcast_rescaling,
    "standalone-optimizer": optimizer.translate_standalone,
}

# What a model needs besides, once it is to be rebuilt.
FOLLOWING: Passes = {
    "renamed-arguments": arguments.rename_arguments,
    "single-axis": arguments.unwrap_axes,
    "dtype-policy": arguments.name_dtype_policies,
    "rnn-initial-state": layers.name_initial_states,
    "frozen-parents": layers.freeze_children,
    "activity-penalty": layers.report_activity_penalties,
    "hard-sigmoid": hard_sigmoid.keep_old_slope,
    "optimizer-decay": optimizer.schedule_decay,
    "optimizer-arguments": optimizer.drop_stale_arguments,
    "compile-settings": compile_settings.rebuild_settings,
}


def apply_passes(saved: Saved, target: Target) -> list[str]:
    """Edits `saved` and returns the names of the passes that applied. With none, Keras can load the file."""
    refusals.check_loadable(saved, target)
    applied = _run(DECIDING, saved, target)
    if not applied:
        return []
    refusals.check_rebuildable(saved, target)
    return applied + _run(FOLLOWING, saved, target)


def _run(passes: Passes, saved: Saved, target: Target) -> list[str]:
    return [name for name, apply in passes.items() if apply(saved, target)]
