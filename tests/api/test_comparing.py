"""`culens.compare` beside scikit-image and NVIDIA's FLIP."""

import math

import cv2
import numpy as np
import pytest
import tifffile
from PIL import PngImagePlugin
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import culens
from culens.assets import SAMPLE
from culens.model.errors import UsageError
from culens.render.scoring import METRICS
from tests.files.pictures import P3_PRIMARIES, icc_profile, p3_as_srgb, save, srgb_light
from tests.filters.pictures import unit
from tests.support.device_arrays import OnCard, from_card

PHOTO = cv2.resize(culens.read(SAMPLE).pixels, (101, 70), interpolation=cv2.INTER_AREA)


def at_depth(values, depth):
    white = 1 if depth == "float32" else np.iinfo(depth).max
    return (values.clip(0, 1) * white + 0.5 * (white > 1)).astype(depth)


def spoilt(values, how):
    noise = np.random.default_rng(1).normal(size=values.shape)
    if how == "blurred":
        return cv2.GaussianBlur(values, (0, 0), 1.5).reshape(values.shape)
    return 1 - values if how == "inverted" else values + noise * {"faint": 2e-3, "noisy": 0.1}[how]


def ssim_of(reference, test):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "full": True}
    return structural_similarity(
        unit(reference), unit(test), data_range=1, channel_axis=2, **options
    )


def flip_of(reference, test):
    import flip_evaluator

    colours = (np.broadcast_to(unit(each), (*each.shape[:2], 3)) for each in (reference, test))
    pictures = (np.ascontiguousarray(each, np.float32) for each in colours)
    errors, mean, _ = flip_evaluator.evaluate(
        *pictures, "LDR", applyMagma=False, parameters={"ppd": 67}
    )
    return mean, errors[..., 0]


def assert_as_the_peers(found, reference, test):
    errors = np.abs(unit(test) - unit(reference))
    wanted = peak_signal_noise_ratio(unit(reference), unit(test), data_range=1)
    assert found.psnr == pytest.approx(wanted, abs=1e-4)
    assert (found.mae, found.max) == pytest.approx((errors.mean(), errors.max()), rel=1e-5)
    assert found.rmse == pytest.approx(np.sqrt(np.square(errors).mean()), rel=1e-5)
    mean, errors = ssim_of(reference, test)
    assert found.ssim == pytest.approx(mean, abs=1e-5)
    assert np.abs(found.map("ssim") - errors.mean(axis=2)).max() < 2e-4
    if reference.shape[2] != 4:
        mean, errors = flip_of(reference, test)
        assert found.flip == pytest.approx(mean, abs=1e-4)
        assert np.abs(found.map("flip") - errors).max() < 2e-3


@pytest.mark.parametrize(
    ("depth", "channels", "how"),
    [
        *[("uint8", 3, how) for how in ("faint", "noisy", "blurred", "inverted")],
        ("uint16", 1, "faint"),
        ("float32", 4, "noisy"),
    ],
)
def test_scores_and_maps_equal_the_peers(engine, depth, channels, how):
    values = unit(np.dstack([PHOTO, PHOTO[::-1]])[..., :channels])
    reference, test = at_depth(values, depth), at_depth(spoilt(values, how), depth)
    assert_as_the_peers(culens.compare(reference, test, engine=engine.name), reference, test)


def test_a_picture_of_several_strips_and_bands(engine):
    values = unit(
        cv2.resize(PHOTO, (40, 600) if engine.description == "Emulated card" else (700, 1100))
    )
    reference, test = at_depth(values, "uint8"), at_depth(spoilt(values, "noisy"), "uint8")
    assert_as_the_peers(culens.compare(reference, test, engine=engine.name), reference, test)


