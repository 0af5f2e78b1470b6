"""The examples and the manual stay true."""

import inspect
import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from tsbaseline import Project
from tsbaseline.cli.commands import app
from tsbaseline.config.loading import load_settings, settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.ingest import ingest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = get_command(app).commands


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("file", sorted((ROOT / "config").glob("*.toml")), ids=lambda file: file.name)
def test_every_example_passes_check(file):
    with Project(load_settings(file, {"TSBASELINE_STORE__URL": "duckdb:///:memory:"})) as project:
        assert project.check().problems == []


def test_the_starters_commented_baselines_load():
    uncommented = re.sub(r"(?m)^# (?=\[|\w+ = )", "", text_of("config/starter.toml"))
    assert list(settings_from(tomllib.loads(uncommented)).baselines) == ["revenue", "traffic"]


@pytest.mark.parametrize("page", [page for page in PAGES if "```toml" in text_of(page)], ids=lambda page: page.name)
def test_every_toml_block_loads(page):
    for block in re.findall(r"```toml\n(.*?)```", text_of(page), re.DOTALL):
        # That page also shows an analysis's keys without their heading.
        heading = "[analyses.example]\n" if page.name == "analyses.md" and not block.startswith("[") else ""
        assert settings_from(tomllib.loads(heading + block), file=page).model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)[)#]", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(name):
    manual = text_of("docs/commands.md")
    options = [option for parameter in COMMANDS[name].params for option in parameter.opts if option.startswith("--")]
    verbs = [f".{name}("] if hasattr(Project, name) else []
    assert [word for word in (f"tsbaseline {name}", *verbs, *options) if word not in manual] == []


def test_every_top_level_key_is_documented():
    manual = text_of("docs/configuration.md")
    assert [key for key in Settings.model_fields if not re.search(rf"`\[?{key}\b", manual)] == []


def test_the_command_line_offers_every_option_of_ingest():
    offered = {parameter.name for parameter in COMMANDS["ingest"].params}
    taken = {name for name, each in inspect.signature(ingest).parameters.items() if each.kind is each.KEYWORD_ONLY}
    assert taken - offered == {"progress", "runs_loader"}
