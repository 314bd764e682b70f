"""Runs the code blocks of the manual and the README, and the example scripts."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [p for p in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] if BLOCK.search(p.read_text())]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    text = page.read_text()
    if earlier := re.search(r"<!-- continues (\S+) -->", text):
        text = page.with_name(earlier[1]).read_text() + text
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
            assert (
                not doctest.DocTestRunner(optionflags=flags).run(session, clear_globs=False).failed
            )
            names = session.globs


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_script(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "regret" in done.stdout
