"""`--no-skips` fails a run in which a test was skipped for want of something installable."""

import os
import re

import pytest

# The tests' tensors are small, and threads that spin for each other crawl on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Files that are kept beside the clone, non-commercial code, and a part of Python's own build.
_NOT_INSTALLABLE = re.compile(r"footage|\.\./shared/|COTRACKER_CODE|with Tk")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    wanted = [report for report in skipped if not _NOT_INSTALLABLE.search(str(report.longrepr))]
    if wanted and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
