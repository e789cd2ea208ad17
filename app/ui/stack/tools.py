"""Controls that hand the mouse on the canvas to a step."""

from PySide6.QtWidgets import QComboBox, QPushButton

from culens.edit.step import Step
from culens.engine.spaces import encoding_seen
from culens.filters.colour.white_balance import WhiteBalance
from culens.ui import theme
from culens.ui.canvas.crop import CropTool
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.link import Control, StepLink
from culens.ui.widgets import column, row

_RATIOS = ((1, 1), (3, 2), (2, 3), (4, 3), (3, 4), (5, 4), (4, 5), (16, 9), (9, 16))


class ToolControl(Control):
    text: str
    icon: str
    begins = False  # as soon as its step is added

    def __init__(self, link: StepLink, canvas: Canvas) -> None:
        super().__init__()
        self.link, self.canvas = link, canvas
        self.inner: dict[str, Control] = {}  # the controls of parameters that it lays out itself
        self.button = QPushButton(theme.icon(self.icon), self.text)
        self.button.setCheckable(True)
        self.button.clicked.connect(self._toggle)
        self.row = row(self.button)
        self.column = column(self.row, parent=self, margins=(0, 0, 0, 2))
        canvas.tool_ended.connect(self._on_ended)

    def start(self, index: int) -> None:
        raise NotImplementedError

    def show_step(self, step: Step) -> None:
        pass

    def _toggle(self) -> None:
        is_wanted = self.button.isChecked()
        self.canvas.end_tool()
        if is_wanted and self.link.index is not None and self.link.traits:
            self.start(self.link.index)
        self.button.setChecked(self.canvas.tool is not None)

    def _on_ended(self) -> None:
        self.button.setChecked(False)


class AspectBox(QComboBox):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.setAccessibleName("Aspect ratio")
        self.addItem("Free")
        self.addItem("As the image")
        for width, height in _RATIOS:
            self.addItem(f"{width}:{height}", width / height)
        if canvas.crop_aspect:
            self.setCurrentIndex(max(self.findData(canvas.crop_aspect), 1))
        self.currentIndexChanged.connect(self._choose)

    def _choose(self, index: int) -> None:
        aspect, image = self.currentData(), self._canvas.image
        if index == 1 and image:
            tool = self._canvas.tool
            size = tool.bounds if isinstance(tool, CropTool) else image.pixels.shape[1::-1]
            aspect = size[0] / size[1]
        self._canvas.set_crop_aspect(aspect)


class CropControl(ToolControl):
    text, icon = "Frame", "crop"
    begins = True

    def __init__(self, link: StepLink, canvas: Canvas) -> None:
        super().__init__(link, canvas)
        self.aspect = AspectBox(canvas)
        self.aspect.activated.connect(self._ensure_started)
        self.row.addWidget(self.aspect)
        canvas.crop_changed.connect(self._on_changed)

    def start(self, index: int) -> None:
        values = self.link.editor.stack[index].filter.values()
        self.canvas.start_crop(index, (values["x"], values["y"], values["width"], values["height"]))

    def _ensure_started(self) -> None:
        if not self.button.isChecked():
            self.button.click()
            self.canvas.set_crop_aspect(self.canvas.crop_aspect)

    def _on_changed(self, index: int, rectangle: tuple[int, ...], dragging: bool) -> None:
        if index == self.link.index:
            self.link.drag(**dict(zip(("x", "y", "width", "height"), rectangle, strict=True)))
            if not dragging:
                self.link.release()


class GreyPicker(ToolControl):
    text, icon = "Pick a Grey", "picker"

    def __init__(self, link: StepLink, canvas: Canvas) -> None:
        super().__init__(link, canvas)
        canvas.picked.connect(self._on_picked)

    def start(self, index: int) -> None:
        self.canvas.start_pick(index)

    def _on_picked(self, index: int, colour: tuple[float, ...]) -> None:
        if index == self.link.index and self.link.traits:
            encoding = encoding_seen(self.link.editor.stack, index, self.link.traits)
            self.link.set(**WhiteBalance.neutralising(colour, encoding).values())
