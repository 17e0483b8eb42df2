"""Rewrites arguments.json from the real releases. It builds every CPU environment that it lacks."""

import json
import tempfile
from pathlib import Path

from keras_matrix.cache import Cache
from keras_matrix.environments.locking import Locker
from keras_matrix.progress import Progress
from keras_matrix.project import BUILTIN, Project
from keras_matrix.runtimes.interface import Workspace
from keras_matrix.runtimes.local import LocalRuntime

HERE = Path(__file__).parent


def survey(project, name):
    cache = Cache.from_settings()
    runtime, environment = LocalRuntime(cache), Locker(project, cache, Progress()).lock(name)
    runtime.build(environment, Progress())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code").symlink_to(BUILTIN / "harness")
        arguments = [str(HERE / "describe.py"), "found.json"]
        process = runtime.start(environment, Workspace(Path(folder), Path(folder)), arguments)
        while process.receive(300):
            pass
        process.close()
        return json.loads(Path(folder, "found.json").read_text())


def main():
    project = Project(BUILTIN / "matrix.yaml")
    plain = {n: e for n, e in project.config.environments.items() if "-" not in n and e.keras[0] in "23"}
    found = {name: survey(project, name) for name in plain}
    lines = []
    for kind in sorted({kind for classes in found.values() for kind in classes}):
        facts = {name: classes[kind] for name, classes in found.items() if kind in classes}
        for argument in sorted({argument for each in facts.values() for argument in each["saves"]}):
            saved = {
                name: each["saves"][argument] for name, each in facts.items() if argument in each["saves"]
            }
            unnamed = [name for name, each in facts.items() if argument not in each["takes"]]
            unknown = [name for name in unnamed if name not in saved]
            if unknown:
                row = [kind, argument, [*saved.values()][-1], " ".join(saved), " ".join(unknown)]
                lines.append(json.dumps(row))
    (HERE / "arguments.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
