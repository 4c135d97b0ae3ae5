"""MkDocs hooks: the pages that come from the code or from the top of the repository, tables and equations.

The pages also read well as plain files. A generated part is a link to its source there, on a line of its
own, and the site shows it in place. Equations become MathML, so the site loads no script to draw them.
"""

import html
import re
from pathlib import Path

import from_code
from latex2mathml.converter import convert
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
TABLES = ROOT / "docs/evaluation/tables"
TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}
GENERATED = {
    "the commands": from_code.commands,
    "the public names": from_code.python_names,
    "the stages": from_code.stages,
    "the modelled options": from_code.modelled_options,
    "the reasons": from_code.reasons,
}

_LINK = re.compile(r"(?P<text>\[[^\]]*\])\((?!https?:|#)(?P<target>[^)]+)\)")
_TABLE_LINK = re.compile(r"^\[[^\]]*\]\(tables/([\w-]+\.md)\)$", re.MULTILINE)
_GENERATED_LINK = re.compile(
    r"^\[From the code: (?:`(?P<record>\w+)`|(?P<title>[^\]]+))\]\((?:\.\./)+(?P<path>[^)]+)\)$", re.MULTILINE
)
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files, config):
    for name, page in TOP_PAGES.items():
        files.append(File.generated(config, page, content=_top_page(ROOT / name)))
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "evaluation/index.md":
        return _with_tables(markdown)
    shown: set[type] = set()

    def generated(link: re.Match[str]) -> str:
        if not (ROOT / link["path"]).is_file():
            raise PluginError(f"{page.file.src_uri} links to {link['path']}, which does not exist.")
        if link["record"]:
            module = link["path"].removeprefix("src/").removesuffix(".py").replace("/", ".")
            return from_code.fields(module, link["record"], shown)
        return GENERATED[link["title"]]()

    return _GENERATED_LINK.sub(generated, markdown)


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
