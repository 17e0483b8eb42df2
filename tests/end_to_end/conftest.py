import os
import shutil

import pytest

from keras_matrix.errors import InfrastructureError
from keras_matrix.runtimes.engine import engine, has_image
from keras_matrix.runtimes.images import tag_of


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and (reason := why_docker_is_unusable()):
        # CI sets this, so that a missing engine cannot pass for a green run.
        (pytest.fail if os.environ.get("REQUIRE_DOCKER") else pytest.skip)(reason)


def why_docker_is_unusable():
    try:
        with engine("No Docker engine answers", 10) as client:
            has_base = has_image(client, tag_of(None))
    except InfrastructureError as error:
        return str(error)
    if has_base or shutil.which("mmdebstrap") or os.environ["KERAS_MATRIX_BASE"] != "bootstrap":
        return None
    return "no base image: install mmdebstrap, or allow a pull with KERAS_MATRIX_BASE=auto"


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def runtime(request):
    return request.param
