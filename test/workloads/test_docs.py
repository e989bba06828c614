"""The docs' links lead somewhere, and the source files that they name exist."""

import re
import subprocess
from pathlib import Path

import pytest

from dev.paths import ROOT

FILES = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
PAGES = [name for name in FILES if name.endswith(".md")]
SOURCE_PATH = r"(?<![\w/.-])(?:compiler|dialects|docs|runtime|samples|test|tools)/[\w/.-]*\w"
SOURCE_NAME = r"`([\w/-]+\.(?:cpp|fbs|h|hpp|py|td))`"


def read_prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def list_anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    page = ROOT / name

    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in list_anchors(target))

    links = re.findall(r"\]\(([^)\s]+)\)", read_prose(page))
    assert [link for link in links if "://" not in link and not resolves(link)] == []


@pytest.mark.parametrize("name", PAGES)
def test_source_files_exist(name):
    text = (ROOT / name).read_text()
    missing = [path for path in re.findall(SOURCE_PATH, text) if not (ROOT / path).exists()]
    for ending in re.findall(SOURCE_NAME, text):
        if not any(Path(file).match(ending) for file in FILES):
            missing.append(ending)
    assert missing == []
