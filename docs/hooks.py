"""Brings the pages at the repository's root into the manual, so that links work in both places."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "LICENSE": "LICENSE"}


def on_files(files, config):
    for name, place in PAGES.items():
        text = re.sub(r'(\]\(|src=")docs/', r"\1", (ROOT / name).read_text("utf-8"))
        files.append(File.generated(config, place, content=text))
    return files


def on_page_markdown(markdown, **_):
    for name, place in PAGES.items():
        markdown = markdown.replace(f"](../{name}", f"]({place}")
    return markdown
