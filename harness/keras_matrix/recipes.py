"""Recipes as the host sees them: files that it reads and never runs."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from .cells import SEGMENT
from .errors import UsageError
from .text_files import read_text


@dataclass(frozen=True)
class Recipe:
    name: str
    source: str
    keras: SpecifierSet  # The releases that can build it, from its KERAS constant.


def read_recipe(path: Path) -> Recipe:
    if not re.fullmatch(SEGMENT, path.stem):
        raise UsageError(f"{path}: a recipe's name holds only letters, digits and . _ + -. Rename the file.")
    source = read_text(path)
    try:
        module = ast.parse(source)
    except SyntaxError as error:
        raise UsageError(f"{path}:{error.lineno}: {error.msg}. Correct the recipe.") from error
    if not any(isinstance(node, ast.FunctionDef) and node.name == "build" for node in module.body):
        raise UsageError(f"{path}: a recipe needs a function `build(keras)` that returns a model.")
    return Recipe(path.stem, source, _releases(path, module))


def _releases(path: Path, module: ast.Module) -> SpecifierSet:
    for node in module.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "KERAS":
            try:
                return SpecifierSet(str(ast.literal_eval(node.value)))
            except (InvalidSpecifier, ValueError) as error:
                raise UsageError(f'{path}:{node.lineno}: KERAS takes a range such as ">=2.6,<3".') from error
    return SpecifierSet("")
