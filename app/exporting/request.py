"""From what `culens apply` or `culens.export` was asked for to a batch."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from culens.edit.edit import Edit
from culens.edit.step import Stack
from culens.engine.base import Engine
from culens.exporting import batch_plan
from culens.exporting.batch import ItemReport, run_batch
from culens.exporting.batch_plan import BatchItem, Sources, Tell, Template
from culens.exporting.versions import chosen_versions, version_items
from culens.files.options import ExportOptions
from culens.library.edits import load_edits, version_name


@dataclass(kw_only=True)
class Request:
    """The fields are the command's options. Call `plan`, and then `run`."""

    options: ExportOptions
    shared: Edit
    added: Stack
    started: float
    name: str | None = None
    rating: int | None = None
    edits: bool = False
    version: str | None = None
    all_versions: bool = False
    recursive: bool = False
    videos: bool = False

    def __post_init__(self) -> None:
        batch_plan.check_files(self.shared.steps + self.added)
        self._template = None if self.name is None else Template(self.name)
        self.found: Sources = []

    def plan(
        self,
        paths: list[Path],
        output: str,
        fail: Tell,
        skip: Tell,
        items_of: Callable[[Sources], list[BatchItem]] | None = None,
    ) -> list[BatchItem]:
        """`items_of` names the outputs where `output` is no path."""
        self.found = batch_plan.find_sources(
            paths, Path(output), fail, recursive=self.recursive, videos=self.videos
        )
        version = version_name(self.version)
        sources, wanted = chosen_versions(
            paths, self.found, self.rating, fail, skip, version, self.all_versions
        )
        self.edits = self.edits or bool(wanted)
        if items_of:
            items = items_of(sources)
        else:
            items = batch_plan.items_of(paths, sources, output, self.options, self._template)
        return version_items(items, wanted, is_one=not self.all_versions)

    def run(
        self, engine: Engine | Future[Engine], items: list[BatchItem], **listeners: Any
    ) -> list[ItemReport]:
        return run_batch(
            engine,
            items,
            load_edits if self.edits else None,
            self.options,
            shared=self.shared,
            added=self.added,
            inputs=[file for file, _ in self.found],
            started=self.started,
            **listeners,
        )
