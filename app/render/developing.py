"""Develops a raw file's sensor data into the picture that steps start from, on either engine."""

from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from weakref import WeakKeyDictionary, finalize

import numpy as np

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.edit.step import Stack, Step
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.cuda import layout
from culens.engine.cuda.arrays import ResidentPixels
from culens.engine.cuda.engine import CudaEngine, shared_runner
from culens.engine.cuda.queue import Queue
from culens.engine.node import Plan
from culens.engine.plan import plan
from culens.engine.sinks import HostArray, Strided
from culens.engine.spaces import Convert
from culens.files.metadata.record import FileMetadata
from culens.files.reading import merge_of, sensor_of
from culens.filters.framework.geometry import GeometryFilter
from culens.filters.framework.traits import Traits
from culens.filters.geometry.lens_correction import AUTO, NONE, LensCorrection
from culens.filters.raw.fringes import fringes_of
from culens.filters.raw.samples import clipped_in, noise_of, reduced
from culens.filters.raw.sensor_light import SensorLight
from culens.filters.raw.sharpen import Sharpen
from culens.model.colour import LIGHT, SOURCE, SRGB
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.model.image import Image
from culens.model.lens import LensProfile, Shot
from culens.model.placement import Size
from culens.model.samples import UINT8, DType
from culens.model.sensor import Sensor
from culens.model.temperature import Light, as_shot, neutral_of, to_srgb
from culens.render.finish import EXPOSURE, LINEAR, TONE_MAP, Finish

# With these and the steps of finish.py, linear light becomes the finished picture.
USUAL_SETTINGS = SourceSettings(
    raw="linear", sharpening=2, baseline_exposure=True, measure_fringes=True
)
_NOISE_DEVIATIONS = 3  # weaker detail is not sharpened
_MOST_PREVIEWS = 3
_previews: WeakKeyDictionary[Sensor, dict[Size, Sensor]] = WeakKeyDictionary()
_uploaded: WeakKeyDictionary[Sensor, layout.CardPixels] = WeakKeyDictionary()


def opening_steps(settings: SourceSettings) -> Stack:
    """What makes a raw file's finished picture of the one that steps start from."""
    return (Step(EXPOSURE), Step(TONE_MAP)) if settings.raw else ()


def split_at_look(image: Image, stack: Stack) -> tuple[Stack, Stack]:
    """The first steps on light, for `developed`, and the stack with those switched off.

    They belong before a finished picture's tone map, which would leave no highlights to bring back.
    """
    settings = FileMetadata.of(image._metadata).raw if sensor_of(image) else None
    if not isinstance(settings, SourceSettings) or settings.raw:
        return (), stack
    early, rest = [], [*stack]
    for at, step in enumerate(stack):
        if not step.enabled or isinstance(step.filter, GeometryFilter):
            continue
        is_on_light = step.space == step.filter._space == LIGHT and step.filter.name != "tone_map"
        if not is_on_light or step.mask or step.keys or step.blend != "normal":
            break
        early.append(step)
        rest[at] = replace(step, enabled=False)
    return tuple(early), tuple(rest)


def prepare(sensor: Sensor, engine: Engine | None) -> None:
    """Analyses the samples and sends them to the card, so that developing them need not wait."""
    nodes = developing_plan(sensor, NO_SETTINGS)
    if isinstance(engine, CudaEngine):
        with suppress(CudaError, NotEnoughMemoryError), shared_runner(engine.device) as runner:
            _on_card(sensor, nodes[0].traits, runner.queue)


def developed(
    image: Image,
    engine: Engine,
    size: Size | None = None,
    stays: bool = False,
    dtype: DType | None = None,
    on_light: Stack = (),
) -> Image:
    """The image itself, unless it is a raw file or a merge. A smaller `size` gives a preview.

    If it `stays`, the pixels are left on the engine's card. `dtype` replaces the image's own.
    """
    if merge := merge_of(image):
        return merge.made(image, engine, size, stays, dtype)
    if not (sensor := sensor_of(image)):
        return image
    settings = FileMetadata.of(image._metadata).raw
    assert isinstance(settings, SourceSettings)
    is_whole = size in (None, sensor.size)
    sensor = _preview_of(sensor, size) if size and not is_whole else sensor
    nodes = developing_plan(sensor, settings, is_whole, on_light)
    pixels = _evaluated(nodes, engine, dtype or image.pixels.dtype, stays, sensor)
    return replace(image, pixels=pixels)  # type: ignore[arg-type]


def clipped(image: Image, engine: Engine, size: Size, stays: bool = False) -> Image:
    """White where the sensor was full in any colour, lined up with the developed picture."""
    sensor, settings = sensor_of(image), FileMetadata.of(image._metadata).raw
    assert sensor
    assert isinstance(settings, SourceSettings)
    sensor = sensor if size == sensor.size else _preview_of(sensor, size)
    marks = Image(clipped_in(sensor), linear=True)
    lens = Step(lens_correction_of(settings).changed(vignetting=0))
    nodes = plan((lens,), native.traits_of(marks)._replace(shot=_shot_of(sensor)), marks)
    return Image(_evaluated(nodes, engine, UINT8, stays))  # type: ignore[arg-type]


