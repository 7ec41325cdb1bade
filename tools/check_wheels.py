# /// script
# requires-python = ">=3.11"
# dependencies = ["packaging>=24"]
# ///
"""Build every package, install it outside the checkout, and have it do its main job.

Each is installed from its wheel and then from a local git URL. effect-spec also runs its tests on
the oldest and the newest Python, and pewam-control runs on the newest mujoco.
"""

import argparse
import json
import os
import shutil
import sys
import time
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from environments import Environment, jobs_of
from packaging.version import Version
from workspace import ROOT, CheckError, Package, call, find_packages

_OLDEST_PYTHON = "3.9"


def _snapshot(copy: Path) -> Path:
    """The working tree as a repository of its own, so that uncommitted changes are checked."""
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, names.split("\0")):
        if os.path.lexists(ROOT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    call("git", "init", cwd=copy)
    call("git", "add", "--all", cwd=copy)
    who = ("-c", "user.name=check", "-c", "user.email=", "-c", "commit.gpgsign=false")
    call("git", *who, "commit", "--message", "Snapshot", cwd=copy)
    return copy


def _pythons(scratch: Path) -> list[str]:
    """The oldest that effect-spec supports, which uv fetches if need be, and the newest here."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = {
        Version(path.parents[1].name): str(path)
        for path in pyenv.glob("versions/3.*/bin/python")
        if path.parents[1].name.replace(".", "").isdecimal()
    }
    listed = call("uv", "python", "list", "--only-installed", "--output-format=json", cwd=scratch)
    for python in json.loads(listed):
        if python["implementation"] == "cpython":
            found[Version(python["version"])] = str(scratch / python["path"])
    oldest = [path for version, path in found.items() if f"3.{version.minor}" == _OLDEST_PYTHON]
    return [oldest[0] if oldest else _OLDEST_PYTHON, found[max(found)]]


def _test_spec(wheel: Path, sdist: Path, scratch: Path) -> Iterator[str]:
    call("tar", "-xf", sdist, cwd=scratch)
    tests = scratch / sdist.name.removesuffix(".tar.gz") / "tests"
    for index, python in enumerate(_pythons(scratch)):
        place = Environment(scratch / f"spec-tests-{index}", python)
        place.pip("install", wheel)
        if list(place.versions()) != ["effect-spec"]:
            raise CheckError(f"effect-spec must install alone, but gave {place.versions()}")
        place.pip("install", "pytest", "hypothesis", "jsonschema")
        result = call(place.python, "-m", "pytest", "-q", tests, cwd=place.folder).splitlines()[-1]
        yield f"effect-spec on {call(place.python, '-V', cwd=scratch).strip()}: {result}"


def _needs_torch(name: str, packages: Mapping[str, Package]) -> bool:
    base = packages[name].base
    return "torch" in base or any(_needs_torch(other, packages) for other in base & {*packages})


def _try_installs(
    chosen: list[str], repository: Path, wheels: Mapping[str, Path], scratch: Path
) -> Iterator[str]:
    packages = find_packages(repository)
    # Those that need torch share it, at the workspace's version, which uv has in its cache.
    settings = tomllib.loads((repository / "pyproject.toml").read_text(encoding="utf-8"))
    cached = f"--exclude-newer={settings['tool']['uv']['exclude-newer']}"
    shared = Environment(scratch / "with-torch")
    # Fewest siblings first, so that none is helped by what another has installed.
    for name in sorted(chosen, key=lambda name: len(packages[name].base & {*packages})):
        heavy, jobs = _needs_torch(name, packages), jobs_of(name)
        place = shared if heavy else Environment(scratch / name)
        for job in jobs:
            place.install(job, wheels, *[cached] * heavy)
            place.smoke(job)
            yield f"{job} from its wheel"
        installed = place.versions()
        if not heavy and "torch" in installed:
            raise CheckError(f"{jobs[-1]} installs torch")
        if name == "pewam-control":
            yield _check_mujoco(place, installed["mujoco"])
        place.pip("uninstall", *packages)
        folder = packages[name].folder.relative_to(repository).as_posix()
        url = f"git+{repository.as_uri()}#subdirectory={folder}"
        # Offline, uv must find the siblings in that commit: an index cannot stand in for them.
        place.pip("install", "--offline", f"{jobs[0]} @ {url}", *[cached] * heavy)
        place.check_sources(packages, "vcs_info")
        place.smoke(jobs[0])
        yield f"{jobs[0]} from a git URL"
        place.pip("uninstall", *packages)


def _check_mujoco(place: Environment, version: str) -> str:
    (place.folder / "mujoco.in").write_text("mujoco")
    newest = place.pip("compile", "mujoco.in", "--no-deps", "--no-header", "--no-annotate").strip()
    if newest != f"mujoco=={version}":
        raise CheckError(f"pewam-control installs mujoco {version}, but the newest is {newest}")
    return f"pewam-control ran on the newest mujoco, {version}"


def _checks(chosen: list[str], scratch: Path) -> Iterator[str]:
    repository = _snapshot(scratch / "repository")
    built = {name: p.build(scratch / "dist") for name, p in find_packages(repository).items()}
    yield f"built a wheel and an sdist of {', '.join(built)}"
    wheels = {name: pair[0] for name, pair in built.items()}
    yield from _try_installs(chosen, repository, wheels, scratch)
    if "effect-spec" in chosen:
        yield from _test_spec(*built["effect-spec"], scratch)


def main() -> int:
    parser, known = argparse.ArgumentParser(description=__doc__), list(find_packages(ROOT))
    parser.add_argument("--only", nargs="+", choices=known, default=known, metavar="PACKAGE")
    chosen = parser.parse_args().only
    started = time.monotonic()
    with TemporaryDirectory() as scratch:
        try:
            for passed in _checks(chosen, Path(scratch)):
                print(f"{time.monotonic() - started:4.0f} s  ok  {passed}", flush=True)
        except CheckError as error:
            print(f"check_wheels: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
