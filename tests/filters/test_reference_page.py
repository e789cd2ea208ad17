from scripts.filter_reference import DOCS, page
from tests.filters.grid import by_name


def test_the_page_and_its_gallery_are_up_to_date():
    remedy = "run python scripts/filter_reference.py"
    assert (DOCS / "filters.md").read_text("utf-8") == page(), remedy
    pictured = {name for name, kind in by_name().items() if not kind._needs_film}
    assert {path.stem for path in (DOCS / "gallery").iterdir()} == pictured, remedy
