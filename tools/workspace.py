"""The repository's packages, as their own pyproject.toml files describe them."""

import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

__all__ = ["ROOT", "CheckError", "Package", "call", "find_packages"]

ROOT = Path(__file__).resolve().parents[1]


class CheckError(Exception):
    """A check did not pass. The message says which, and why."""


@dataclass(frozen=True)
class Package:
    name: str
    version: Version
    folder: Path
    base: frozenset[str]
    """The names that it requires with no extra."""
    requirements: tuple[Requirement, ...]
    """Those of the base package and of every extra, less those on the package itself."""

    def build(self, out: Path) -> tuple[Path, Path]:
        """The wheel and the sdist. The wheel is built from the sdist, which so is tested too."""
        call("uv", "build", "--no-sources", "--out-dir", out, self.folder, cwd=self.folder)
        stem = f"{self.name.replace('-', '_')}-{self.version}"
        return out / f"{stem}-py3-none-any.whl", out / f"{stem}.tar.gz"


def find_packages(root: Path) -> dict[str, Package]:
    packages = {}
    for file in sorted(root.glob("packages/*/pyproject.toml")):
        project = tomllib.loads(file.read_text(encoding="utf-8"))["project"]
        lists = [
            project.get("dependencies", []),
            *project.get("optional-dependencies", {}).values(),
        ]
        requirements = [Requirement(line) for lines in lists for line in lines]
        for requirement in requirements:
            requirement.name = canonicalize_name(requirement.name)
        name = project["name"]
        others = tuple(requirement for requirement in requirements if requirement.name != name)
        base = frozenset(requirement.name for requirement in requirements[: len(lists[0])])
        packages[name] = Package(name, Version(project["version"]), file.parent, base, others)
    return packages


def call(*command: str | Path, cwd: Path) -> str:
    """A command's output. Raises `CheckError` with the end of it if the command fails."""
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        output = (done.stdout + done.stderr)[-4000:]
        raise CheckError(f"`{' '.join(words)}` exited {done.returncode}:\n{output}")
    return done.stdout
