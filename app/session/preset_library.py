"""The built-in presets and the user's own, and moving an edit between one and the document."""

from functools import partial
from pathlib import Path

from culens.assets import FOLDER
from culens.edit.edit import Edit
from culens.files.folders import natural_order
from culens.library.develop import development_of, look_for
from culens.library.presets import read_preset, save_preset
from culens.library.user_data import data_folder
from culens.session.document import Document


def user_folder() -> Path:
    return data_folder() / "presets"


def built_in_presets() -> dict[str, Path]:
    paths = _presets_in(FOLDER / "presets")
    return {path.stem.replace("_", " ").capitalize(): path for path in paths}


def user_presets() -> dict[str, Path]:
    return {path.stem: path for path in _presets_in(user_folder())}


def with_preset(own: Edit, preset: Edit, path: Path | None) -> Edit:
    """A preset replaces the edit, but for what a linear raw file needs to be a picture."""
    preset = look_for(path, preset, preset)
    return preset if preset.source else development_of(own) + preset


def apply_preset(document: Document, path: Path) -> None:
    def loaded(preset: Edit) -> None:
        document.settled.emit("preset")
        document.editor.end_drag()
        document.editor.set_edit(
            with_preset(document.editor.edit, preset, document.path), "Apply Preset"
        )
        document.editor.report_placeholders()

    failed = partial(document.complain, topic="preset")
    document.tasks.run("store", partial(read_preset, path), loaded, failed)


def save_as_preset(document: Document, path: Path) -> None:
    document.tasks.run(
        "store",
        partial(save_preset, path, document.editor.edit),
        lambda _: document.say(f"Saved the preset {path.stem}.", "preset"),
        partial(document.complain, topic="preset"),
    )


def _presets_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.[jJ][sS][oO][nN]"), key=lambda path: natural_order(path.name))