def light_of(sensor: Sensor, settings: SourceSettings) -> Light:
    """The light that is to look white."""
    return as_shot(sensor)._replace(
        **{name: value for name, value in settings.values().items() if name in Light._fields}
    )


def lens_correction_of(settings: SourceSettings) -> LensCorrection:
    """Raises UsageError for an unknown lens."""
    return LensCorrection(lens=settings.lens or AUTO)


def _shot_of(sensor: Sensor) -> Shot:
    """Without Lensfun no camera is looked up, so that the file still opens. Its card says so."""
    return sensor.shot if find_spec("lensfunpy") else sensor.shot._replace(camera="")


def developing_plan(
    sensor: Sensor, settings: SourceSettings, is_whole: bool = True, on_light: Stack = ()
) -> Plan:
    is_finished, light = not settings.raw, light_of(sensor, settings)
    settings = USUAL_SETTINGS | settings if is_finished else settings
    is_as_shot = settings.temperature is None and settings.tint is None
    neutral = neutral_of(sensor, None if is_as_shot else light)
    gain = 2.0**sensor.baseline_exposure if settings.baseline_exposure else 1.0
    samples = Image(sensor.samples, linear=True)
    traits = native.traits_of(samples, searches=False)._replace(missing="", shot=_shot_of(sensor))
    lens = _lens_for(sensor, settings, traits)
    red, green, blue = map(tuple, to_srgb(sensor, light.temperature).T.tolist())
    camera = replace(LINEAR, primaries=(red, green, blue))
    # Fringes lie in the sensor's own colours, so they must go before the matrix mixes those.
    mixes_later = len({*lens._warps(traits)}) > 1
    seen = LINEAR if mixes_later else camera
    steps = [Step(SensorLight(sensor=sensor, neutral=neutral, camera=seen, gain=gain))]
    if not lens._does_nothing(traits):
        steps.append(Step(lens))
    if settings.sharpening and is_whole:
        threshold = _NOISE_DEVIATIONS * noise_of(sensor).deviation * gain**0.5
        steps.append(Step(Sharpen(amount=settings.sharpening, threshold=threshold)))
    if is_finished and not on_light:
        steps.append(Step(Finish(source=camera if mixes_later else LINEAR)))
    elif mixes_later:
        steps.append(Step(Convert(source=camera, target=LINEAR), space=SOURCE))
    if on_light:
        encoded = Step(Convert(source=LINEAR, target=SRGB), space=SOURCE)
        steps += Step(EXPOSURE), *on_light, Step(TONE_MAP), encoded
    return plan(tuple(steps), traits, samples)


def _lens_for(sensor: Sensor, settings: SourceSettings, traits: Traits) -> LensCorrection:
    lens = lens_correction_of(settings)
    is_wanted = settings.measure_fringes and lens.lens != NONE
    if not is_wanted or _has_fringes(lens._usable_profile(traits)):
        return lens
    red, blue = fringes_of(sensor)
    return lens.changed(red=red, blue=blue)


def _has_fringes(profile: LensProfile | None) -> bool:
    """Whether it tells how red and blue differ from green."""
    sizes = [sum(each.radial) for each in profile.distortions] if profile else []
    return bool(sizes) and max(sizes) - min(sizes) > 1e-6


def _evaluated(
    nodes: Plan, engine: Engine, dtype: DType, stays: bool, sensor: Sensor | None = None
) -> object:
    """With the `sensor` that the plan starts from, its samples stay on the card too."""
    if stays and isinstance(engine, CudaEngine):
        # After a failure the engine tries for itself below, and may fall back on the CPU.
        with (
            suppress(CudaError, NotEnoughMemoryError),
            shared_runner(engine.device, nodes) as runner,
        ):
            pixels = ResidentPixels(runner.queue, nodes[-1].traits._replace(depth=dtype), dtype)
            if sensor:
                samples = _on_card(sensor, traits := nodes[0].traits, runner.queue)
                runner.cache.put(nodes[0].key, layout.surface_of(runner.queue, samples, traits))
            runner.run(nodes, pixels.surface)
            runner.queue.stream.synchronize()
            return pixels
    image = engine.evaluate(nodes, HostArray(dtype)).image
    assert image
    return image.pixels


def _on_card(sensor: Sensor, traits: Traits, queue: Queue) -> Strided:
    """For as long as the sensor lives, so that another white balance needs no upload."""
    if not (known := _uploaded.get(sensor)) or known.device is not queue.device:
        samples = np.ascontiguousarray(sensor.samples)
        address = queue.results.take(samples.nbytes)
        known = layout.CardPixels(queue.device, layout.contiguous(address, traits, samples.dtype))
        finalize(known, queue.results.give_back, address, samples.nbytes, True)
        queue.device.upload(address, samples, queue.stream)
        queue.stream.synchronize()
        _uploaded[sensor] = known
    return known.array


def _preview_of(sensor: Sensor, size: Size) -> Sensor:
    """Kept, so that dragging the white balance does not read the whole sensor for each frame."""
    known = _previews.get(sensor, {})
    if size not in known:
        known = dict([*known.items(), (size, reduced(sensor, size))][-_MOST_PREVIEWS:])
        _previews[sensor] = known
    return known[size]
