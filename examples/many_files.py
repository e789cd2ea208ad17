"""Maps a preset over a folder on a Dask cluster: many_files.py PRESET FOLDER OUTPUT_FOLDER"""

import sys
from pathlib import Path

from distributed import Client, as_completed

import culens


def finish(source: Path, folder: Path, steps: tuple[culens.Step, ...]) -> str:
    try:
        culens.write(folder / source.name, culens.apply(source, *steps))
    except culens.CulensError as error:
        return str(error)
    return f"wrote {source.name}"


if __name__ == "__main__":
    preset, sources, folder = map(Path, sys.argv[1:])
    folder.mkdir(exist_ok=True)
    due = [path for path in sources.glob("*.*") if not (folder / path.name).exists()]
    # Give Client a scheduler's address to spread the files over machines that share the folders.
    with Client(dashboard_address=None) as client:
        futures = client.map(finish, due, folder=folder, steps=culens.read_preset(preset))
        for future in as_completed(futures):
            print(future.result())
