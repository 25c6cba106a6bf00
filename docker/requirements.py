"""Lists what each image installs: python docker/requirements.py FOLDER EXTRAS

It writes full.txt and worker.txt beside the package's wheel in FOLDER. The wheel's metadata is the
one place that holds both pyproject.toml's dependencies and setup.py's extras.
"""

import re
import sys
from importlib.metadata import distributions
from pathlib import Path

# For learning, reports and export. Acting needs none of them.
HEAVY = re.compile(r"(tensorflow|keras|tensorboard|matplotlib|jinja2|onnx)\b", re.IGNORECASE)
# How the metadata ends a requirement that belongs to an extra.
EXTRA_MARKER = re.compile(r"""(;| and) extra == ["'](?P<name>.+)["']$""")


def write_lists(folder: Path, extras: set[str]) -> None:
    """Writes the requirements of the package with `extras`: all, and those that acting needs."""
    (package,) = distributions(path=[str(wheel) for wheel in folder.glob("*.whl")])
    known = package.metadata.get_all("Provides-Extra", [])
    unknown = sorted(extras.difference(known))
    if unknown:
        sys.exit(f"Unknown EXTRAS: {', '.join(unknown)}. Choose from: {', '.join(known)}.")

    full = []
    for requirement in package.requires or []:
        marker = EXTRA_MARKER.search(requirement)
        if marker is None:
            full.append(f"{requirement}\n")
        elif marker["name"] in extras:
            full.append(f"{requirement[: marker.start()]}\n")
    worker = [requirement for requirement in full if not HEAVY.match(requirement)]
    (folder / "full.txt").write_text("".join(full))
    (folder / "worker.txt").write_text("".join(worker))


if __name__ == "__main__":
    write_lists(Path(sys.argv[1]), extras=set(sys.argv[2].replace(",", " ").split()))
