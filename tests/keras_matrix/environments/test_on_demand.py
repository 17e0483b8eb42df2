"""From an ENV argument or a file's recorded version to an environment. Nothing is resolved or installed."""

import pickle

import pytest
from packaging.specifiers import SpecifierSet

from keras_matrix.environments.locking import Locker
from keras_matrix.environments.on_demand import announce, choose, environment_for, savers_for
from keras_matrix.errors import UsageError
from keras_matrix.planning.profiles import parse_cell, plan_profile
from keras_matrix.project.locations import BUILTIN
from keras_matrix.project.matrix_file import Project
from keras_matrix.project.releases import releases
from keras_matrix.system.cache import Cache
from keras_matrix.system.progress import Progress


@pytest.fixture
def project():
    return Project(BUILTIN / "matrix.yaml")


def stack_of(project, name):
    return project.stacks[project.environment(name).stack]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("k3.16", "k3.16"),
        ("keras==3.16.0", "k3.16"),
        ("Keras == 3.10", "k3.10.0"),
        ("keras >= 3.5, <3.10", "k3.9.2"),
        ("tensorflow==2.15.*", "k2.15"),
        ("tensorflow==1.15.5", "tfk1.15"),
        ("keras==2.2.4", "k2.2.4"),
        ("tf-keras==2.22.0", "tf_keras"),
        ("tensorflow[and-cuda]==2.19.0,keras==3.10.0,numpy>=2", "k3.10.0"),
        # Another back end is meant only where TensorFlow is not named.
        ("keras==3.16.0 jax", "k3.16-jax"),
        ("keras torch>=2.1 numpy>=2", "k3.16-torch"),
        ("keras==3.12.0 torch==2.13.0+cpu", "k3.12.0-torch"),
        ("keras==3.16.0 jax torch tensorflow", "k3.16"),
        ("keras==3.14.0 jax[cpu]", "k3.14.0-jax0.12"),
        ("k3.14.0-torch", "k3.14.0-torch2.13"),
        # One more Keras on a stack.
        ("tensorflow==2.17.0 keras==3.4.1", "k3.4.1-tf2.17"),
        ("keras==2.4.3", "k2.4.3-tf2.3"),
        ("tf_keras==2.19.0", "tf_keras2.19.0-tf2.19"),
        # A new stack. The matrix has 2.15.1, and a 2.14.0 that is broken on purpose.
        ("tensorflow==2.15.0", "k2.15.0-tf2.15.0-py3.10"),
        ("tensorflow==2.14.0", "k2.14.0-tf2.14.0-py3.10"),
        ("tensorflow==2.6.0", "k2.6.0-tf2.6.0-py3.7"),
        ("tensorflow==2.19.0 keras==3.16.0", "k3.16.0-tf2.19.0-py3.12"),
        ("keras==2.12.0 python==3.11.4", "k2.12.0-tf2.12.1-py3.11"),
        ("tensorflow-gpu==2.4.1", "tfk2.4.0-tf2.4.1-py3.7"),
    ],
)
def test_requirements_take_the_least_installing_and_the_name_leads_back(project, text, name):
    assert environment_for(project, text) == name
    later = Project(BUILTIN / "matrix.yaml")
    assert later.environment(environment_for(later, name)) == project.environment(name)


def test_every_release_that_is_pinned_is_the_one_that_is_declared(project):
    for one in releases("keras")[5::4]:
        assert project.environment(environment_for(project, f"keras=={one.version}")).version == one.version
    for one in [one for one in releases("tensorflow") if one.version in SpecifierSet(">=1.13")][::4]:
        stack = stack_of(project, environment_for(project, f"tensorflow=={one.version}"))
        assert stack.packages[0].endswith(f"=={one.version}")
        assert stack.python in one.pythons


def test_a_release_that_is_newer_than_our_data_is_left_to_the_resolver(project):
    assert project.environment(environment_for(project, "keras==3.99")).keras == "3.99.0"


def test_a_keras_that_is_newer_than_its_stack_gets_its_own_date(project):
    assert (
        project.environment(environment_for(project, "tensorflow==2.19.0 keras==3.11.3")).date == "2025-08-21"
    )


