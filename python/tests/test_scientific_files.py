"""What the axes and the values of microscopists' and geographers' TIFFs mean to the command."""

import numpy as np
import pytest
from command import COPY, run
from numpy.testing import assert_array_equal

import oxel

tifffile = pytest.importorskip("tifffile")
pytest.importorskip("imagecodecs")

pytestmark = pytest.mark.filterwarnings("ignore:.*stored as RGB:DeprecationWarning")

GDAL_METADATA, GDAL_NODATA = 42112, 42113
SCALE, TIE, MATRIX, KEYS, NUMBERS, TEXT = 33550, 33922, 34264, 34735, 34736, 34737


def denoised(folder, options=""):
    run(folder, f"denoise in.tif out.npy --weight 20 --type f32 --overwrite {options}").succeeded()
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("metadata", [{}, None], ids=["shaped", "plain"])
@pytest.mark.parametrize(
    "shape, axis", [((3, 8, 9), -3), ((4, 8, 9), -3), ((8, 9, 4), -1), ((8, 9, 2), -1)]
)
def test_an_array_that_may_be_colour_or_slices_is_never_guessed(
    tmp_path, rng, shape, axis, metadata
):
    array = rng.integers(0, 200, shape, "u2")
    tifffile.imwrite(tmp_path / "in.tif", array, metadata=metadata)
    done = run(tmp_path, "denoise in.tif out.npy")
    assert done.status == 1 and f"--channel-axis {axis}" in done.errors
    for name, channel_axis in [("none", None), (axis, axis)]:
        expected = oxel.fgp_tv(array, 20, channel_axis=channel_axis)
        assert_array_equal(denoised(tmp_path, f"--channel-axis {name}"), expected)


@pytest.mark.parametrize(
    "shape, axis",
    [((2, 8, 9), 0), ((8, 9, 5), -1), ((5, 3, 8, 9), 1), ((1, 2, 5, 8, 9), 1), ((5, 1, 8, 9), 1)],
)
def test_the_channel_axis_is_counted_in_the_array_that_was_saved(tmp_path, rng, shape, axis):
    array, batch = rng.integers(0, 200, shape, "u2"), len(shape) == 5
    tifffile.imwrite(tmp_path / "in.tif", array)
    expected = oxel.fgp_tv(array, 20, channel_axis=axis, batch=batch)
    assert_array_equal(denoised(tmp_path, f"--channel-axis {axis}" + " --batch" * batch), expected)


@pytest.mark.parametrize(
    "shape, axes",
    [
        ((3, 8, 9), "ZYX"),
        ((4, 8, 9), "ZYX"),
        ((4, 8, 9), "CYX"),
        ((8, 9, 4), "YXC"),
        ((8, 9, 5), "YXC"),
        ((2, 4, 8, 9), "CZYX"),
        ((9, 8, 5), "XYZ"),
    ],
)
def test_named_axes_overrule_the_tags(tmp_path, rng, shape, axes):
    array = rng.integers(0, 200, shape, "u1")
    tifffile.imwrite(tmp_path / "in.tif", array, metadata={"axes": axes})
    ordered = array.transpose([axes.index(axis) for axis in "ZYXC" if axis in axes])
    expected = oxel.fgp_tv(ordered, 20, channel_axis=-1 if "C" in axes else None)
    assert_array_equal(denoised(tmp_path), expected)


@pytest.mark.parametrize("shape", [(8, 9, 3), (8, 9, 4)])
def test_a_picture_from_tifffile_needs_no_option(tmp_path, rng, shape):
    picture = rng.integers(0, 200, shape, "u1")
    tifffile.imwrite(tmp_path / "in.tif", picture)
    colours = oxel.fgp_tv(picture[..., :3], 20, channel_axis=-1)
    assert_array_equal(denoised(tmp_path), np.dstack([colours, picture[..., 3:]]))


def test_a_calibration_stays_with_the_values_that_it_is_for(tmp_path, rng):
    scan = rng.integers(0, 3000, (5, 8, 9), "u2")
    calibration = {"cf": 0, "c0": -1024.5, "c1": 2, "vunit": "\\u00B5g"}
    metadata = {"axes": "TYX", "finterval": 250, "tunit": "ms", **calibration}
    tifffile.imwrite(tmp_path / "in.tif", scan, imagej=True, metadata=metadata)

    def written(line, name):
        run(tmp_path, line).succeeded()
        with tifffile.TiffFile(tmp_path / name) as file:
            assert file.imagej_metadata["finterval"] == 0.25
            return {key: value for key, value in file.imagej_metadata.items() if key in calibration}

    assert written("denoise in.tif a.tif", "a.tif") == calibration
    assert not written(f"{COPY} in.tif b.tif --type u8 --levels full", "b.tif")
    assert not written("sfego in.tif . --radius 1", "in_0_1x1.tif")


