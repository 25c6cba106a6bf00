"""Adds pages to the manual: those at the repository's root, and the API reference."""

import re
from pathlib import Path

import reference
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
ROOT_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "LICENSE": "LICENSE"}


def on_config(config):
    """Lists the pages of the API reference in the navigation, before its last section."""
    pages = [f"api/{page.file}.md" for page in reference.PAGES]
    config.nav.insert(-1, {"Python API": pages})


def on_files(files, config):
    """Makes the added pages."""
    for name, target in ROOT_PAGES.items():
        text = re.sub(r'(\]\(|src=")docs/', r"\1", (ROOT / name).read_text("utf-8"))
        files.append(File.generated(config, target, content=text))
    for page in reference.PAGES:
        text = reference.markdown(page)
        files.append(File.generated(config, f"api/{page.file}.md", content=text))
    return files


def on_page_markdown(markdown, **_):
    """Redirects links to the root's pages, so that they work in a checkout and in the manual."""
    for name, target in ROOT_PAGES.items():
        markdown = markdown.replace(f"](../{name}", f"]({target}")
    return markdown
