"""Write fixtures/releases.json from the package index: ``python -m keras_matrix.environments.index``."""

import json
import sys
import tempfile
import zipfile
from collections import defaultdict
from typing import Any
from urllib.parse import urljoin

import requests
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ..errors import MatrixError
from ..releases import COMPANIONS, DATA, FRAMEWORKS
from ..text_files import write_text
from ..tools import in_parallel
from . import pypi

File = dict[str, Any]  # As the simple API describes it (PEP 691 and 700).

SECONDS = 60
OLDEST_PYTHON = 5  # The minor, of Python 3.
# These are pure Python, so a source archive installs anywhere.
PURE = ("keras", "tf-keras")
COLUMNS = ["date", "status", "pythons", "requirements..."]


class Index:
    def __init__(self) -> None:
        self._url = pypi.index_url().rstrip("/")
        self._certificates = pypi.settings().get("SSL_CERT_FILE") or True

    def files(self, package: str) -> list[File]:
        response = self._get(f"{self._url}/{package}/", Accept="application/vnd.pypi.simple.v1+json")
        response.raise_for_status()
        return [file | {"url": urljoin(response.url, file["url"])} for file in response.json()["files"]]

    def metadata(self, wheel: File) -> bytes:
        """From beside the wheel (PEP 658), or else from inside it."""
        if (response := self._get(wheel["url"] + ".metadata")).ok:
            return response.content
        with self._get(wheel["url"]) as response, tempfile.TemporaryFile() as copy:
            response.raise_for_status()
            copy.writelines(response.iter_content(1 << 20))
            with zipfile.ZipFile(copy) as archive:
                return archive.read(next(n for n in archive.namelist() if n.endswith(".dist-info/METADATA")))

    def _get(self, url: str, **headers: str) -> requests.Response:
        return requests.get(url, headers=headers, timeout=SECONDS, verify=self._certificates, stream=True)


def final_releases(files: list[File]) -> dict[Version, list[File]]:
    found = defaultdict(list)
    for file in files:
        name = file["filename"]
        try:
            version = (parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename)(name)[1]
        except ValueError:  # An egg or an installer.
            continue
        if not version.is_prerelease:
            found[version].append(file)
    return dict(sorted(found.items()))


def installs_on(file: File, minor: int, is_pure: bool) -> bool:
    """Whether Python 3.minor can install the file on Linux x86_64 without a compiler."""
    if f"3.{minor}.99" not in SpecifierSet(file.get("requires-python") or ""):
        return False
    if not file["filename"].endswith(".whl"):
        return is_pure
    return any(
        tag.interpreter in ("py3", f"cp3{minor}") or (tag.abi == "abi3" and int(tag.interpreter[3:]) <= minor)
        for tag in parse_wheel_filename(file["filename"])[3]
        if tag.platform == "any" or (tag.platform.startswith("manylinux") and tag.platform.endswith("x86_64"))
    )


def requirements_in(metadata: bytes) -> list[str]:
    declared = map(Requirement, parse_email(metadata)[0].get("requires_dist", []))
    followed = [one for one in declared if canonicalize_name(one.name) in (*FRAMEWORKS, *COMPANIONS)]
    return [str(one) for one in followed if one.specifier and "extra" not in str(one.marker)]


def rows_of(index: Index, package: str, minors: range) -> dict[str, list[str]]:
    def row(files: list[File]) -> list[str]:
        usable = {minor: [f for f in files if installs_on(f, minor, package in PURE)] for minor in minors}
        pythons = [f"3.{minor}" for minor in minors if usable[minor]]
        if not pythons:
            return []
        wheels = [file for some in usable.values() for file in some if file["filename"].endswith(".whl")]
        requires = requirements_in(index.metadata(wheels[-1])) if wheels and package in FRAMEWORKS else []
        status = "yanked" if all(file.get("yanked") for file in files) else "current"
        return [min(file["upload-time"] for file in files)[:10], status, " ".join(pythons), *requires]

    found = final_releases(index.files(package))
    rows = in_parallel(row, found.values(), 4)
    return {str(version): facts for version, facts in zip(found, rows, strict=True) if facts}


def main() -> None:
    index = Index()
    # NumPy is the first to have wheels for a new Python.
    wheels = [file["filename"] for file in index.files("numpy") if file["filename"].endswith(".whl")]
    tags = {tag.interpreter for name in wheels for tag in parse_wheel_filename(name)[3]}
    minors = range(OLDEST_PYTHON, 1 + max(int(tag[3:]) for tag in tags if tag.startswith("cp3")))
    blocks = []
    for package in (*FRAMEWORKS, *COMPANIONS):
        lines = [f'  "{key}": {json.dumps(row)}' for key, row in rows_of(index, package, minors).items()]
        blocks.append(f' "{package}": {{\n' + ",\n".join(lines) + "\n }")
        print(f"{package}: {len(lines)} releases")
    head = f'{{"schema": 1, "columns": {json.dumps(COLUMNS)}, "packages": {{\n'
    write_text(DATA, head + ",\n".join(blocks) + "\n}}\n")


if __name__ == "__main__":
    try:
        main()
    except (MatrixError, requests.RequestException) as error:
        sys.exit(f"error: {error}\nCheck the network, and that the index serves the JSON form of its API.")
