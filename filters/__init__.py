"""The filter classes, by name: ``from culens.filters import GaussianBlur``."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers, which cannot run the registry
    from culens.filters.blur.box_blur import BoxBlur as BoxBlur
    from culens.filters.blur.gaussian_blur import GaussianBlur as GaussianBlur
    from culens.filters.blur.lens_blur import LensBlur as LensBlur
    from culens.filters.blur.motion_blur import MotionBlur as MotionBlur
    from culens.filters.blur.pixelate import Pixelate as Pixelate
    from culens.filters.colour.color_grade import ColorGrade as ColorGrade
    from culens.filters.colour.color_mixer import ColorMixer as ColorMixer
    from culens.filters.colour.colormap import Colormap as Colormap
    from culens.filters.colour.grayscale import Grayscale as Grayscale
    from culens.filters.colour.hue_saturation import HueSaturation as HueSaturation
    from culens.filters.colour.invert import Invert as Invert
    from culens.filters.colour.lut import Lut as Lut
    from culens.filters.colour.otsu import Otsu as Otsu
    from culens.filters.colour.posterize import Posterize as Posterize
    from culens.filters.colour.sepia import Sepia as Sepia
    from culens.filters.colour.threshold import Threshold as Threshold
    from culens.filters.colour.white_balance import WhiteBalance as WhiteBalance
    from culens.filters.denoise.bilateral import Bilateral as Bilateral
    from culens.filters.denoise.denoise import Denoise as Denoise
    from culens.filters.denoise.guided import Guided as Guided
    from culens.filters.denoise.median import Median as Median
    from culens.filters.denoise.nl_means import NlMeans as NlMeans
    from culens.filters.denoise.temporal_denoise import TemporalDenoise as TemporalDenoise
    from culens.filters.detail.convolve import Convolve as Convolve
    from culens.filters.detail.deconvolve import Deconvolve as Deconvolve
    from culens.filters.detail.defringe import Defringe as Defringe
    from culens.filters.detail.fill import Fill as Fill
    from culens.filters.detail.heal import Heal as Heal
    from culens.filters.detail.local_contrast import LocalContrast as LocalContrast
    from culens.filters.detail.unsharp_mask import UnsharpMask as UnsharpMask
    from culens.filters.edges.canny import Canny as Canny
    from culens.filters.edges.emboss import Emboss as Emboss
    from culens.filters.edges.laplacian import Laplacian as Laplacian
    from culens.filters.edges.morphology import Morphology as Morphology
    from culens.filters.edges.sobel import Sobel as Sobel
    from culens.filters.geometry.crop import Crop as Crop
    from culens.filters.geometry.flip import Flip as Flip
    from culens.filters.geometry.lens_correction import LensCorrection as LensCorrection
    from culens.filters.geometry.perspective import Perspective as Perspective
    from culens.filters.geometry.resize import Resize as Resize
    from culens.filters.geometry.rotate import Rotate as Rotate
    from culens.filters.geometry.stabilize import Stabilize as Stabilize
    from culens.filters.stylize.cutout import Cutout as Cutout
    from culens.filters.stylize.grain import Grain as Grain
    from culens.filters.stylize.kuwahara import Kuwahara as Kuwahara
    from culens.filters.stylize.overlay import Overlay as Overlay
    from culens.filters.stylize.swirl import Swirl as Swirl
    from culens.filters.stylize.vignette import Vignette as Vignette
    from culens.filters.tone.auto_levels import AutoLevels as AutoLevels
    from culens.filters.tone.brightness_contrast import BrightnessContrast as BrightnessContrast
    from culens.filters.tone.clahe import Clahe as Clahe
    from culens.filters.tone.curves import Curves as Curves
    from culens.filters.tone.dehaze import Dehaze as Dehaze
    from culens.filters.tone.equalize import Equalize as Equalize
    from culens.filters.tone.exposure import Exposure as Exposure
    from culens.filters.tone.levels import Levels as Levels
    from culens.filters.tone.tone import Tone as Tone
    from culens.filters.tone.tone_map import ToneMap as ToneMap


def _classes() -> dict[str, Any]:
    # Imported late, because every filter module imports this package first.
    from culens.filters.registry import built_in_filters

    return {kind.__name__: kind for kind in built_in_filters()}


def _class_named(name: str) -> Any:
    if name == "__all__":
        return list(_classes())
    if name[:1].isupper() and name in (classes := _classes()):
        return classes[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # or a misspelt name would pass
    __getattr__ = _class_named


def __dir__() -> list[str]:
    return list(_classes())