def test_pins_that_can_change_loading_are_kept_and_choose_the_python(project):
    name = environment_for(project, "tensorflow==2.8.4 numpy==1.20.3 H5py==3.1.0 protobuf")
    assert stack_of(project, name).packages == ["tensorflow-cpu==2.8.4", "numpy==1.20.3", "h5py==3.1.0"]
    assert stack_of(project, name).python == "3.7"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "There is no environment ''"),
        ("staging", "k2.15, k2.2.4"),
        ("k3.9.22x", "Did you mean 'k3.9.2'?"),
        ("tf2.15", "Did you mean 'tensorflow==2.15.*'?"),
        ("3.10", "Did you mean 'keras==3.10.*'?"),
        ("keras-3.9.2", "Did you mean 'keras==3.9.2'?"),
        ("b.H5", "is a model, where an environment is expected"),
        ("absent/requirements.txt", "There is no file"),
        (".", "is a folder"),
        ("keras=3.10", "is no requirement"),
        ("keras 3.10.0", "is no requirement"),
        ("torch==2.3.0", "names neither"),
        ("keras==3.16.0 jax torch", "both jax and torch"),
        ("keras==2.15.0 jax", "only Keras 3 runs on jax"),
        ("keras==3.9.7", "Nearest: 3.9.2, 3.10.0"),
        ("keras==2.18.0", "Did you mean tf_keras==2.18.0?"),
        ("tensorflow==2.16.0rc0", "no final release"),
        ("tf-nightly==2.20.0.dev1", "not a nightly"),
        ("keras==3.8.0 keras==3.9.2", "matches no final release"),
        ("tensorflow==2.15.0 keras==3.4.1", "takes keras 2.15.0"),
        ("tensorflow==2.19.0 tf_keras==2.18.0", "takes tf-keras 2.19.0"),
        ("tensorflow==2.15.0 numpy==2.0.0", "takes numpy 1.23.5 to 1.26.4"),
        ("tensorflow==2.15.0 python==3.12", "only on Python 3.9, 3.10, 3.11"),
        ("tensorflow==2.5.0 keras==2.3.1", "no keras but its own"),
        ("tensorflow==1.12.0", "1.13 or later"),
        ("keras python==3.6", "Choose from: 3.7"),
    ],
)
def test_what_cannot_be_met_is_refused(project, text, says):
    with pytest.raises(UsageError) as raised:
        environment_for(project, text)
    assert says in str(raised.value)


FREEZE = """\
# The app's packages, für den Space
--extra-index-url https://user:secret@index.invalid/simple
gradio[oauth]==4.44.0  # the interface
Keras==3.4.1 \\
    --hash=sha256:0123 \\
    --hash=sha256:4567
certifi @ file:///tmp/build/certifi
-e git+https://user:secret@code.invalid/app.git#egg=app
tensorflow-intel==2.17.0
tensorflow-macos==2.16.2; sys_platform == "darwin"
tensorflow-estimator==2.15.0
ml_dtypes==0.4.1
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_requirements_file_as_people_write_it(project, tmp_path, encoding):
    (file := tmp_path / "my requirements (1).txt").write_bytes(FREEZE.replace("\n", "\r\n").encode(encoding))
    choice = choose(project, str(file))
    assert choice.name == "k3.4.1-tf2.17"
    notes = "\n".join(choice.notes)
    assert all(word in notes for word in ("gradio", "certifi", "tensorflow-estimator", "tensorflow-intel"))
    assert "secret" not in notes


def test_includes_and_constraints_are_followed(project, folder):
    folder.write("more/base.txt", "tensorflow\n-c ../pins.txt\n-r ../requirements.txt\n")
    folder.write("pins.txt", "tensorflow==2.17.0\nkeras==3.3.3\ntf_keras==2.17.0\n")
    file = folder.write("requirements.txt", "--requirement=more\\base.txt\n")
    assert environment_for(project, str(file)) == "k3.3.3"


def test_a_marker_cannot_be_escaped_by_choosing_another_python(project, folder):
    file = folder.write("poetry.txt", 'keras==3.3.3 ; python_version >= "3.11" and python_version < "3.12"\n')
    name = environment_for(project, str(file))
    assert (project.environment(name).keras, stack_of(project, name).python) == ("3.3.3", "3.11")


@pytest.mark.parametrize(
    "line",
    [
        "git+https://code.invalid/keras-team/keras.git@master",
        "keras @ https://code.invalid/master.zip",
        "./wheels/tensorflow-2.15.0-cp310-cp310-linux_x86_64.whl",
        "-r https://code.invalid/requirements.txt",
        "keras=2.4.3=pyhd8ed1ab_0",
        pytest.param("keras==3." + "1" * 5000, id="a-version-too-long-for-int"),
    ],
)
def test_a_line_that_cannot_be_honoured_is_refused_by_its_number(project, folder, line):
    with pytest.raises(UsageError, match=r"requirements\.txt:2: "):
        environment_for(project, str(folder.write("requirements.txt", f"tensorflow\n{line}\n")))


def test_meeting_requirements_leaves_the_config_as_it_was_read(project):
    name = environment_for(project, "tensorflow==2.15.0")
    assert stack_of(project, name).packages == ["tensorflow-cpu==2.15.0"]
    assert project.config.model_dump() == Project(BUILTIN / "matrix.yaml").config.model_dump()
    for mapping in (project.config.stacks, project.config.environments, project.config.models):
        with pytest.raises(TypeError):
            mapping[name] = None


def test_a_worker_gets_the_project_with_what_was_made_on_demand(project):
    name = environment_for(project, "tensorflow==2.15.0")
    assert stack_of(pickle.loads(pickle.dumps(project)), name) == stack_of(project, name)


def test_the_user_is_told_once_what_the_requirements_came_to(project, capsys):
    texts = ["tensorflow==2.19.0 torch", "k2.15", "tensorflow==2.19.0 torch"]
    announce(project, [choose(project, text) for text in texts], Progress())
    said = capsys.readouterr().err
    assert "k2.15" not in said
    assert said.count("uses Python 3.10, tensorflow 2.19.0, keras 3.10.0, numpy 2.1.3") == 1
    assert ("Left out: torch" in said, "short name is k3.10.0." in said) == (True, True)
    assert f"a new install may get {releases('keras')[-1].version}" in said


@pytest.mark.parametrize(
    ("recorded", "exact", "nearest"),
    [
        (("2.0.5", None, "tensorflow"), ["k2.0.5-tf1.15"], "k2.0.8"),
        (("2.1.3", None, "theano"), ["k2.1.3-tf1.15-theano"], "k2.1.2-theano"),
        (("1.2.1", None, "theano"), ["k1.2.1-tf1.15-theano"], "k1.2.2-theano"),
        (("2.2.4", None, None), ["k2.2.4"], "k2.3.1"),
        (("2.2.4", None, "cntk"), [], "k2.2.4"),
        (("2.1.6-tf", None, None), [], "tfk1.15"),
        (("2.2.4-tf", None, None), ["tfk1.15", "tfk2.2.4-tf2.1.0-py3.7"], "tfk2.3"),
        (("2.3.0-tf", "2.1.2", None), ["tfk2.3.0-tf2.1.4-py3.7"], "tfk2.3"),
        (("2.4.0", None, None), ["tfk2.3", "tfk2.4.0-tf2.4.4-py3.7"], "k2.8"),
        (("2.4.0", "2.4.1", None), ["tfk2.4.0-tf2.4.4-py3.7"], "tfk2.3"),
        (("2.9.0", None, None), ["k2.9.0-tf2.9.3-py3.10"], "k2.10"),
        (("2.12.0", "2.12.0", None), ["k2.12"], "k2.13"),
        (("2.19.0", None, None), ["tf_keras2.19.0-tf2.19"], "tf_keras"),
        (("3.11.3", None, None), ["k3.11.3-tf2.19"], "k3.11.2"),
        (("3.10.0.dev2025", None, None), [], "k3.10.0"),
    ],
)
def test_the_saving_release_comes_first_and_then_its_neighbours(project, recorded, exact, nearest):
    savers = savers_for(project, *recorded)
    assert [saver.name for saver in savers if saver.is_exact] == exact
    assert [saver.name for saver in savers[: len(exact) + 1]] == [*exact, nearest]
    backends = {project.environment(saver.name).variables.get("KERAS_BACKEND") for saver in savers}
    assert backends == {"theano" if recorded[2] == "theano" else None}


OWN = """
schema: 1
{}
profiles:
  default:
    controls: false
    rules: [{{recipes: mlp, savers: k2.15, formats: h5, loaders: "k3.1*", treatments: stock}}]
