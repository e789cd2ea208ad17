"""The stack's panel: the search for filters, the cards, and the actions that develop."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QStackedLayout,
    QWidget,
)

from culens.edit.edit import Edit
from culens.edit.step import Stack, Step, has_tone_map
from culens.filters.denoise.denoise import Denoise
from culens.filters.framework.filter import Filter
from culens.filters.geometry.lens_correction import AUTO, NONE, LensCorrection
from culens.filters.tone.exposure import Exposure
from culens.filters.tone.tone import Tone
from culens.library import develop
from culens.render.probes import ToneProposal
from culens.session.document import Document
from culens.session.editor import Editor
from culens.session.search import search_filters
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.cards import Cards
from culens.ui.stack.tool_actions import ToolActions
from culens.ui.text import label, printable
from culens.ui.theme import icon
from culens.ui.widgets import (
    NO_FOCUS,
    column,
    configure_action,
    named,
    row,
    tool_button,
)

_NOTHING = "Nothing is found for “{}”. Try another word, or clear the box to see all filters."
_MOVING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_OWN_KEYS = (*_MOVING_KEYS, Qt.Key.Key_Escape)


class StackPanel(QWidget):
    def __init__(self, document: Document, canvas: Canvas, presets: QMenu, pin: QAction) -> None:
        super().__init__()
        self._document, self._canvas = document, canvas
        self.developing = DevelopActions(document, canvas, self)
        self.column = Cards(document, canvas, self.developing.auto)
        self.tools = ToolActions(document, canvas, self.column)
        self.search = Palette(document.editor)
        self.search.toggled.connect(self._turn_page)
        presets_button, pin_button = tool_button("Presets", "presets"), tool_button("Pin", "pin")
        presets_button.setMenu(presets)
        pin_button.setDefaultAction(pin)
        top = row(self.search.box, presets_button, pin_button, margins=(8, 6, 8, 4), spacing=3)
        self._pages = QStackedLayout()
        self._pages.addWidget(self.column)
        self._pages.addWidget(self.search)
        column(top, self._pages, parent=self, spacing=0)
        document.image_changed.connect(self._on_image_changed)
        self._on_image_changed()
        self.setMinimumWidth(40 * self.fontMetrics().horizontalAdvance("0"))

    def start_search(self) -> None:
        self.activateWindow()
        self.search.box.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.search.open()

    def sizeHint(self) -> QSize:
        return QSize(45 * self.fontMetrics().horizontalAdvance("0"), 420)

    def _on_image_changed(self) -> None:
        self.setDisabled(self._document.is_preview)

    def _turn_page(self, searching: bool) -> None:
        if not searching and self.search.box.hasFocus():
            self._canvas.setFocus()
        self._pages.setCurrentWidget(self.search if searching else self.column)


class FilterList(QListWidget):
    pass


class Palette(QWidget):
    """Finds a filter and previews it. It is open while `box`, which the panel places, has focus."""

    toggled = Signal(bool)

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.is_open = False
        self._editor = editor
        self._kinds: dict[int, type[Filter]] = {}  # by row
        self.box = named(QLineEdit(placeholderText="Add a filter…"), "Search the filters")
        self.box.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.box.installEventFilter(self)
        self.box.textEdited.connect(self.open)
        self.box.returnPressed.connect(self._add)
        self.list = named(FilterList(), "Filters", focus=NO_FOCUS)
        self.list.setMouseTracking(True)
        self.list.itemEntered.connect(self._on_entered)
        self.list.itemClicked.connect(self._on_clicked)
        self.list.currentRowChanged.connect(self._highlight)
        self.help = label(dim=True, wrap=True)
        self.help.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.help.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        self.nothing = label(wrap=True)
        self.nothing.setMargin(8)
        column(self.nothing, self.list, self.help, parent=self, margins=(8, 2, 8, 4))

    def open(self) -> None:
        query = self.box.text()
        with QSignalBlocker(self.list):
            self.list.clear()
            self._kinds, menu = {}, None
            for kind in search_filters(query):
                if not query.strip() and kind.menu != menu:
                    menu = kind.menu
                    QListWidgetItem(menu.upper(), self.list).setFlags(Qt.ItemFlag.NoItemFlags)
                self._kinds[self.list.count()] = kind
                self.list.addItem(kind.label)
            self.list.setCurrentRow(0 if query.strip() else -1)
        self.nothing.setText(printable(_NOTHING.format(query.strip()[:40])))
        self.nothing.setHidden(bool(self._kinds))
        if not self.is_open:
            self.is_open = True
            self.toggled.emit(True)
        self._highlight(self.list.currentRow())

    def dismiss(self) -> None:
        if self.is_open:
            self.is_open = False
            self.box.clear()
            self._editor.preview(None)
            self.toggled.emit(False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.MouseButtonPress and not self.is_open:
            self.open()
        elif kind == QEvent.Type.FocusOut:
            self.dismiss()
        elif isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS:
            event.accept()
            if kind == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
                self.dismiss()
                self.box.clearFocus()
            elif kind == QEvent.Type.KeyPress and self.is_open:
                QApplication.sendEvent(self.list, event)
            elif kind == QEvent.Type.KeyPress:
                self.open()
            return True
        return False

    def _highlight(self, row: int) -> None:
        kind = self._kinds.get(row)
        self.help.setText(kind.help if kind else "")
        # A late event from the pointer must not bring the preview back.
        self._editor.preview_added(kind() if kind and self.is_open else None)

    def _on_entered(self, item: QListWidgetItem) -> None:
        if self.list.row(item) in self._kinds:
            self.list.setCurrentItem(item)

    def _on_clicked(self, item: QListWidgetItem) -> None:
        if self.list.row(item) in self._kinds:
            self.list.setCurrentItem(item)
            self._add()

    def _add(self) -> None:
        if self.is_open and (kind := self._kinds.get(self.list.currentRow())):
            self._editor.add(kind())
            self.dismiss()


class DevelopActions(QObject):
    """Each sets ordinary steps."""

    def __init__(self, document: Document, canvas: Canvas, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._editor, self._canvas = document, document.editor, canvas
        texts = "Add the &Usual Steps", "&Auto", "Correct the &Lens"
        self.all = [QAction(text, self) for text in texts]
        self.auto = self.all[1]
        calls = self._develop, self._auto, self._correct_lens
        keys = ["Ctrl+D"], ["Ctrl+U"], list[str]()
        for action, call, own in zip(self.all, calls, keys, strict=True):
            configure_action(action, *own).triggered.connect(call)
        self.auto.setToolTip("Set exposure and tones from the histogram (Ctrl+U)")
        document.image_changed.connect(self._on_image_changed)
        self._on_image_changed()

    def _on_image_changed(self) -> None:
        self._canvas.pipeline.watch(self._propose, None)
        for action in self.all:
            action.setEnabled(self._document.image is not None and not self._document.is_preview)

    def _develop(self) -> None:
        path, own = self._document.path, self._editor.edit
        is_light = self._document.is_raw_file or bool(path and develop.default_edit(path))
        usual = develop.usual_edit(is_light)
        stack = develop.with_steps(own.steps, usual.steps)
        self._set(Edit(stack, usual.source | own.source), "Add the Usual Steps")

    def _with_exposure_and_tone(self) -> tuple[Stack, int, int]:
        stack = develop.with_steps(self._editor.stack, (Step(Exposure()), Step(Tone())))
        return stack, develop.index_of(stack, Exposure) or 0, develop.index_of(stack, Tone) or 0

    def _auto(self) -> None:
        stack, exposure, _ = self._with_exposure_and_tone()
        self._canvas.pipeline.watch(
            self._propose, ToneProposal(stack[:exposure], has_tone_map(stack))
        )

    def _propose(self, values: dict[str, float] | None) -> None:
        self._canvas.pipeline.watch(self._propose, None)
        if values:
            (stack, exposure, tone), values = self._with_exposure_and_tone(), dict(values)
            made = {exposure: Exposure(stops=values.pop("stops")), tone: Tone(**values)}
            steps = (
                replace(step, filter=made[at], enabled=True) if at in made else step
                for at, step in enumerate(stack)
            )
            self._set(self._editor.edit.with_steps(steps), "Auto")

    def _correct_lens(self) -> None:
        stack = self._editor.stack
        if (at := develop.index_of(stack, LensCorrection)) is None:
            at = 1 if develop.index_of(stack, Denoise) == 0 else 0  # resampling smears the noise
            stack = (*stack[:at], Step(LensCorrection()), *stack[at:])
        own = stack[at].filter
        own = own.changed(lens=AUTO) if own.values()["lens"] == NONE else own
        stack = (*stack[:at], replace(stack[at], filter=own, enabled=True), *stack[at + 1 :])
        self._set(self._editor.edit.with_steps(stack), "Correct the Lens")
        self._editor.added.emit(at)

    def _set(self, edit: Edit, label: str) -> None:
        self._editor.end_drag()
        self._editor.set_edit(edit, label)
