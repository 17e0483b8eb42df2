"""``python -m keras_probe serve OUTPUTS [--fresh]`` starts the server; ``job JSON`` runs one job."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from . import jobs, server

if sys.argv[1] == "serve":
    server.serve(Path(sys.argv[2]), fresh="--fresh" in sys.argv[3:])
else:
    jobs.run_and_exit(json.loads(sys.argv[2]))
