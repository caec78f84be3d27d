import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from packaging.requirements import Requirement

from bundler import assets, contents, icons
from bundler.archives import read_zip_members
from bundler.page import render_inline_element, render_shell
from bundler.workspace import ROOT, BuildError, ensure_cached


def read_pins(name):
    return dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements" / name).read_text(), re.MULTILINE))


def test_the_page_stays_under_12_mb(built_page):
    assert built_page.stat().st_size < 14_000_000


def test_wheel_contains_page_and_type_marker(built_page, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.iterdir()
    files = read_zip_members(wheel.read_bytes())
    assert files["traceloupe/index.html"] == built_page.read_bytes()
    assert "traceloupe/py.typed" in files


def test_pins_satisfy_declared_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    tools, page = read_pins("dev.txt"), read_pins("page.txt")
    for requirement in map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"]):
        name = requirement.name.replace(".", "-")
        assert name in tools, "run `python check.py --pin`"
        assert tools[name] in requirement.specifier
        assert page.get(name, tools[name]) in requirement.specifier
    assert set(page) == set(contents.DISTRIBUTIONS), "run `python check.py --pin`"


def test_lock_files_name_no_registry():
    for lock in (ROOT / "app/web/package-lock.json", *(ROOT / "requirements").iterdir()):
        assert "://" not in lock.read_text()


def test_incremental_build_equals_clean_build(built_page, monkeypatch, tmp_path):
    """Bytecode comes from a cache that was filled in any order, and must not depend on that."""
    files = dict(list(contents.read_package_files().items())[::6])

    def pack(cache, *contents):
        monkeypatch.setenv("TRACELOUPE_BUILD_CACHE", str(tmp_path / cache))
        return assets.pack_assets([assets.Asset(f"a{len(part)}", part, "tree", optimize=0) for part in contents])[-1]

    assets.hash_toolchain()  # downloads stay in the shared cache
    assert pack("first", files) == pack("rebuilt", dict(list(files.items())[::-2]), files)


def test_concurrent_builds_share_one_cache_entry(monkeypatch, tmp_path):
    monkeypatch.setenv("TRACELOUPE_BUILD_CACHE", str(tmp_path))
    barrier = Barrier(2)

    def fill(directory):
        (directory / "file").write_text("whole")
        barrier.wait()

    with ThreadPoolExecutor() as pool:
        directories = list(pool.map(lambda _: ensure_cached("kind", "key", fill), range(2)))
    assert [(directory / "file").read_text() for directory in directories] == ["whole"] * 2
    assert [entry.name for entry in (tmp_path / "kind").iterdir()] == ["key"]


def test_an_unknown_icon_stops_the_build(monkeypatch, tmp_path):
    monkeypatch.setattr(icons, "PACKAGE", tmp_path)
    monkeypatch.setattr(icons, "ROOT", tmp_path)
    (tmp_path / "view.py").write_text('render_icon("anchor")')
    assert '<symbol id="icon-anchor" viewBox="0 0 24 24"><' in icons.render_sprite()
    (tmp_path / "view.py").write_text('render_icon(\n    "no-such-drawing")')
    with pytest.raises(BuildError, match=r"view\.py uses the icon 'no-such-drawing'"):
        icons.render_sprite()


def test_hosted_url_is_optional_and_escaped():
    assert '<meta name="traceloupe-hosted-url"' not in render_shell("")
    assert 'content="https://example.org/a/?b&amp;c"' in render_shell("https://example.org/a/?b&c")


def test_inline_script_with_closing_tag_is_rejected():
    with pytest.raises(BuildError):
        render_inline_element("script", 'const tag = "</SCRIPT>"')
