"""MkDocs's hooks. They add the pages that are not in docs/, and keep the links that were written for the repository.

The site is docs/ with the README and the changelog at its top, and a listing of each other file that a page links to.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from operator_table import families

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
OUTSIDE = {"README.md": ROOT / "README.md", "CHANGELOG.md": ROOT / "CHANGELOG.md"}
LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    sources = [*OUTSIDE.values(), *DOCS.rglob("*.md")]
    linked = {
        (page.parent / link).resolve() for page in sources for link in LINK.findall(page.read_text(encoding="utf-8"))
    }
    for path in {*OUTSIDE.values(), *linked}:
        if path.is_file() and not path.is_relative_to(DOCS):
            files.append(File.generated(config, _name_in_site(path), content=_as_page(path)))
    files.append(File.generated(config, "api-operators.md", content="\n\n".join(_operators())))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri
    folder = OUTSIDE.get(name, DOCS / name).parent

    def in_site(link: re.Match[str]) -> str:
        path = (folder / link[0]).resolve()
        return Path(os.path.relpath(_name_in_site(path), Path(name).parent)).as_posix() if path.is_file() else link[0]

    return LINK.sub(in_site, markdown)


def on_page_content(html: str, **_: object) -> str:
    """GitHub needs a bar in a table's code to be escaped, and Python-Markdown would show the backslash."""
    return html.replace(r"\|", "|")


def _name_in_site(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return path.relative_to(ROOT).as_posix().removesuffix(".md") + ".md"


def _as_page(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    return f"# {path.relative_to(ROOT).as_posix()}\n\n````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}````\n"


def _operators() -> Iterator[str]:
    """`lanewise` gets their names at run time, so mkdocstrings is pointed at the `def` of each."""
    yield "# API: operators"
    yield "Each is `lw.<name>`. [Operators](operators.md) has their types and error bounds."
    for title, operators in families():
        yield f"## {title}"
        yield from (f"::: {operator.__module__}.{operator.name}" for operator in operators)
