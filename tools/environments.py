"""Fresh virtual environments outside the checkout, in which built packages are tried."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from smoke import JOBS
from workspace import CheckError, call

__all__ = ["Environment", "jobs_of"]


def jobs_of(name: str) -> list[str]:
    """The package with each set of extras for which smoke.py has a job."""
    if jobs := [job for job in JOBS if job.partition("[")[0] == name]:
        return jobs
    raise CheckError(f"{name} has no job in tools/smoke.py; add one")


class Environment:
    def __init__(self, folder: Path, python: str = sys.executable) -> None:
        folder.mkdir()
        self.folder = folder
        self.python = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
        call("uv", "venv", "--python", python, "venv", cwd=folder)

    def pip(self, verb: str, *words: str | Path) -> str:
        return call("uv", "pip", verb, "--python", self.python, *words, cwd=self.folder)

    def install(self, requirement: str, wheels: Mapping[str, Path], *options: str) -> None:
        """Each sibling that is needed comes from `wheels`, and so never from an index."""
        pins = self.folder / "constraints.txt"
        pins.write_text("".join(f"{name} @ {wheel.as_uri()}\n" for name, wheel in wheels.items()))
        own = wheels[requirement.partition("[")[0]].as_uri()
        self.pip("install", f"{requirement} @ {own}", "--constraints", pins, *options)
        self.check_sources(wheels, "archive_info")

    def versions(self) -> dict[str, str]:
        return {
            item["name"]: item["version"] for item in json.loads(self.pip("list", "--format=json"))
        }

    def check_sources(self, names: Iterable[str], kind: str) -> None:
        """Those that are installed came from a local file, or a local repository for `vcs_info`."""
        for name in names:
            for record in self.folder.glob(
                f"venv/**/site-packages/{name.replace('-', '_')}-*-info"
            ):
                file = record / "direct_url.json"
                source = json.loads(file.read_bytes()) if file.exists() else {}
                if kind not in source or not source["url"].startswith("file:"):
                    raise CheckError(f"{name} was installed from {source or 'an index'}")

    def smoke(self, job: str) -> None:
        call(self.python, "-I", Path(__file__).with_name("smoke.py"), job, cwd=self.folder)
