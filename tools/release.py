# /// script
# requires-python = ">=3.11"
# dependencies = ["packaging>=24"]
# ///
"""Check, build and smoke-test the one package that a release tag names. It publishes nothing."""

import argparse
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from environments import Environment, jobs_of
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from workspace import ROOT, CheckError, Package, call, find_packages

__all__ = ["bound_problems", "changelog_problems", "oldest_siblings", "package_of", "prepare"]


def package_of(tag: str, packages: Mapping[str, Package]) -> Package:
    name, _, version = tag.rpartition("-v")
    if name not in packages:
        raise CheckError(f"{tag!r} is not NAME-vVERSION with NAME one of {', '.join(packages)}")
    if version != str((package := packages[name]).version):
        raise CheckError(f"the tag says {version}, but {name}'s version is {package.version}")
    return package


def changelog_problems(package: Package) -> Iterator[str]:
    file = package.folder / "CHANGELOG.md"
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    newest = re.search(r"^## (\S*).*\n((?:(?!## ).*\n?)*)", text, re.MULTILINE)
    if not (newest and newest[1] == str(package.version) and newest[2].strip()):
        yield f"{package.name}'s CHANGELOG.md must start with notes under '## {package.version}'"


def bound_problems(packages: Mapping[str, Package]) -> Iterator[str]:
    """uv ignores the bounds between members of a workspace, so nothing else would see these."""
    for package in packages.values():
        for wanted in package.requirements:
            if wanted.name not in packages:
                continue
            version = packages[wanted.name].version
            if not any(bound.operator in (">=", "~=", "==") for bound in wanted.specifier):
                yield f"{package.name} requires {wanted} with no lower bound; add >={version}"
            elif not wanted.specifier.contains(version, prereleases=True):
                yield f"{package.name} requires {wanted}, which shuts out its version, {version}"


def oldest_siblings(
    package: Package, packages: Mapping[str, Package], tags: list[str]
) -> dict[str, str]:
    """The tag of the oldest release that the bounds admit, for each sibling that it can pull in.

    A sibling with no release is refused: its name on an index may be a stranger's.
    """
    bounds: dict[str, SpecifierSet] = {}
    waiting = [package]
    while waiting:
        for wanted in waiting.pop().requirements:
            if wanted.name in packages and wanted.name != package.name:
                if wanted.name not in bounds:
                    waiting.append(packages[wanted.name])
                bounds[wanted.name] = bounds.get(wanted.name, SpecifierSet()) & wanted.specifier
    oldest = {}
    for name, bound in bounds.items():
        released = [tag.removeprefix(f"{name}-v") for tag in tags if tag.startswith(f"{name}-v")]
        if not (admitted := list(bound.filter(released))):
            raise CheckError(f"{package.name} needs {name}{bound}; release that first")
        oldest[name] = f"{name}-v{min(admitted, key=Version)}"
    return oldest


def prepare(root: Path, tag: str, out: Path, *, siblings_from_tree: bool = False) -> list[Path]:
    """Put the package's wheel and sdist in `out`, once every check has passed."""
    packages = find_packages(root)
    package = package_of(tag, packages)
    if problems := [*changelog_problems(package), *bound_problems(packages)]:
        raise CheckError("\n".join(problems))
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise CheckError(f"all that is in {out} would be published; give --out a new folder")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        siblings = [other for other in packages.values() if other != package]
        if not siblings_from_tree:
            tags = oldest_siblings(package, packages, call("git", "tag", cwd=root).split())
            siblings = [_at_tag(root, name, tags[name], scratch) for name in tags]
        wheels = {other.name: other.build(scratch / "siblings")[0] for other in siblings}
        built = package.build(scratch / "dist")
        place = Environment(scratch / "smoke")
        for job in jobs_of(package.name):
            place.install(job, {**wheels, package.name: built[0]})
            place.smoke(job)
        out.mkdir(parents=True, exist_ok=True)
        return [Path(shutil.copy(file, out)) for file in built]


def _at_tag(root: Path, name: str, tag: str, scratch: Path) -> Package:
    call("git", "clone", "--branch", tag, root, tag, cwd=scratch)
    return find_packages(scratch / tag)[name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tag", help="such as effect-spec-v0.2.0; it need not exist yet")
    add("--out", type=Path, default=Path("dist"), help="a new or empty folder (default: dist)")
    rehearse = "rehearse with the checkout's siblings, in place of their oldest admitted releases"
    add("--siblings-from-tree", action="store_true", help=rehearse)
    args = parser.parse_args()
    try:
        files = prepare(ROOT, args.tag, args.out, siblings_from_tree=args.siblings_from_tree)
    except CheckError as error:
        print(f"release: {error}", file=sys.stderr)
        return 1
    print(*files, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