def test_slices_with_different_calibrations_form_no_stack(tmp_path):
    for z in range(2):
        metadata = {"cf": 0, "c0": 0, "c1": z + 1}
        tifffile.imwrite(
            tmp_path / f"{z}.tif", np.ones((8, 9), "u2"), imagej=True, metadata=metadata
        )
    done = run(tmp_path, f"{COPY} --stack . out.npy")
    assert done.status == 1 and "c1=2, but each slice must be" in done.errors


@pytest.mark.parametrize("text", ["-3.4028234663852886e+38", "-9999", "nan"])
def test_gdals_missing_samples_stay_missing(tmp_path, text):
    heights = np.float32([[float(text), 1, 2, 4], [1, 1, 2, 4]])
    tifffile.imwrite(tmp_path / "in.tif", heights, extratags=[(GDAL_NODATA, "s", 0, text)])
    run(tmp_path, "downsample in.tif out.tif").succeeded()
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert_array_equal(file.asarray(), [[heights[0, 0], 3]])
        assert_array_equal(float(file.pages[0].tags[GDAL_NODATA].value), heights[0, 0])


def marked(path, samples, no_data, **options):
    tifffile.imwrite(path, samples, extratags=[(GDAL_NODATA, "s", 0, no_data)], **options)


@pytest.mark.parametrize(
    "samples, options, no_data, expected",
    [
        ([[15, 1, 2, 4]], {"bitspersample": 4}, 255, [[255, 51]]),
        ([[15, 1, 2, 4]], {"photometric": "miniswhite"}, 240, [[240, 252]]),
        (np.repeat([[15, 1, 2, 4]], 4).reshape(1, 4, 4), {}, 15, [[[15] * 4, [3] * 4]]),
    ],
)
def test_the_missing_value_follows_how_samples_are_read(
    tmp_path, samples, options, no_data, expected
):
    marked(tmp_path / "in.tif", np.uint8(samples), "15", **options)
    for name in ["out.tif", "out.npy"]:
        run(tmp_path, f"downsample in.tif {name}").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy"), expected)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.pages[0].nodata == no_data


@pytest.mark.parametrize("bits", [1, 2, 4, 5])
@pytest.mark.parametrize("tag", [(KEYS, "H", 4, (1, 1, 0, 0)), (TIE, "d", 6, (0, 0, 0, 5, 9, 0))])
def test_a_geotiff_of_few_bits_keeps_its_classes(tmp_path, bits, tag):
    classes = np.arange(32, dtype="u1").reshape(4, 8) % (1 << bits)
    stored = classes > 0 if bits == 1 else classes
    tifffile.imwrite(tmp_path / "in.tif", stored, bitspersample=bits, extratags=[tag])
    run(tmp_path, f"{COPY} in.tif out.npy").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy"), classes)


def test_a_scanned_map_stays_black_on_white(tmp_path):
    ink, tags = np.eye(8, dtype=bool), [(KEYS, "H", 4, (1, 1, 0, 0))]
    tifffile.imwrite(tmp_path / "in.tif", ink, software="scanner", metadata=None, extratags=tags)
    run(tmp_path, f"{COPY} in.tif out.npy").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy"), 255 * ~ink)


@pytest.mark.parametrize(
    "photometric, bands, colour, is_scaled",
    [("separated", 4, "Cyan", False), ("miniswhite", 1, "Gray", False), ("rgb", 4, "Alpha", True)],
)
def test_gdals_items_are_dropped_where_they_may_not_hold(
    tmp_path, photometric, bands, colour, is_scaled
):
    scale = '<Item name="SCALE" sample="0" role="scale">0.5</Item>'
    band = f'<Item name="COLORINTERP" sample="{bands - 1}" role="colorinterp">{colour}</Item>'
    tags = [(GDAL_METADATA, "s", 0, f"<GDALMetadata>{scale}{band}</GDALMetadata>")]
    samples, axes = np.ones((6, 8, bands), "u1").squeeze(), {"axes": "YXS"[: 2 + (bands > 1)]}
    tifffile.imwrite(
        tmp_path / "in.tif", samples, photometric=photometric, metadata=axes, extratags=tags
    )
    run(tmp_path, "downsample in.tif out.tif").succeeded()
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        written = file.pages[0].tags.valueof(GDAL_METADATA)
    assert written == (f"<GDALMetadata>{scale}</GDALMetadata>" if is_scaled else None)


