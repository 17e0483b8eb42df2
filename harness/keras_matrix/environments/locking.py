"""Find each environment's locks, or write them."""

import datetime
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..project.config import LATEST, Stack
from ..project.matrix_file import Project
from ..system.cache import Cache, digest
from ..system.progress import Progress
from ..system.text_files import read_text, write_text
from . import conda, pypi, trees
from .installed import Installed
from .layers import Layer, LayerKind, LockedEnvironment
from .lock_files import LockFiles

LOCKS = "images/locks"


@dataclass(frozen=True)
class _Request:
    """What one layer is resolved from."""

    kind: LayerKind
    name: str
    title: str
    python: str
    inputs: str
    resolve: Callable[[], str]


class Locker:
    """Strict by default. With `write` it resolves what is stale, and with `upgrade` everything."""

    def __init__(
        self, project: Project, cache: Cache, progress: Progress, write: bool = False, upgrade: bool = False
    ) -> None:
        self._project, self._cache, self._progress = project, cache, progress
        self._write, self._upgrade = write, upgrade
        self._today = datetime.datetime.now(datetime.UTC).date().isoformat()
        self._files = LockFiles(project.folders(LOCKS))
        self._renewed: set[str] = set()
        self.written: list[Path] = []

    def floats(self, name: str) -> bool:
        """Whether the environment is resolved anew each day, into the cache, and has no committed lock."""
        environment = self._project.environment(name)
        return LATEST in (environment.date, self._project.stacks[environment.stack].date)

    def lock(self, name: str) -> LockedEnvironment:
        spec = self._project.environment(name)
        if isinstance(found := self._project.stacks[spec.stack], Installed):
            found.require(spec.packages)
            top, census = Layer(LayerKind.KERAS, found.title, found.python, found.pins, None), found.census
            return LockedEnvironment(name, spec, top, digest(census.model_dump()), census=census)
        stack = self.lock_stack_of(name)
        top = self._layer(name, self._keras_request(name, stack), stack)
        return LockedEnvironment(name, spec, top, digest([layer.pins for layer in top.chain]))

    def lock_all(self, names: Iterable[str]) -> list[str]:
        """Locks those that do not float, and returns them."""
        pinned = [name for name in names if not self.floats(name)]
        # Twice, since rewriting one lock can take away the file that an earlier environment shared.
        for name in pinned * 2:
            self.lock(name)
        return pinned

    def lock_stack_of(self, name: str) -> Layer:
        stack = self._project.stacks[stack_name := self._project.environment(name).stack]
        request = self._python_request(stack_name if stack.conda else stack.python, stack.python, stack.conda)
        python = self._layer(name, request, None)
        return self._layer(name, self._stack_request(name, python), python)

    def committed_pins(self, stack_name: str) -> str | None:
        """The stack's lock, if the project or the package has a current one."""
        stack = self._project.stacks[stack_name]
        return self._files.pins(self._stack_inputs(stack))

    def lock_python(self, version: str) -> Layer:
        """An interpreter alone, which no stack need have."""
        request = self._python_request(version, version, [])
        return Layer(
            request.kind,
            request.title,
            version,
            self._files.pins(request.inputs) or self._cached(request),
            None,
        )

    def _python_request(self, name: str, version: str, extras: list[str]) -> _Request:
        specs = [f"python={version}", *sorted(extras)]
        title = " with ".join([f"Python {version}", *extras[:1]])
        return _Request(
            LayerKind.PYTHON,
            name,
            title,
            version,
            digest(specs),
            lambda: conda.solve(specs, self._cache),
        )

    def _stack_request(self, environment: str, python: Layer) -> _Request:
        name = self._project.environment(environment).stack
        stack = self._project.stacks[name]

        def resolve() -> str:
            interpreter = trees.interpreter(python, self._cache, self._progress)
            date = self._day(stack.date)
            below = trees.pins_within(python, self._cache, self._progress)
            return self._resolver(environment)(name, stack.packages, date, interpreter, self._cache, below)

        title = f"{stack.packages[0]} ({name})" if stack.packages else name
        return _Request(LayerKind.STACK, name, title, stack.python, self._stack_inputs(stack), resolve)

    def _stack_inputs(self, stack: Stack) -> str:
        return digest(stack.python, sorted(stack.packages), self._day(stack.date))

    def _keras_request(self, name: str, stack: Layer) -> _Request:
        spec = self._project.environment(name)
        declared = self._project.stacks[spec.stack]
        date = self._day(spec.date or declared.date)
        wanted = spec.requirements

        def resolve() -> str:
            interpreter = trees.interpreter(stack, self._cache, self._progress)
            both = wanted if spec.forced else [*declared.packages, *wanted]
            below = stack.pins + trees.pins_within(stack.chain[0], self._cache, self._progress)
            return self._resolver(name)(name, both, date, interpreter, self._cache, below)

        # A stack with no pins of its own has its back end from conda-forge, beside the interpreter.
        inputs = digest(stack.python, stack.pins or stack.chain[0].pins, wanted, date)
        added = f" with {', '.join(spec.packages)}" if spec.packages else ""
        title = f"Keras {spec.keras} on {spec.stack}{added}"
        return _Request(LayerKind.KERAS, name, title, stack.python, inputs, resolve)

    def _resolver(self, environment: str) -> Callable[..., str]:
        return pypi.resolve_on_demand if environment in self._project.environments.on_demand else pypi.resolve

    def _day(self, date: str) -> str:
        return self._today if date == LATEST else date

    def _layer(self, environment: str, request: _Request, parent: Layer | None) -> Layer:
        pins = self._files.pins(request.inputs)
        if self.floats(environment) or environment in self._project.environments.on_demand:
            pins = self._cached(request) if pins is None else pins
        elif pins is None or (self._upgrade and request.inputs not in self._renewed):
            pins = self._renew(environment, request)
        return Layer(request.kind, request.title, request.python, pins, parent)

    def _cached(self, request: _Request) -> str:
        """No other environment reads these, or `lock` would find them and leave the project without."""

        def resolve(folder: Path) -> None:
            with self._progress.step(f"Resolving {request.title}"):
                write_text(folder / "pins.txt", request.resolve())

        with self._cache.in_use():  # Planning locks outside a session.
            return read_text(self._cache.ensure("floating-locks", request.inputs, resolve) / "pins.txt")

    def _renew(self, environment: str, request: _Request) -> str:
        path = self._project.folder_to_write(LOCKS) / request.kind / f"{request.name}.txt"
        if not self._write:
            command = " ".join(["keras-matrix lock", *self._project.config_option])
            raise UsageError(
                f"The lock of {environment} is {'stale' if path.exists() else 'missing'}: "
                f"{path.relative_to(self._project.root)} does not match {self._project.file.path}. "
                f"Run `{command}` (in a checkout, `nox -s lock`)."
            )
        with self._progress.step(f"Resolving {request.title}"):
            pins = request.resolve()
        self._files.write(path, request.inputs, pins)
        self._renewed.add(request.inputs)
        self.written.append(path)
        return pins
