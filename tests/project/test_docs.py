"""The manual's code runs, its links lead somewhere, and its reference is up to date."""

import re
import runpy

import pytest

from tests.project.programs import CHECKOUT, run_python

FOLDERS = [".", "benchmarks", "docs", "examples", "visualize"]
PAGES = sorted(page for folder in FOLDERS for page in (CHECKOUT / folder).glob("*.md"))
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(CHECKOUT).as_posix()


def program_of(page):
    """The page's Python blocks, each on the lines where it stands, so that errors point there."""
    text = page.read_text(encoding="utf-8")
    program = ""
    for block in PYTHON_BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
    return program


@pytest.mark.parametrize("page", [page for page in PAGES if program_of(page)], ids=name_of)
def test_the_python_blocks_run(page, tmp_path):
    script = tmp_path / f"{page.stem}_md.py"
    script.write_text(program_of(page), encoding="utf-8")
    run_python(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_up_to_date():
    pytest.importorskip("matplotlib")
    pytest.importorskip("sklearn")
    reference = runpy.run_path(str(CHECKOUT / "scripts" / "make_api_docs.py"))["reference"]
    is_current = (CHECKOUT / "docs" / "api.md").read_text(encoding="utf-8") == reference()
    assert is_current, "Run `python scripts/make_api_docs.py`."
