from culens.render.renderer import render_image
from culens.render.sources import Still


def render_still(engine, image, stack, dtype=None):
    return render_image(engine, Still(image), stack, dtype)