def test_the_plain_maps(engine):
    found = culens.compare(PHOTO, PHOTO[::-1], engine=engine.name)
    signed = unit(PHOTO[::-1]) - unit(PHOTO)
    wanted = {"signed": signed, "absolute": abs(signed), "squared": signed**2}
    wanted["relmse"] = signed**2 / (unit(PHOTO) ** 2 + 0.01)
    assert found.relmse == pytest.approx(wanted["relmse"].mean(), rel=1e-5)
    for name, errors in (wanted | {"relative": abs(signed) / (unit(PHOTO) + 0.01)}).items():
        assert found.map(name).dtype == np.float32
        assert np.allclose(found.map(name), errors.mean(axis=2), rtol=1e-5, atol=1e-7)
    with pytest.raises(UsageError, match="absolute, signed, squared, relative, ssim, flip"):
        found.map("psnr")


def test_one_picture_in_any_form_equals_itself(engine):
    grey, opaque = PHOTO[..., 1], np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)])
    for pair in (
        (PHOTO, PHOTO.astype(np.uint16) * 257),
        (PHOTO, opaque),
        (np.dstack([grey] * 3), grey),
    ):
        found = culens.compare(*pair, engine=engine.name)
        assert (found.psnr, found.max) == (math.inf, 0)
    found = culens.compare(PHOTO, PHOTO, engine=engine.name)
    assert (found.ssim, found.flip) == (1, 0)
    light = culens.Image(srgb_light(unit(PHOTO)).astype(np.float32), linear=True)
    assert culens.compare(light, PHOTO, engine=engine.name).max < 1e-5
    opaque[0, 0] = 0
    found = culens.compare(PHOTO, opaque, engine=engine.name)
    assert found.max == pytest.approx(1 - PHOTO[0, 0].min() / 255)


