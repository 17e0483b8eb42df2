"""Each mistake gets one message that names it, exit code 2 and no traceback."""

import pytest

from keras_matrix.errors import UsageError
from keras_matrix.planning.profiles import parse_cell, plan_profile
from keras_matrix.project.matrix_file import Project

MATRIX = """\
schema: 1
stacks:
  tf2.19: {python: 3.10, packages: [tensorflow==2.19.0], date: 2025-05-22}
environments:
  k3.10.0:
    stack: tf2.19
    keras: 3.10.0
profiles:
  default:
    rules:
      - recipes: [mlp]
        savers: [k3.10.0]
        formats: [keras]
        loaders: ["k3.*"]
"""


def test_an_unquoted_3_10_is_not_3_1(folder):
    assert Project(folder.write("matrix.yaml", MATRIX)).config.stacks["tf2.19"].python == "3.10"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(folder, encoding):
    plain = Project(folder.write("matrix.yaml", MATRIX))
    (folder.path / "windows.yaml").write_bytes(MATRIX.replace("\n", "\r\n").encode(encoding))
    assert Project(folder.path / "windows.yaml").config == plain.config


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        (
            "keras: 3.10.0",
            "kears: 3.10.0",
            7,
            "unknown key 'kears' in environments.k3.10.0. Did you mean 'keras'?",
        ),
        ("loaders:", "loader:", 14, "Did you mean 'loaders'?"),
        ("profiles:", "profile:", 8, "Did you mean 'profiles'?"),
        ("    keras: 3.10.0\n", "", 5, "needs the key 'keras'"),
        ("stack: tf2.19", "stack: tf2.9", 6, "Did you mean 'tf2.19'?"),
        ("python: 3.10", "python: 3.1", 3, "Python 3.7 or later"),
        ("keras: 3.10.0", "keras: 3.10", 7, "expected a release"),
        ("2025-05-22", "22/05/2025", 3, "expected a date"),
        ("tensorflow==2.19.0", "tensorflow=2.19.0", 3, "expected a requirement"),
        ("schema: 1", "schema: 2", 1, "reads schema 1, not 2"),
        ("schema: 1\n", "", 1, "Add `schema: 1`"),
        ("    stack: tf2.19\n", "    stack: tf2.19\n    stack: tf2.19\n", 7, "appears twice"),
        ("    keras:", "\tkeras:", 7, "invalid YAML"),
        ("[mlp]", "[mpl]", 11, "'mpl' matches nothing in recipes. Did you mean 'mlp'?"),
        ('"k3.*"', '"k4.*"', 14, "'k4.*' matches nothing in loaders"),
        ("[keras]", "[keras-windows]", 11, "this rule matches nothing: the format keras-windows"),
        ("[keras]", "[]", 13, "'formats' is empty"),
        ("    rules:", "    exclude: [nothing]\n    rules:", 10, "excludes nothing"),
        ("    keras: 3.10.0\n", "    keras: 3.10.0\n    expect_like: k3.10.0\n", 8, "is a circle"),
        ("    keras: 3.10.0\n", "    keras: 3.10.0\n    expect_like: k3.10\n", 8, "no environment 'k3.10'"),
        ('        loaders: ["k3.*"]\n', "", 11, "needs the key 'loaders'"),
        ("    rules:", "    include: default\n    rules:", 10, "'default' includes itself"),
        ("    rules:", "    include: [defualt]\n    rules:", 10, "Did you mean 'default'?"),
        ("stack: tf2.19", "stack:\xa0tf2.19", 7, "Line 6 has a no-break space"),
        ("schema: 1", "```yaml\nschema: 1", 1, "Markdown fence"),
        ("[mlp]", "&loop [*loop]", 11, "nested too deeply"),
    ],
)
def test_a_mistake_in_matrix_yaml_is_named_with_its_line(folder, old, new, line, says):
    path = folder.write("matrix.yaml", MATRIX.replace(old, new))
    with pytest.raises(UsageError) as raised:
        plan_profile(Project(path), "default")
    assert str(raised.value).startswith(f"{path}:{line}: ")
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("cell_id", "says"),
    [
        ("mlp/k3.10.0", "an id is recipe/saver/format/loader/treatment"),
        ("mlp/k3.10.0/keras/k3.10/stock", "no loader 'k3.10'. Did you mean 'k3.10.0'?"),
        ("mlp/k3.10.0/keras/k3.10.0/fixed", "no treatment 'fixed'. Did you mean 'fix'?"),
        ("mlp/k3.10.0/keras-windows/k3.10.0/fix", "is written by Keras"),
    ],
)
def test_an_unknown_cell_id_is_explained(folder, cell_id, says):
    with pytest.raises(UsageError, match="Unknown cell") as raised:
        parse_cell(Project(folder.write("matrix.yaml", MATRIX)), cell_id)
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["run", "other.yaml"], "Did you mean --config other.yaml?"),
        (["run", "nothing*"], "No cell in the profile matches 'nothing*'"),
        (["run", "mlp", "fix"], "Did you mean '*/fix'?"),
        (["run", "--profile", "defualt"], "Did you mean 'default'?"),
        (["run", "--config", "absent.yaml"], "Cannot read absent.yaml"),
        (["run", "--shard", "3/2"], "not a shard"),
        (["run", "--shard", "1/2"], "Use 1 or fewer"),
        (["modes", "optimiser-lr"], "Did you mean 'optimizer-lr'?"),
        (["clean", "model"], "Did you mean 'models'?"),
        (["clean", "models", "--keep-fixtures"], "Leave out either"),
        (["check", "a.h5", "b.h5"], "give the folder that holds them"),
        (["fix", "my", "model.h5", "--for", "k3.16", "-o", "c.keras"], "Quote a path that has spaces"),
        (["cell", "mlp"], "Unknown cell 'mlp'"),
        (["build", "k3.10"], "Did you mean 'k3.10.0'?"),
    ],
)
def test_the_command_exits_2_with_one_message_and_builds_nothing(folder, arguments, says):
    folder.write("matrix.yaml", MATRIX)
    done = folder.run(*arguments, KERAS_MATRIX_CACHE=str(folder.path / "cache"))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: ")
    assert done.stderr.count("\n") == 1
    assert says in done.stderr
    assert not (folder.path / "cache/layers").exists()


def test_a_huge_file_is_not_read_as_a_config(tmp_path):
    with (tmp_path / "model.h5").open("wb") as file:
        file.truncate(65 << 20)
    with pytest.raises(UsageError, match="65 MiB, too much for a text file"):
        Project(tmp_path / "model.h5")


def test_a_stale_lock_names_the_command_to_run(folder):
    folder.write("mine.yaml", MATRIX.replace("2025-05-22", "2025-05-23"))
    done = folder.run("run", "--config", "mine.yaml")
    assert done.returncode == 2
    assert "Run `keras-matrix lock --config mine.yaml`" in done.stderr
