"""The docs' examples work, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isaac_tune
from isaac_tune import Sweep, load_sweep
from isaac_tune.cli.main import build_parser, parse
from isaac_tune.trainers.arguments import ArgumentStyle
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import built_in_names
from tests.support.helpers import ROOT, SUPPORT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "text",
    [text for page in PAGES for text in blocks(page, "yaml") if re.search("^command:", text, re.M)],
    ids=lambda text: text[:30],
)
def test_sweep_loads(project, text):
    (project / "sweep.yaml").write_text(text)
    assert load_sweep("sweep.yaml").command


@pytest.mark.parametrize(
    "line",
    [line for page in PAGES for text in blocks(page, "sh") for line in re.findall("^isaac-tune (.*)", text, re.M)],
)
def test_command_parses(line):
    command, *words = shlex.split(re.split(r" [>|] ", line)[0], comments=True)
    assert parse(command, words)


@each_page
def test_links_lead_to_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_key_of_a_sweep_is_documented():
    reference = (ROOT / "docs/reference/sweep-file.md").read_text()
    assert [key for key in Sweep.model_fields if f"`{key}`" not in reference] == []


def test_every_key_of_a_profile_and_every_built_in_one_is_documented():
    reference = (ROOT / "docs/reference/profiles.md").read_text() + (ROOT / "docs/trainers.md").read_text()
    names = [*Profile.model_fields, *ArgumentStyle.model_fields, *built_in_names()]
    assert [name for name in names if f"`{name}`" not in reference] == []


def test_every_symptom_that_is_quoted_is_one_that_the_code_prints():
    source = re.sub(
        r'"\s+f?"', "", "".join(path.read_text() for path in Path(isaac_tune.__file__).parent.rglob("*.py"))
    )
    symptoms = re.findall(r"^- (.*?): [a-z`]", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    quoted = [text for symptom in symptoms for text in re.findall(r"`([a-zA-Z][^`]* [^`]*)`", symptom)]
    assert len(quoted) > 10
    assert [text for text in quoted if text not in source] == []


def test_workflow_runs_the_readmes_test_command():
    (command,) = [text.strip() for text in blocks(ROOT / "README.md", "sh") if "pytest" in text]
    assert f"run: {command}\n" in (ROOT / ".github/workflows/tests.yml").read_text()


@pytest.mark.slow
def test_python_examples_run(project, monkeypatch):
    shutil.copy(SUPPORT / "fake_trainer.py", project / "train.py")
    shutil.copy(SUPPORT / "trainer_kit.py", project)
    monkeypatch.setenv("PATH", sys.executable.rpartition("/")[0], prepend=":")
    source = "\n".join(blocks(ROOT / "docs/reference/python.md", "python"))
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0004 completed" in done.stdout
    assert "'hydra_args': {'x': 0." in done.stdout


def test_every_key_has_a_description_and_its_flag_shows_it_with_the_real_default():
    assert [key for key, field in Sweep.model_fields.items() if not field.description] == []
    shown = " ".join(build_parser("run").format_help().split())
    assert f"{Sweep.model_fields['max_log_extraction_errors'].description} Default: 10." in shown


def test_readmes_study_is_what_its_journal_holds():
    terms = {term.name: term for term in isaac_tune.read_result(ROOT / "docs/study/auto").terms}
    claim = f"{-terms['energy'].change:.0%} less energy and kept {1 + terms['progress'].change:.0%} of the progress"
    assert claim in " ".join((ROOT / "README.md").read_text().split())
