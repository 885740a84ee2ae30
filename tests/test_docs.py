"""The tutorial runs as written, the library's page is complete, and links lead somewhere."""

import re
import shlex

import pytest
from harness import ROOT, SPECS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
TUTORIAL_SPECS = dict(re.findall(r"^```stencil\n# (\S+)\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("name", TUTORIAL_SPECS)
def test_tutorial(box, name):
    box.write(name, TUTORIAL_SPECS[name])
    commands = re.findall(rf"^stencilc (\w+ {name}.*)", TUTORIAL, re.MULTILINE)
    assert commands
    for command in commands:
        box.stencilc(*shlex.split(command))
    for written in re.findall(r'(?:write|record) "(.*?)"', TUTORIAL_SPECS[name]):
        assert list(box.path.rglob(written))


def test_the_library_page_names_everything():
    page = "".join(
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("library.md", "lattices.md")
    )
    library = "".join(path.read_text(encoding="utf-8") for path in (SPECS / "lib").glob("*.stencil"))
    names = re.findall(r"^(?:fn|proc|collision|const|param) (\w+)", library, re.MULTILINE)
    assert names
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [str(link) for link in links if not link.exists()] == []
