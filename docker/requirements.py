"""requirements.py FOLDER EXTRAS: writes full.txt and worker.txt beside the wheel in FOLDER.

The wheel's metadata is the one place that holds both pyproject.toml's list and setup.py's extras.
"""

import re
import sys
from importlib.metadata import distributions
from pathlib import Path

# For learning, reports and export. Acting needs none of them.
HEAVY = re.compile(r"(tensorflow|keras|tensorboard|matplotlib|jinja2|onnx)\b", re.IGNORECASE)


def write(folder: Path, extras: set[str]) -> None:
    (package,) = distributions(path=[str(wheel) for wheel in folder.glob("*.whl")])
    known = package.metadata.get_all("Provides-Extra", [])
    if wrong := extras.difference(known):
        sys.exit(f"Unknown EXTRAS: {', '.join(sorted(wrong))}. Choose from: {', '.join(known)}.")
    needs = []
    for line in package.requires or []:
        extra = re.search(r"""(;| and) extra == ["'](.+)["']$""", line)
        if extra is None or extra[2] in extras:
            needs.append(f"{line[: extra.start()] if extra else line}\n")
    (folder / "full.txt").write_text("".join(needs))
    (folder / "worker.txt").write_text("".join(n for n in needs if not HEAVY.match(n)))


if __name__ == "__main__":
    write(Path(sys.argv[1]), set(sys.argv[2].replace(",", " ").split()))
