"""A ``matrix.yaml`` and the data beside it, over the data that ships with the package."""

from functools import cached_property
from pathlib import Path

from .config import Config, Environment
from .errors import UsageError, suggest
from .recipes import Recipe, read_recipe
from .yaml_file import YamlFile

CONFIG_NAME = "matrix.yaml"
PACKAGE = Path(__file__).parent
# A wheel carries the data inside the package; a checkout has it at the top.
BUILTIN = PACKAGE / "builtin" if (PACKAGE / "builtin").is_dir() else PACKAGE.parents[1]


class Project:
    def __init__(self, config_path: Path | None = None) -> None:
        if config_path is None:
            config_path = Path(CONFIG_NAME) if Path(CONFIG_NAME).exists() else BUILTIN / CONFIG_NAME
            self.config_option = []
        else:
            self.config_option = ["--config", str(config_path)]
        self.file = YamlFile(config_path)
        self.root = config_path.resolve().parent
        self.config = self.file.parse(Config)
        for name, environment in self.config.environments.items():
            if environment.stack not in self.config.stacks:
                advice = suggest(environment.stack, self.config.stacks)
                message = f"there is no stack '{environment.stack}'. {advice}"
                raise self.file.error(("environments", name, "stack"), message)
        self.lenders = {name: self._lenders(name) for name in self.config.environments}

    def _lenders(self, name: str) -> list[str]:
        """The environment, and then those whose expectations it borrows, nearest first."""
        chain = [name]
        while (like := self.config.environments[chain[-1]].expect_like) is not None:
            location = ("environments", chain[-1], "expect_like")
            if like not in self.config.environments:
                advice = suggest(like, self.config.environments)
                raise self.file.error(location, f"there is no environment '{like}'. {advice}")
            if like in chain:
                raise self.file.error(
                    location, f"{' -> '.join([*chain, like])} is a circle. Remove one link."
                )
            chain.append(like)
        return chain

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
    def recipes(self) -> dict[str, Recipe]:
        return {name: read_recipe(path) for name, path in self.files("fixtures/recipes", ".py").items()}

    def environment(self, name: str) -> Environment:
        if name not in self.config.environments:
            raise UsageError(f"There is no environment '{name}'. {suggest(name, self.config.environments)}")
        return self.config.environments[name]
