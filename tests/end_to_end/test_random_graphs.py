"""Random layer graphs, saved by Keras 2 and repaired in Keras 3. RANDOM_GRAPHS=200 draws more of them."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.tensorflow

SOURCE = Path(__file__).with_name("random_graph.py").read_text()
COUNT = int(os.environ.get("RANDOM_GRAPHS", "18"))
ROUTES = [("k2.15", "h5"), ("k2.15", "keras"), ("k2.2.4", "h5")]
LOADERS = ["k3.16", "k3.9.2"]


def test_every_random_graph_predicts_the_same_once_repaired(folder):
    recipes = folder.path / "fixtures/recipes"
    recipes.mkdir(parents=True)
    rules = []
    for seed in range(COUNT):
        (recipes / f"graph-{seed}.py").write_text(SOURCE.replace("SEED = 0", f"SEED = {seed}"))
        saver, format = ROUTES[seed % len(ROUTES)]
        loader = LOADERS[seed % len(LOADERS)]
        rules.append(
            {
                "recipes": f"graph-{seed}",
                "savers": saver,
                "formats": format,
                "loaders": loader,
                "treatments": "fix",
            }
        )
    folder.declare(rules)
    done = folder.run("run", "--runtime", "local", "--no-cache")
    outcomes = {name: f"{cell['verdict']} {cell['reason']}".strip() for name, cell in folder.cells().items()}
    assert len(outcomes) == COUNT, done.stdout + done.stderr
    assert outcomes == dict.fromkeys(outcomes, "pass")
