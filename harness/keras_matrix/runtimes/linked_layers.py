"""An environment's layers in the cache, and the virtual environment that links them into one Python."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..environments import cuda_layout, trees
from ..environments.layers import Layer
from ..system.cache import Cache, digest
from ..system.processes import in_parallel
from ..system.progress import Progress


@dataclass(frozen=True)
class LinkedLayers:
    top: Layer
    cache: Cache
    mounted_at: tuple[Path, ...] = ()  # Where a container has each of the `folders`.

    @property
    def folders(self) -> list[Path]:
        """The layers, and last the virtual environment. That holds absolute paths, which its name covers."""
        venv = self.cache.root / "venvs" / digest(self.top.key, self.mounted_at or self.cache.root)
        return [*(trees.folder_of(layer, self.cache) for layer in self.top.chain), venv]

    @property
    def places(self) -> list[Path]:
        """The folders as its Python sees them."""
        return list(self.mounted_at or self.folders)

    @property
    def python(self) -> Path:
        return self.places[-1] / "bin/python"

    def build(self, progress: Progress) -> None:
        chain = self.top.chain
        in_parallel(lambda layer: trees.cached_tree(layer, self.cache, progress), chain, len(chain))
        self.cache.ensure("venvs", self.folders[-1].name, self._link)

    def _link(self, venv: Path) -> None:
        """By PEP 405. `python -m venv` can write only the paths that it sees itself."""
        layers, site = self.places[:-1], self.top.site_packages
        (venv / "bin").mkdir()
        for name in ("python", "python3", f"python{self.top.python}"):
            (venv / "bin" / name).symlink_to(layers[0] / "bin/python")
        (venv / "pyvenv.cfg").write_text(f"home = {layers[0]}/bin\ninclude-system-site-packages = false\n")
        (venv / site).mkdir(parents=True)
        links = [f"import site; site.addsitedir({str(layer / site)!r})\n" for layer in layers]
        (venv / site / "layers.pth").write_text("".join(links))

    def variables(self) -> dict[str, str]:
        """Those that lead to its programs and libraries."""
        venv = self.places[-1]
        located = {"PATH": f"{venv / 'bin'}:{os.defpath}", "VIRTUAL_ENV": str(venv)}
        for folder, place in zip(self.folders, self.places, strict=True):
            if (folder / cuda_layout.FOLDER).exists():
                cuda = place / cuda_layout.FOLDER
                located["LD_LIBRARY_PATH"] = str(cuda / "lib64")
                located["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={cuda}"
                located["PATH"] += f":{cuda / 'bin'}"
        return located