def test_profiles_meet_in_one_colour_space(engine, tmp_path):
    def found(*pair):
        return culens.compare(*pair, engine=engine.name)

    wide = save(tmp_path / "a.png", PHOTO, icc_profile=icc_profile(srgb_light, P3_PRIMARIES))
    pale = save(
        tmp_path / "b.png", PHOTO // 2 + 64, icc_profile=icc_profile(srgb_light, P3_PRIMARIES)
    )
    same = found(pale, p3_as_srgb(unit(PHOTO // 2 + 64)).astype(np.float32))
    assert same.psnr > 60
    assert same.flip < 0.005
    assert found(wide, PHOTO).psnr < 45
    assert found(wide, pale).psnr == found(PHOTO, PHOTO // 2 + 64).psnr
    # Clipped to sRGB, both would be the same red.
    red = np.full((16, 16, 3), (255, 0, 0), np.uint8)
    save(wide, red, icc_profile=icc_profile(srgb_light, P3_PRIMARIES))
    assert 0.2 < found(wide, red).flip <= 1
    grey = save(tmp_path / "c.png", PHOTO[..., 1], icc_profile=icc_profile(1.8))
    light = culens.Image(np.float32(unit(PHOTO[..., 1]) ** 1.8), linear=True)
    assert found(grey, light).max < 2e-3


@pytest.mark.parametrize(("gain", "ceiling"), [(40, 1), (1, 40)])
def test_hdr_flip_equals_the_peers(engine, gain, ceiling):
    import flip_evaluator

    reference = np.float32(srgb_light(unit(PHOTO[:41, :51])) ** 2 * gain)
    test = np.float32(spoilt(reference * ceiling, "blurred").clip(0, ceiling))
    errors, mean, used = flip_evaluator.evaluate(
        reference, test, "HDR", applyMagma=False, parameters={"ppd": 67}
    )
    assert used["numExposures"] > 2
    pictures = (culens.Image(each, linear=True) for each in (reference, test))
    found = culens.compare(*pictures, engine=engine.name)
    assert found.flip == pytest.approx(mean, abs=1e-4)
    assert np.abs(found.map("flip") - errors[..., 0]).max() < 2e-3


def test_one_level_of_16_bits_counts_exactly(engine):
    reference = np.full((20, 20), 60001, np.uint16)
    found = culens.compare(reference, reference + np.eye(20, dtype=np.uint16), engine=engine.name)
    assert found.psnr == pytest.approx(10 * math.log10(65535**2 * 20), abs=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_gives_no_score(engine, bad):
    clean = unit(np.dstack([PHOTO, PHOTO])[:20, :20, :4]).astype(np.float32)
    for channel in 1, 3:
        other = clean.copy()
        other[0, 19, channel] = bad
        for pair in (clean, other), (other, clean), (other, other):
            found = culens.compare(*pair, engine=engine.name)
            assert np.isnan([getattr(found, name) for name in METRICS]).all()


def test_pictures_smaller_than_the_windows(engine):
    for height, width in (1, 1), (3, 40), (11, 11):
        reference, test = PHOTO[:height, :width], PHOTO[-height:, -width:]
        found = culens.compare(reference, test, engine=engine.name)
        assert found.flip == pytest.approx(flip_of(reference, test)[0], abs=1e-4)
        assert -1 < found.ssim < 1


def test_device_arrays_stay_on_the_card(device):
    planes = [each.transpose(2, 0, 1) for each in (PHOTO, PHOTO[::-1])]
    found = culens.compare(OnCard(device, planes[0]), planes[1], layout="chw")
    wanted = culens.compare(PHOTO, PHOTO[::-1], engine="cpu")
    before = device.counts["downloaded"]
    assert found.psnr == pytest.approx(wanted.psnr)
    errors = found.map("signed")
    assert 0 < device.counts["downloaded"] - before < 100
    assert np.allclose(from_card(device, errors), wanted.map("signed"), atol=1e-6)


def test_files_count_with_all_their_frames(tmp_path):
    pages = np.stack([PHOTO[..., 0]] * 2)
    tifffile.imwrite(tmp_path / "a.tif", pages)
    pages[1] ^= 1
    tifffile.imwrite(tmp_path / "b.tif", pages)
    found = culens.compare(tmp_path / "a.tif", str(tmp_path / "b.tif"))
    assert (found.mae, found.max) == pytest.approx((0.5 / 255, 1 / 255))
    with pytest.raises(UsageError, match="has 2 frames and the test has 1"):
        culens.compare(tmp_path / "a.tif", pages[0])


def test_a_batch_scores_as_a_whole_and_one_by_one(device):
    references = np.stack([PHOTO[:20, :30] // 2] * 3).transpose(0, 3, 1, 2)
    tests = references + np.uint8([0, 3, 6])[:, None, None, None]
    for given in references, OnCard(device, references):
        found = culens.compare(given, tests, layout="nchw")
        assert [each.max * 255 for each in found] == pytest.approx([0, 3, 6])
        assert found.psnr == pytest.approx(10 * math.log10(255**2 / 15))
        errors = found.map("signed")
        errors = errors if given is references else from_card(device, errors)
        assert errors.mean(axis=(1, 2)) * 255 == pytest.approx([0, 3, 6], rel=1e-5)
        found = culens.compare(given, tests, layout="nchw", value_range=(0, 127))
        assert found.mae == pytest.approx(3 / 127, rel=1e-5)
    with pytest.raises(UsageError, match="has 3 pictures and the test has 2"):
        culens.compare(references, tests[:2], layout="nchw")


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "float32"])
def test_a_range_on_the_card_leaves_alpha_alone(device, dtype):
    pair = np.random.default_rng(0).integers(0, 4096, (2, 12, 16, 4)).astype(dtype)
    pair[..., 3] = [[[0]], [[1]]]
    wanted = culens.compare(*pair, engine="cpu", value_range=(-10, 4095))
    found = culens.compare(
        OnCard(device, pair[0]), OnCard(device, pair[1]), value_range=(-10, 4095)
    )
    assert found.mae == pytest.approx(wanted.mae, rel=1e-5)


def test_a_file_declares_its_depth_for_both(engine, tmp_path):
    reference, test = np.random.default_rng(0).integers(0, 4096, (2, 20, 30), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", reference, extratags=[(281, "H", 1, 4095)])
    tifffile.imwrite(tmp_path / "a.ome.tif", reference, metadata={"SignificantBits": 12})
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"sBIT", b"\x0c")
    save(tmp_path / "a.png", reference, pnginfo=chunks)
    wanted = peak_signal_noise_ratio(reference, test, data_range=4095)
    for name in "a.tif", "a.ome.tif", "a.png":
        found = culens.compare(tmp_path / name, test, engine=engine.name)
        assert found.psnr == pytest.approx(wanted, abs=1e-4)
    assert found.ssim == pytest.approx(
        ssim_of(*np.float32([reference, test])[..., None] / 4095)[0], abs=1e-5
    )
    filled = np.uint16(np.rint(reference * (65535 / 4095)))
    assert culens.compare(tmp_path / "a.tif", filled, engine=engine.name).max < 1e-5
    # As the standard asks, these are scaled to 16 bits.
    for scaled in reference << 4, reference >> 4 << 4:
        save(tmp_path / "b.png", scaled, pnginfo=chunks)
        found = culens.compare(tmp_path / "b.png", scaled + 1, engine=engine.name)
        assert found.max == pytest.approx(1 / 65535)


def test_fit_finds_the_values_that_made_the_reference(engine):
    image = PHOTO[:24, :32]
    reference = culens.apply(image, "exposure:stops=-0.7", engine=engine.name)
    [step] = culens.fit(image, reference, "exposure", vary="stops", engine=engine.name)
    assert step.filter.stops == pytest.approx(-0.7, abs=0.005)


@pytest.mark.parametrize("score", ["psnr", "mae"])
def test_fit_moves_several_sliders_together(score):
    image = np.float32(unit(PHOTO))
    made = "median:radius=2", "invert", "levels:black=0.1,white=0.8,gamma=1.4"
    vary = ["median.radius", "black", "white", "gamma"]
    reference = culens.apply(image, *made, engine="cpu")
    steps = "median", "invert", "levels"
    median, _, levels = culens.fit(image, reference, *steps, vary=vary, score=score, engine="cpu")
    assert median.filter.radius == 2
    found = [levels.filter.values()[name] for name in vary[1:]]
    assert found == pytest.approx([0.1, 0.8, 1.4], abs=0.01)


def test_fit_looks_past_a_zero_that_means_automatic():
    noise = np.random.default_rng(0).normal(0, 25, PHOTO.shape)
    noisy = np.uint8((PHOTO + noise).round().clip(0, 255))
    fitted = culens.fit(noisy, PHOTO, "denoise", vary="strength", engine="cpu")
    tried = [[f"denoise:strength={each}"] for each in (0, 0.08, 0.09, 0.1)]
    best, *others = (
        culens.compare(PHOTO, culens.apply(noisy, *each, engine="cpu"), engine="cpu").psnr
        for each in (fitted, *tried)
    )
    assert best > max(others) - 0.005


def test_fit_names_what_it_cannot_do():
    with pytest.raises(UsageError, match="no number 'sgima' to vary; they have gaussian_blur"):
        culens.fit(PHOTO, PHOTO, "gaussian_blur", vary=["sgima"])
    with pytest.raises(UsageError, match="must have one size"):
        culens.fit(PHOTO, PHOTO[1:], "gaussian_blur", vary=["sigma"])
    with pytest.raises(UsageError, match="holds NaN"):
        culens.fit(PHOTO, np.full(PHOTO.shape, np.nan), "exposure", vary=["stops"])


def test_other_sizes_are_refused_at_once():
    with pytest.raises(UsageError, match="101×70 and the test is 100×70"):
        culens.compare(PHOTO, PHOTO[:, 1:])
