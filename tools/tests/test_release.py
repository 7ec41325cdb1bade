import shutil

import pytest
import release
import smoke
from environments import Environment, jobs_of
from workspace import ROOT, CheckError, call, find_packages


def write(root, name, version, *requirements, extra=(), changelog=None):
    folder = root / "packages" / name
    folder.mkdir(parents=True, exist_ok=True)
    lines = [f'name = "{name}"', f'version = "{version}"', f"dependencies = {list(requirements)}"]
    lines.append(f"optional-dependencies.more = {list(extra)}")
    (folder / "pyproject.toml").write_text("\n".join(["[project]", *lines]))
    notes = f"## {version}\n\n- A change.\n" if changelog is None else changelog
    (folder / "CHANGELOG.md").write_text(f"# Changelog\n\n{notes}")
    return find_packages(root)


def test_every_package_here_has_notes_sound_bounds_and_a_smoke_job():
    packages = find_packages(ROOT)
    assert [p for package in packages.values() for p in release.changelog_problems(package)] == []
    assert list(release.bound_problems(packages)) == []
    assert {job for name in packages for job in jobs_of(name)} == set(smoke.JOBS)


@pytest.mark.parametrize(
    ("tag", "cause"),
    [
        ("v0.2.0", "one of my-viewer"),
        ("my-viewer", "NAME-vVERSION"),
        ("my-viewer-v0.2", "says 0.2,"),
    ],
)
def test_a_tag_names_a_package_and_its_exact_version(tmp_path, tag, cause):
    packages = write(tmp_path, "my-viewer", "0.2.0")
    assert release.package_of("my-viewer-v0.2.0", packages).name == "my-viewer"
    with pytest.raises(CheckError, match=cause):
        release.package_of(tag, packages)


@pytest.mark.parametrize(
    "notes",
    [
        "",
        "## 0.1.0\n- Old.\n",
        "## 0.2.0\n\n## 0.1.0\n- Old.\n",
        "## Next\n- New.\n## 0.2.0\n- X.\n",
    ],
)
def test_the_changelog_must_open_with_this_version(tmp_path, notes):
    write(tmp_path, "core", "0.2.0", changelog=notes)
    with pytest.raises(CheckError, match="must start with notes under '## 0"):
        release.prepare(tmp_path, "core-v0.2.0", tmp_path / "dist")


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [("core>=0.1,<0.2", "shuts out"), ("Core>=0.3", "shuts out"), ("core", "no lower bound")],
)
def test_a_siblings_bound_must_admit_the_new_version(tmp_path, wanted, cause):
    write(tmp_path, "core", "0.2.0")
    write(tmp_path, "app", "1.0", extra=[wanted])
    with pytest.raises(CheckError, match=cause):
        release.prepare(tmp_path, "core-v0.2.0", tmp_path / "dist")


def test_siblings_are_taken_at_their_oldest_admitted_release(tmp_path):
    write(tmp_path, "core", "0.10.0")
    write(tmp_path, "middle", "1.0", "core>=0.2")
    packages = write(tmp_path, "app", "1.0", "core>=0.1", extra=["middle>=1"])
    tags = ["core-v0.1.0", "core-v0.10.0", "core-v0.2.0"]
    with pytest.raises(CheckError, match="needs middle>=1; release that first"):
        release.oldest_siblings(packages["app"], packages, tags)
    oldest = release.oldest_siblings(packages["app"], packages, [*tags, "middle-v1.0"])
    assert oldest == {"core": "core-v0.2.0", "middle": "middle-v1.0"}


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_a_release_yields_its_own_two_files_only_if_they_work(tmp_path):
    root, out = tmp_path / "repository", tmp_path / "dist"
    shutil.copytree(ROOT / "packages/effect-spec", folder := root / "packages/effect-spec")
    call("git", "init", cwd=root)
    version = find_packages(root)["effect-spec"].version
    tag = f"effect-spec-v{version}"
    release.prepare(root, tag, out)
    names = [f"effect_spec-{version}{end}" for end in ("-py3-none-any.whl", ".tar.gz")]
    assert sorted(file.name for file in out.iterdir()) == names
    with pytest.raises(CheckError, match="would be published"):
        release.prepare(root, tag, out)
    place = Environment(tmp_path / "by-name")
    place.pip("install", "--no-index", "--find-links", out, "effect-spec")
    with pytest.raises(CheckError, match="installed from an index"):
        place.check_sources(["effect-spec"], "archive_info")
    (folder / "src/effect_spec/schema.json").unlink()
    with pytest.raises(CheckError, match=r"schema\.json"):
        release.prepare(root, tag, tmp_path / "broken")
    assert not (tmp_path / "broken").exists()