def test_jpeg_of_12_bits_is_not_called_corrupt(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.eye(16, dtype="u2"), compression="jpeg")
    done = run(tmp_path, f"{COPY} in.tif out.npy")
    assert done.status == 1 and "JPEG with 12-bit samples is not read" in done.errors, done.errors


def test_an_alpha_that_hides_something_outranks_the_missing_value(tmp_path):
    marked(tmp_path / "in.tif", np.uint8([[[255, 255, 255, 0], [9, 9, 9, 255]]]), "255")
    run(tmp_path, "downsample in.tif out.npy").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy"), [[[9, 9, 9, 128]]])


def test_nan_for_missing_samples_does_not_count_as_saturating(tmp_path):
    marked(tmp_path / "in.tif", np.float32([[np.nan, 70, 136.5]]), "nan")
    run(tmp_path, f"{COPY} in.tif out.npy --type i16").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy"), [[-32768, 70, 137]])


def test_slices_from_different_places_form_no_stack(tmp_path):
    for index in range(2):
        tags = [(SCALE, "d", 3, (30, 20, 0)), (TIE, "d", 6, (0, 0, 0, 500 + index, 900, 0))]
        tifffile.imwrite(tmp_path / f"{index}.tif", np.ones((8, 9), "u2"), extratags=tags)
    done = run(tmp_path, f"{COPY} --stack . out.npy")
    assert done.status == 1 and "elsewhere on the map" in done.errors
    tags.append((TEXT, "s", 0, "UTM 33N|"))
    tifffile.imwrite(tmp_path / "0.tif", np.ones((8, 9), "u2"), extratags=tags)
    run(tmp_path, f"{COPY} --stack . out.npy").succeeded()


def test_a_map_that_has_lost_its_place_can_be_ome(tmp_path):
    tags = [(SCALE, "d", 3, (30, 20, 0)), (TIE, "d", 6, (0, 0, 0, 500, 900, 0))]
    layout = {"photometric": "minisblack", "planarconfig": "contig", "extratags": tags}
    tifffile.imwrite(tmp_path / "in.tif", np.ones((8, 9, 5), "u2"), **layout)
    run(tmp_path, "warp in.tif out.ome.tif --rotate 5").succeeded()
    with tifffile.TiffFile(tmp_path / "out.ome.tif") as file:
        assert (file.is_ome, file.series[0].axes) == (True, "CYX")


@pytest.mark.parametrize(
    "dtype, value", [("f8", np.finfo("f8").min), ("u8", 2**64 - 1), ("i8", -(2**62))]
)
def test_a_wide_type_keeps_its_missing_samples_marked(tmp_path, dtype, value):
    marked(tmp_path / "in.tif", np.array([[value, 1, 2, 4], [1, 1, 2, 4]], dtype), str(value))
    run(tmp_path, "downsample in.tif out.tif").succeeded()
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        no_data = np.dtype(dtype).type(file.pages[0].tags[GDAL_NODATA].value)
        assert np.isfinite(no_data)
        assert_array_equal(file.asarray(), np.array([[no_data, 3]], dtype))


@pytest.mark.parametrize("no_data", ["-9999", "256", "0.5", "nan"])
def test_a_missing_value_that_no_sample_can_have_changes_none(tmp_path, no_data):
    marked(tmp_path / "in.tif", np.uint8([[0, 1, 254, 255]]), no_data)
    run(tmp_path, f"{COPY} in.tif out.npy").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy"), [[0, 1, 254, 255]])


@pytest.mark.parametrize("option", ["", "--fill -9999"])
def test_a_border_of_the_missing_value_is_missing(tmp_path, option):
    marked(tmp_path / "in.tif", np.full((2, 5), 200, "i2"), "-9999")
    run(tmp_path, f"warp in.tif out.npy --shift 0,2.5 {option}").succeeded()
    assert_array_equal(np.load(tmp_path / "out.npy")[0], [-9999, -9999, -9999, 200, 200])


@pytest.mark.parametrize("option", ["--weight-map", "--method fgp-dtv --reference"])
def test_a_companion_may_have_no_missing_samples(tmp_path, option):
    np.save(tmp_path / "in.npy", np.eye(6))
    marked(tmp_path / "other.tif", np.eye(6, dtype="u1") * 255, "255")
    done = run(tmp_path, f"denoise in.npy out.npy {option} other.tif")
    assert done.status == 1 and "other.tif: it marks 6 sample(s) as missing" in done.errors
    run(tmp_path, f"denoise in.npy out.npy {option} other.tif --ignore-no-data").succeeded()


