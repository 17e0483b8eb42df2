"""Install programs that are not on PyPI from conda-forge: conda_tools.py FOLDER NAME..."""

import sys
from pathlib import Path

from keras_matrix.cache import Cache
from keras_matrix.environments import conda

folder, names = Path(sys.argv[1]), sys.argv[2:]
if not all((folder / "bin" / name).exists() for name in names):
    cache = Cache.from_settings()
    with cache.in_use():
        conda.install(conda.solve(names, cache), folder, cache)