"""


def test_a_file_with_no_environments_has_the_built_in_ones(folder):
    project = Project(folder.write("matrix.yaml", OWN.format("")))
    assert {"k3.10.0", "k3.16"} <= {cell.loader for cell in plan_profile(project, "default")}


def test_a_file_with_environments_matches_its_own_and_can_name_the_others(folder):
    project = Project(
        folder.write("matrix.yaml", OWN.format("environments: {k3.1: {stack: tf2.16, keras: 3.1.1}}"))
    )
    environment_for(project, "keras==3.11.3")
    assert [cell.id for cell in plan_profile(project, "default")] == ["mlp/k2.15/h5/k3.1/stock"]
    assert parse_cell(project, "mlp/k2.15/h5/k3.16/fix").loader == "k3.16"
    assert environment_for(project, "keras==3.1.1") == "k3.1"


def test_a_stack_of_the_same_name_does_not_change_a_built_in_environment(folder, tmp_path):
    own = "stacks: {tf2.19: {python: '3.11', packages: [tensorflow==2.19.1], date: 2025-09-01}}\n"
    own += "environments: {k3.1: {stack: tf2.19, keras: 3.11.3}}"
    project = Project(folder.write("matrix.yaml", OWN.format(own)))
    assert Locker(project, Cache(tmp_path), Progress()).lock("k3.10.0").tensorflow == "2.19.0"
    assert stack_of(project, "k3.1").python == "3.11"


def test_a_spaces_requirements_get_its_python_and_a_warning_that_they_float(project, folder):
    folder.write("README.md", "---\nsdk: gradio\n---\n")
    choice = choose(project, str(folder.write("requirements.txt", "tensorflow\ngradio\n")))
    assert stack_of(project, choice.name).python == "3.10"
    assert any(note.startswith("Warning: keras is not pinned") for note in choice.notes)


def test_a_new_stack_for_jax_has_the_scipy_that_keras_imports_there(project):
    stack = stack_of(project, environment_for(project, "keras==3.16.0 jax==0.12.2"))
    assert stack.packages == ["jax==0.12.2", "scipy"]


def test_a_misspelt_file_is_offered_its_neighbour(folder):
    folder.write("requirements.txt", "keras==3.10.0")
    with pytest.raises(UsageError, match=r"Did you mean .*/requirements\.txt\?"):
        environment_for(Project(), str(folder.path / "requirement.txt"))