def test_a_stack_keeps_the_scale_that_its_files_must_share(tmp_path):
    def scale(value, band=0):
        return f'<Item name="SCALE" sample="{band}" role="scale">{value}</Item>'

    def save(name, value):
        tag = (GDAL_METADATA, "s", 0, f"<GDALMetadata>{scale(value)}</GDALMetadata>")
        tifffile.imwrite(tmp_path / name, np.ones((8, 9), "u2"), extratags=[tag])

    for name, value in [("0.tif", 0.1), ("1.tif", 0.1), ("2.tif", 0.01)]:
        save(name, value)
    for option, items in [("", scale(0.1)), ("--channel-axis 0", scale(0.1) + scale(0.1, 1))]:
        run(tmp_path, f"{COPY} --stack 0.tif 1.tif out.tif --overwrite {option}").succeeded()
        with tifffile.TiffFile(tmp_path / "out.tif") as file:
            assert (
                file.pages[0].tags[GDAL_METADATA].value == f"<GDALMetadata>{items}</GDALMetadata>"
            )
    done = run(tmp_path, f"{COPY} --stack 1.tif 2.tif other.tif")
    assert done.status == 1 and "0.01</Item>, but each slice must be" in done.errors


@pytest.mark.parametrize(
    "line, interval",
    [
        ("match in.tif part.npy --batch --scores out.tif", 0.25),
        ("warp in.tif out.tif --matrix 2,0,0,0,0,1,0,0,0,0,1,0", 0.125),
    ],
)
def test_frames_stay_frames_at_their_interval(tmp_path, rng, line, interval):
    metadata = {"axes": "TYX", "finterval": 0.25}
    film = rng.integers(0, 200, (5, 8, 9), "u1")
    tifffile.imwrite(tmp_path / "in.tif", film, imagej=True, metadata=metadata)
    np.save(tmp_path / "part.npy", film[0, :3, :3])
    run(tmp_path, line).succeeded()
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.imagej_metadata["frames"], file.imagej_metadata["finterval"]) == (5, interval)


NORTH_UP = {SCALE: (30, 20, 0), TIE: (1, 1, 0, 530, 880, 0)}


def turned(a, b, c, d):
    return {MATRIX: (a, b, 0, 500, c, d, 0, 900, 0, 0, 0, 0, 0, 0, 0, 1)}


@pytest.mark.parametrize(
    "line, place, is_point, expected",
    [
        ("denoise", NORTH_UP, False, {SCALE: (30, 20, 0), TIE: (0, 0, 0, 500, 900, 0)}),
        ("resize --width 3", NORTH_UP, False, {SCALE: (120, 80, 0), TIE: (0, 0, 0, 500, 900, 0)}),
        ("downsample", NORTH_UP, True, {SCALE: (60, 40, 0), TIE: (0, 0, 0, 515, 890, 0)}),
        ("downsample --factor 2,3", turned(1, 2, 3, 4), False, turned(3, 4, 9, 8)),
        ("warp --rotate 9", NORTH_UP, False, {}),
    ],
)
def test_a_geotiff_keeps_its_place_bands_and_scales(tmp_path, rng, line, place, is_point, expected):
    system = {KEYS: (1, 1, 0, 1, 1025, 0, 1, 1 + is_point), NUMBERS: (0.5, 7), TEXT: "UTM 33N|"}
    scale = '<Item name="SCALE" sample="0" role="scale">0.0001</Item>'
    band = '<Item name="DESCRIPTION" sample="3" role="description">NIR &amp; red</Item>'
    band += '<Item name="COLORINTERP" sample="0" role="colorinterp">Blue</Item>'
    items = f'<GDALMetadata><Item name="STATISTICS_MEAN">7</Item>{scale}{band}</GDALMetadata>'
    types = {KEYS: "H", TEXT: "s", GDAL_METADATA: "s"}
    tags = place | system | {GDAL_METADATA: items}
    tifffile.imwrite(
        tmp_path / "in.tif",
        rng.integers(0, 3000, (8, 12, 6), "u2"),
        photometric="minisblack",
        planarconfig="contig",
        extratags=[(tag, types.get(tag, "d"), len(value), value) for tag, value in tags.items()],
    )
    for name in ["out.tif", "out.npy"]:
        run(tmp_path, f"{line} in.tif {name}").succeeded()
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        written = {tag.code: tag.value for tag in file.pages[0].tags if tag.code >= SCALE}
        assert_array_equal(file.pages[0].asarray(), np.load(tmp_path / "out.npy"))
    assert written.pop(GDAL_METADATA) == f"<GDALMetadata>{scale}{band}</GDALMetadata>"
    assert written == (expected and expected | system)
