"""Each page's examples, run in order in an empty folder, and its links."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def script_of(page):
    """One Python program that saves the page's files, and runs its code and its commands."""
    lines = ["import pathlib, subprocess"]
    for language, name, text in blocks(page):
        assert language in ("python", "sh", "toml", "csv", "text", "yaml"), language
        if language == "toml":
            tomllib.loads(text)
        if name := name or "".join(re.findall(r"\A# ([\w-]+\.\w+)\n", text)):
            lines.append(f"pathlib.Path({name!r}).write_text({text!r}, encoding='utf-8')")
        elif language == "python":
            lines.append(text)
        elif language == "sh":
            # The Makefile's targets install and test everything, this included. `make wheel-check` tries pip's lines.
            commands = re.sub(r"(?m)^make ", f"make --dry-run -C {shlex.quote(str(ROOT))} ", text)
            lines.append(f"subprocess.run(['sh', '-ec', {re.sub(r'(?m)^pip .*', '', commands)!r}], check=True)")
    return "\n".join(lines)


def run(script, folder):
    (folder / "page.py").write_text(script, encoding="utf-8")
    finished = subprocess.run([sys.executable, "page.py"], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-3000:]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    run(script_of(page), tmp_path)


ON_EACH_BACKEND = """
results = [experiment.run(steps=2000, trials=32, backend=name, workers=2) for name in ("threads", "processes", "ray")]
assert results[0].case("avoid-hubs").slow.estimate > 0
assert all(result.summary().equals(results[0].summary()) for result in results)
"""


def test_the_guides_sampler_runs_on_every_backend(tmp_path):
    example = next(text for language, _, text in blocks(ROOT / "docs" / "samplers.md") if language == "python")
    run(example + ON_EACH_BACKEND, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
