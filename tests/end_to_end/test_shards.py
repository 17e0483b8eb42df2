"""Plan, save, run each shard and merge, as the nightly run does."""

import json

import pytest

pytestmark = pytest.mark.tensorflow

LOADERS = ["k2.2.4", "k3.9.2", "k3.16-gpu"]
RULE = {
    "recipes": "text-lstm",
    "savers": "k2.2.4",
    "formats": "h5",
    "loaders": LOADERS,
    "treatments": "stock",
}
SETTINGS = {"KERAS_MATRIX_RUNTIME": "local", "CUDA_VISIBLE_DEVICES": ""}


def test_merged_shards_equal_one_run(folder):
    folder.declare([RULE])
    plan = json.loads(folder.run("list", "--json").stdout)
    jobs = plan["jobs"]
    assert {kind: [job["name"] for job in listed] for kind, listed in jobs.items()} == {
        "save": ["k2.2.4"],
        "cpu": LOADERS[:2],
        "gpu": LOADERS[2:],
    }
    assert (
        folder.run("save", "--shard", jobs["save"][0]["shard"], "--fixtures", "saved", **SETTINGS).returncode
        == 0
    )

    for job in jobs["cpu"] + jobs["gpu"]:
        shard = ["--shard", job["shard"], "--out", job["name"], "--allow-skip"]
        done = folder.run("run", *shard, "--fixtures", "saved", **SETTINGS)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "fixtures saved" not in done.stderr
        assert [cell["loader"] for cell in folder.cells(job["name"]).values()] == [job["name"]]
    assert folder.run("report", *LOADERS[:2]).returncode == 2
    assert folder.run("report", *reversed(LOADERS), "--out", "merged").returncode == 0
    assert folder.run("run", "--fixtures", "saved", "--no-cache", **SETTINGS).returncode == 0

    merged, whole = folder.results("merged"), folder.results()
    for cell in merged["cells"] + whole["cells"]:
        del cell["seconds"], cell["cached"]
    assert merged == whole
    assert [cell["verdict"] for cell in whole["cells"]] == ["pass", "wrong", "skip"]
    assert whole["plan_hash"] == plan["plan_hash"]
