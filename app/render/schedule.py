"""Compares what is wanted with what has been tried, and so decides what the worker does next."""

from collections.abc import Hashable
from concurrent.futures import CancelledError

from culens.render.previews import PreviewPolicy
from culens.render.request import Pane, Probe, Request, Result


class Schedule:
    """What has failed counts as tried, so that it is not tried again unchanged."""

    def __init__(self, engine: str) -> None:
        self.previews = PreviewPolicy(engine)
        self._panes: dict[int, tuple[Pane, int]] = {}  # by slot, with the time
        self._probes: dict[Probe, Hashable] = {}  # with what each read

    @property
    def shows_preview(self) -> bool:
        return 0 in self._panes and self._panes[0][0].scale < 1

    def next(
        self, wanted: Request, is_dragging: bool, preview_zoom: float
    ) -> tuple[Request, list[int]]:
        """The request with only the probes that are due, and the indices of the panes to draw.

        Unless `preview_zoom` is 0, a slow first pane is reduced, to no finer than that zoom.
        """
        panes, time, probes = wanted
        first, last = panes[0], self._panes.get(0)
        if preview_zoom and last and last == (first._replace(scale=last[0].scale), time):
            first = last[0]
        elif preview_zoom:
            scale = self.previews.scale(first.source.frame(time), first.stack, preview_zoom)
            first = first._replace(scale=scale)
        others = panes[1:]
        if first.scale < 1:  # what lies over the preview follows it, and other panes wait
            over = (pane for pane in others if pane.mask is not None or pane.painting)
            others = tuple(pane._replace(scale=first.scale) for pane in over)
        panes = (first, *others)
        slots = [Request(panes).slot(index) for index in range(len(panes))]
        drawn = [i for i, slot in enumerate(slots) if self._panes.get(slot) != (panes[i], time)]
        self._panes |= {slots[index]: (panes[index], time) for index in drawn}

        self._probes = {probe: self._probes[probe] for probe in probes if probe in self._probes}
        due: list[Probe] = []
        for probe in sorted(dict.fromkeys(probes), key=lambda probe: probe.is_lazy):
            if probe.is_lazy and (is_dragging or drawn or due):
                break
            inputs = probe.inputs(panes, time)
            if self._probes.get(probe) != (subject := inputs and (inputs, time)):
                self._probes[probe] = subject
                due.append(probe)
        return Request(panes, time, tuple(due)), drawn

    def note(self, result: Result, drawn: list[int], upload_seconds: float) -> None:
        """Call it for each request that `next` gave."""
        pane, is_cancelled = result.request.panes[0], isinstance(result.error, CancelledError)
        image = pane.source.frame(result.request.time)
        if (output := result.outputs.get(0)) and pane.scale < 1:
            self.previews.note_preview(image, pane.scale, output)
        elif output:
            self.previews.note_exact(image, pane.stack, output, upload_seconds)
        elif is_cancelled and 0 in drawn and pane.scale == 1:
            self.previews.note_cancelled(image, result.seconds)
        # After an error only the pane that raised it has been tried.
        for index in [i for i in drawn if i not in result.outputs][0 if is_cancelled else 1 :]:
            self.forget(result.request.slot(index))
        for probe in result.request.probes:
            # One that reads no pane has only missed its turn.
            missed = drawn and probe not in result.answers and not self._probes.get(probe)
            if is_cancelled or missed:
                self.forget(probe)

    def forget(self, tried: int | Probe) -> None:
        """A pane's slot or a probe, which is then due again."""
        if isinstance(tried, int):
            self._panes.pop(tried, None)
        else:
            self._probes.pop(tried, None)

    def forget_all(self) -> None:
        self._panes, self._probes = {}, {}
