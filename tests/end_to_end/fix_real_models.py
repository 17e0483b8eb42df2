"""Runs in an environment: fixes each real model that has reference predictions, and says what came of it."""

import json
import sys
from pathlib import Path

import keras_shims

folder, outcomes = Path(sys.argv[1]), {}
for index, entry in enumerate(json.loads((folder / "manifest.json").read_text())):
    if "reference" not in entry or entry["runs_code"]:
        continue
    architecture = entry.get("architecture_file") and folder / "files" / entry["architecture_file"]
    try:
        # Their references were made with TensorFlow. A file that records its backend ignores this.
        repair = keras_shims.repair(
            folder / "files" / entry["file"], architecture=architecture, assume_backend="tensorflow"
        )
        fixed = keras_shims.save_repaired(repair.model, f"fixed-{index}")
        outcomes[entry["file"]] = {"fixed": fixed, "passes": repair.passes, "lost": repair.lost}
    except keras_shims.CannotRepair as refusal:
        outcomes[entry["file"]] = {"refused": refusal.cause}
Path("outcomes.json").write_text(json.dumps(outcomes, indent=1))
