"""The work behind `init`."""

import shutil
from pathlib import Path

from quiesce.api.choosing import catalog_of
from quiesce.checker.errors import QuiesceError

STARTER = Path(__file__).parent / "starter"


def start_extension(folder: Path, model: Path | None) -> list[str]:
    """Writes a new extension, or a copy of `model`, and gives the names of its files."""
    source = STARTER if model is None else catalog_of(model).folder
    names = [path.relative_to(source) for path in sorted(source.rglob("*")) if path.is_file()]
    names = [name for name in names if "__pycache__" not in name.parts]
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise QuiesceError(f"{folder}: it is there already, and is not an empty folder; nothing was written")
        if any(folder.resolve().is_relative_to(each.resolve()) for each in (source, *catalog_of(None).folders)):
            raise QuiesceError(f"{folder}: it is inside a model; choose a folder of its own")
        for name in names:
            # Not copytree, which would keep a read-only installation's permissions.
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, folder / name)
    except OSError as error:
        raise QuiesceError(f"{folder}: cannot write: {error.strerror}") from error
    return [name.as_posix() for name in names]
