"""A ``matrix.yaml`` and the data beside it, over the data that ships with the package."""

import re
from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ..cells import TREATMENTS
from ..errors import UsageError, suggest
from ..system.cache import digest
from .config import Config, Environment, ReadOnly
from .locations import BUILTIN, CONFIG_NAME, PACKAGE
from .recipes import Recipe, read_recipe
from .yaml_file import Section, YamlFile

T = TypeVar("T", bound=Section)


class Declarations(ReadOnly[T]):
    """The stacks or the environments that can be named: those that were read, and those made on demand."""

    def __init__(self, read: Mapping[str, T]) -> None:
        self.on_demand: dict[str, T] = {}  # They are locked into the cache.
        super().__init__(ChainMap(self.on_demand, dict(read)))

    def add(self, name: str, declaration: T) -> str:
        """Returns its name, which is made longer if something else has that one."""
        if self.get(name, declaration) != declaration:
            name += f"-{digest(declaration.model_dump())[:6]}"
        if name not in self:
            self.on_demand[name] = declaration
        return name


class Project:
    """`config.environments` are those that patterns match. `environments` are all that can be named."""

    def __init__(self, config_path: Path | None = None, references: Path | None = None) -> None:
        self.references = references and references.resolve()  # A folder that may hold its models' own.
        self.has_no_file = config_path is None and not Path(CONFIG_NAME).exists()
        if config_path is None:
            config_path = BUILTIN / CONFIG_NAME if self.has_no_file else Path(CONFIG_NAME)
            self.config_option = []
        else:
            self.config_option = ["--config", str(config_path)]
        self.file = YamlFile(config_path)
        self.root = config_path.resolve().parent
        own = self.file.parse(Config)
        is_builtin = config_path.resolve() == (BUILTIN / CONFIG_NAME).resolve()
        self._builtin = own if is_builtin else YamlFile(BUILTIN / CONFIG_NAME).parse(Config)
        self.config, inherited = _over(own, self._builtin)
        self.stacks = Declarations(self.config.stacks)
        self.environments = Declarations({**inherited, **self.config.environments})
        for name, environment in self.config.environments.items():
            if environment.stack not in self.config.stacks:
                advice = suggest(environment.stack, self.config.stacks)
                message = f"there is no stack '{environment.stack}'. {advice}"
                raise self.file.error(("environments", name, "stack"), message)
        self.treatments = {**self._builtin.treatments, **self.config.treatments}
        for name in self.config.treatments:
            if name in TREATMENTS:
                raise self.file.error(("treatments", name), f"'{name}' is built in. Choose another name.")
        for name in self.environments:
            self.expect_like_chain(name)  # A bad link is an error now, and not when it is first followed.
            self.lineage(name)

    def expect_like_chain(self, name: str) -> list[str]:
        """The loader, and then those whose expectations it borrows, nearest first."""
        return self._chain(name, ("expect_like", "follows"))

    def lineage(self, name: str) -> list[str]:
        """The environment, and then the releases that it follows, nearest first."""
        return self._chain(name, ("follows",))

    def forebear(self, name: str) -> str:
        """The environment whose places in a sample this one shares. Unless it follows one, that is itself."""
        return self.lineage(name)[-1]

    def _chain(self, name: str, keys: tuple[str, ...]) -> list[str]:
        chain = [name]
        while key := self._link(chain[-1], keys):
            location = ("environments", chain[-1], key)
            home = self.config if chain[-1] in self.config.environments else self._builtin
            like = home.named(getattr(self.environments[chain[-1]], key))
            if like not in self.environments:
                advice = suggest(like, self.environments)
                raise self.file.error(location, f"there is no environment '{like}'. {advice}")
            if like in chain:
                raise self.file.error(
                    location, f"{' -> '.join([*chain, like])} is a circle. Remove one link."
                )
            chain.append(like)
        return chain

    def _link(self, name: str, keys: tuple[str, ...]) -> str | None:
        """The first of these keys that it has. A user's model has a saver that may be no environment."""
        return next(
            (key for key in keys if getattr(self.environments.get(name), key, None) is not None), None
        )

    def folder_to_write(self, relative: str) -> Path:
        if self.root.is_relative_to(PACKAGE.resolve()):
            raise UsageError(
                f"This would write into the package. Copy {self.file.path} to your own folder first."
            )
        return self.root / relative

    def folders(self, relative: str) -> list[Path]:
        """The built-in folder of that name and then the project's own, which overrides it."""
        return [root / relative for root in dict.fromkeys([BUILTIN.resolve(), self.root])]

    def files(self, relative: str, suffix: str) -> dict[str, Path]:
        found = [path for folder in self.folders(relative) for path in sorted(folder.glob(f"*{suffix}"))]
        return {path.stem: path for path in found if not path.name.startswith((".", "_"))}

    @cached_property
    def recipe_files(self) -> dict[str, Path]:
        return self.files("fixtures/recipes", ".py")

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        return {name: read_recipe(path) for name, path in self.recipe_files.items()}

    @property
    def treatment_names(self) -> list[str]:
        """Those that patterns match. A built-in remedy that the file does not declare needs its full name."""
        return [*TREATMENTS, *self.config.treatments]

    def environment(self, name: str) -> Environment:
        if name not in self.environments:
            raise UsageError(f"There is no environment '{name}'. {suggest(name, self.config.environments)}")
        return self.environments[name]

    def title_of(self, name: str) -> str:
        """For people who have never seen its name. That is added only where the release does not say all."""
        spec = self.environment(name)
        title = f"{'tf-keras' if spec.module == 'tf_keras' else 'Keras'} {spec.keras}"
        if plain := re.fullmatch(r"(?:k|tfk|tf_keras)[\d.]+(?:-(jax|torch))?", name):
            return f"{title} ({plain[1]})" if plain[1] else title
        return f"{title} ({name})"


def _over(own: Config, builtin: Config) -> tuple[Config, dict[str, Environment]]:
    """The file with what it takes from the built-in one, and the built-in environments on its stacks."""
    stacks = Declarations({**own.stacks, **builtin.stacks, **own.stacks})
    inherited = dict(builtin.environments)
    if own.environments:  # Beside these, the built-in ones keep the stacks that they were locked on.
        for name, one in inherited.items():
            stack = stacks.add(one.stack, builtin.stacks[one.stack])
            inherited[name] = one.model_copy(update={"stack": stack})
    whole = {
        "stacks": ReadOnly(dict(stacks)),
        "environments": own.environments or builtin.environments,
    }
    return own.model_copy(update=whole), inherited
