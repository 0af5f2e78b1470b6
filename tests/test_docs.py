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
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAM = get_command(app)
COMMANDS = PROGRAM.commands
FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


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


def prose_of(page):
    return re.sub(FENCED, "", text_of(page))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """Each link within the repository, as its file and its anchor."""
    links = re.findall(r"\]\(([\w./-]*)#?([^)#:\s]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = links_of(page)
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links if anchor and anchor not in anchors_of(file)] == []


def test_the_contents_name_every_page():
    contents = ROOT / "docs" / "README.md"
    assert set((ROOT / "docs").rglob("*.md")) - {contents} - {file for file, _ in links_of(contents)} == set()


def calls_in(text):
    """The words after each `tsbaseline` that is run in a shell block, or that begins a piece of inline code."""
    blocks = [body for language, body in re.findall(FENCED, text) if language in ("sh", "")]
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    lines += re.findall(r"`(tsbaseline [^`]*)`", re.sub(FENCED, "", text))
    for line in lines:
        bare = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", line).partition(" #")[0]
        for call in re.findall(r"(?:^\s*|[;&|*] +|/bin/)tsbaseline ([^;&|>]*)", bare):
            yield re.findall(r"[\w./=-]+", call.partition(" -- ")[0])


def unknown_words(words):
    command, unknown = PROGRAM, []
    for before, word in zip(["", *words], words, strict=False):
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
        if re.match(r"--?[a-z]", word):
            unknown += [] if word.partition("=")[0] in options else [word]
        elif hasattr(command, "commands") and word.islower() and before not in ("-c", "--config"):
            unknown += [] if word in command.commands else [word]
            command = command.commands.get(word, command)
    return unknown


def test_a_wrong_command_or_option_would_be_noticed():
    text = "`tsbaseline events forget`\n```sh\ndbt build; tsbaseline import dbt target \\\n  --when x  # --y\n```\n"
    assert [unknown_words(words) for words in calls_in(text)] == [["--when"], ["forget"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_shell_commands_and_their_options_exist(page):
    assert [(words, unknown) for words in calls_in(text_of(page)) if (unknown := unknown_words(words))] == []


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
