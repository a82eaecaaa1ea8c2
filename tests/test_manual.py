"""The manual's links lead somewhere, and its examples are ones that the product takes."""

import re
import textwrap

import click
import pytest

from tests.scratch import PROJECT
from the_loop import __version__, config
from the_loop.cli.main import cli

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted((PROJECT / "docs").glob("*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def examples(page, *kinds):
    return [textwrap.dedent(text) for _, kind, text in FENCED.findall(page.read_text()) if kind in kinds]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [(to.name, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {to for to, _ in links(PAGES[0])} == set()


def test_the_changelog_has_this_version():
    assert f"\n## {__version__}\n" in PAGES[1].read_text()


@each_page
def test_example_configs_load(page, tmp_path):
    for text in examples(page, "yaml"):
        if page.name != "reference.md" and not text.startswith("name:"):  # Every key at once; a graph or a workflow.
            (tmp_path / "config.yaml").write_text(text)
            config.load(tmp_path / "config.yaml", {"HOME": str(tmp_path)})


@each_page
def test_example_commands_and_their_options_exist(page):
    for line in re.findall(r"^(?:\$ |\w+=\S+ )?the-loop ([^#\n]*)", "".join(examples(page, "sh", "console")), re.M):
        command, words = cli, line.split()
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line
