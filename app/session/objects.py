"""Keeps the results of `object` parts in the open picture's edit, as after pasting one."""

from dataclasses import replace

from culens.edit.masks import Mask, ObjectPart, Part
from culens.edit.step import Step, object_parts
from culens.session.document import Document


class ObjectKeeper:
    def __init__(self, document: Document, engine: str) -> None:
        self._document, self._editor, self._engine = document, document.editor, engine
        self._editor.committed.connect(self._work_out)
        document.opened.connect(self._work_out)

    def _work_out(self) -> None:
        """A failure is not reported here, since drawing meets it too."""
        document, frame, count = self._document, self._document.image, self._document.opened_count
        # A tracked one was drawn on another frame.
        steps = (step for step in self._editor.stack if getattr(step.mask, "track", None) is None)
        parts = {part for step in steps for part in object_parts(step)}
        if not (parts and frame and document.path) or document.is_preview or document.pin.loan:
            return
        from culens.engine.choice import open_engine
        from culens.render.objects import result_for

        def work() -> dict[Part, ObjectPart]:
            results = ((part, result_for(part, frame, open_engine(self._engine))) for part in parts)
            return {part: replace(part, result=new) for part, new in results if new != part.result}

        def keep(renewed: dict[Part, ObjectPart]) -> None:
            def with_results(step: Step) -> Step:
                if not isinstance(mask := step.mask, Mask) or renewed.keys().isdisjoint(mask.parts):
                    return step
                own = tuple(renewed.get(part, part) for part in mask.parts)
                return replace(step, mask=replace(mask, parts=own))

            if renewed and document.opened_count == count:
                self._editor.rewrite(with_results, only_shown=True)
                document.edits.save()

        document.tasks.run("select", work, keep, is_given_up=lambda: document.opened_count != count)
