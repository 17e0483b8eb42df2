import docker
import pytest

from keras_matrix.errors import InfrastructureError
from keras_matrix.runtimes import RuntimeChoice, base_image, choose_runtime
from keras_matrix.system.cache import Cache
from keras_matrix.system.progress import Progress


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def test_auto_says_why_it_went_local(no_engine, tmp_path, capsys):
    assert choose_runtime(RuntimeChoice.AUTO, Cache(tmp_path), Progress()).name == "local"
    assert "No Docker engine answers" in capsys.readouterr().err


def test_asking_for_docker_without_it_is_exit_3(no_engine, folder):
    done = folder.run("run", "--runtime", "docker")
    assert done.returncode == 3
    assert done.stderr.startswith("There is no matrix.yaml here")
    assert "--runtime local" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_base_is_bootstrapped_when_the_pull_fails(monkeypatch, tmp_path, capsys):
    def no_registry(**_):
        raise docker.errors.APIError("no registry")

    monkeypatch.setattr(docker, "from_env", no_registry)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InfrastructureError, match="apt-get install mmdebstrap"):
        base_image._obtain("auto", Cache(tmp_path), Progress())
    assert "Could not pull debian:bookworm-slim" in capsys.readouterr().err
