"""MkDocs hooks: the pages that come from the code or from the top of the repository, tables and equations.

The pages are written so that they also read well as plain files. A table of the evaluation is a link there,
and is shown in place on the site. Equations become MathML, so the site loads no script to draw them.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

import typer.main
from latex2mathml.converter import convert
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

import gcl_sampler
from gcl_sampler.cli.app import build_app

ROOT = Path(__file__).parents[1]
TABLES = ROOT / "docs/evaluation/tables"
TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}

_LINK = re.compile(r"(?P<text>\[[^\]]*\])\((?!https?:|#)(?P<target>[^)]+)\)")
_TABLE_LINK = re.compile(r"^\[[^\]]*\]\(tables/([\w-]+\.md)\)$", re.MULTILINE)
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files, config):
    for name, page in TOP_PAGES.items():
        files.append(File.generated(config, page, content=_top_page(ROOT / name)))
    return files


def on_page_markdown(markdown, page, **_):
    match page.file.src_uri:
        case "reference/commands.md":
            return "\n\n".join([markdown, *_command_sections(typer.main.get_command(build_app()))])
        case "reference/python.md":
            names = [name for name in dir(gcl_sampler) if not name.startswith("_")]
            return "\n\n".join([markdown, *(f"::: gcl_sampler.{name}" for name in names)])
        case "evaluation/index.md":
            return _with_tables(markdown)
    return markdown


def on_page_content(content, **_):
    def mathml(equation: re.Match[str]) -> str:
        return convert(html.unescape(equation[2]), display="block" if equation[1] == "div" else "inline")

    return _EQUATION.sub(mathml, content)


def _top_page(path: Path) -> str:
    """The file with its links as seen from docs/. A link to a file that is not on the site becomes text."""

    def relink(link: re.Match[str]) -> str:
        target = link["target"]
        if target.startswith("docs/") or target in TOP_PAGES:
            return f"{link['text']}({TOP_PAGES.get(target, target.removeprefix('docs/'))})"
        if not (ROOT / target).exists():
            raise PluginError(f"{path.name} links to {target}, which does not exist.")
        return link["text"][1:-1]

    return _LINK.sub(relink, path.read_text())


def _with_tables(markdown: str) -> str:
    linked, written = sorted(_TABLE_LINK.findall(markdown)), sorted(path.name for path in TABLES.iterdir())
    if linked != written:
        differing = ", ".join(sorted(set(linked) ^ set(written))) or "one is there twice"
        raise PluginError(f"The evaluation page must link each of {TABLES} once: {differing}.")
    return _TABLE_LINK.sub(lambda link: (TABLES / link[1]).read_text(), markdown)


def _command_sections(group, name: str = "gcl-sampler") -> Iterator[str]:
    """What `--help` prints for each command of the group, with its options as a table."""
    for word, command in group.commands.items():
        title = f"{name} {word}"
        context = command.context_class(command, info_name=title)
        yield f"## {title.removeprefix('gcl-sampler ')}"
        yield html.escape((command.help or "").replace("\b", ""), quote=False)
        if hasattr(command, "commands"):
            yield from _command_sections(command, title)
            continue
        yield f"```text\n{' '.join([title, *command.collect_usage_pieces(context)])}\n```"
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        rows = [f"| <code>{_cell(usage)}</code> | {_cell(meaning)} |" for usage, meaning in records]
        if rows:
            yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])


def _cell(text: str) -> str:
    return html.escape(" ".join(text.split()), quote=False).replace("|", "&#124;").replace("[", "&#91;")
