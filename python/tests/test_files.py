"""The command reads what other libraries write, and they read what it writes."""

from pathlib import Path

import numpy as np
import pytest
from command import COPY, run
from numpy.testing import assert_allclose, assert_array_equal

import oxel

pytest.importorskip("imagecodecs")
import cv2
import tifffile
from PIL import Image, PngImagePlugin
from samples import SAMPLES, SRGB, pattern, pillow, ramp, tiff

CONTENTS = {sample.name: sample.contents for sample in SAMPLES}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A folder with every sample as .npy in `out`, and the messages about the others."""
    folder = tmp_path_factory.mktemp("samples")
    for name, contents in CONTENTS.items():
        (folder / f"{name}{Path(name).suffix}").write_bytes(contents)
    return folder / "out", run(folder, f"{COPY} . out --format npy").errors.splitlines()


@pytest.mark.parametrize("sample", SAMPLES, ids=CONTENTS)
def test_each_sample_is_read_or_refused_with_a_reason(sample, converted):
    folder, errors = converted
    messages = [line for line in errors if line.startswith(f"error: ./{sample.name}.")]
    if isinstance(sample.expected, str):
        assert len(messages) == 1 and sample.expected in messages[0]
        return
    assert not messages
    values = np.load(folder / f"{sample.name}.npy")
    assert values.dtype == sample.expected.dtype
    assert values.shape == sample.expected.shape
    assert_allclose(values.astype("f8"), sample.expected, rtol=0, atol=sample.tolerance)


def test_lzw_tiles_that_overhang_are_read_whatever_they_end_in(tmp_path, rng):
    images = [rng.integers(0, 3, (70, width), "u1") for width in range(65, 105)]
    for index, image in enumerate(images):
        tifffile.imwrite(tmp_path / f"{index}.tif", image, compression="lzw", tile=(64, 64))
    run(tmp_path, f"{COPY} . out --format npy").succeeded()
    for index, image in enumerate(images):
        assert_array_equal(np.load(tmp_path / f"out/{index}.npy"), image)


def test_chunks_past_one_task_land_in_their_places(tmp_path):
    image = pattern("u2", 2, 700, 1601)
    for index, options in enumerate(
        [
            {"compression": "zlib", "rowsperstrip": 9},
            {"compression": "zstd", "tile": (48, 256)},
            {"photometric": "miniswhite", "byteorder": ">"},
        ]
    ):
        stored = ~image if "photometric" in options else image
        (tmp_path / f"{index}.tif").write_bytes(tiff(stored, **options))
    run(tmp_path, f"{COPY} . out").succeeded()
    for index in range(3):
        assert_array_equal(tifffile.imread(tmp_path / f"out/{index}.tif"), image, strict=True)


def test_other_libraries_read_every_format(tmp_path):
    pictures = {"grey": pattern("u1", 6, 7), "rgb": ramp(), "rgba": pattern("u1", 6, 7, 4)}
    for name, data in pictures.items():
        (tmp_path / f"{name}.png").write_bytes(pillow(data, "png"))
    for format in ["png", "tif", "webp", "bmp"]:
        run(tmp_path, f"{COPY} . out --format {format}").succeeded()
        for name, data in pictures.items():
            with Image.open(tmp_path / f"out/{name}.{format}") as picture:
                assert_array_equal(picture.convert(Image.fromarray(data).mode), data)
    for quality, tolerance in [(100, 3), (80, 12)]:
        run(tmp_path, f"{COPY} rgb.png out/{quality}.jpg --quality {quality}").succeeded()
        with Image.open(tmp_path / f"out/{quality}.jpg") as picture:
            assert_allclose(np.asarray(picture, "f4"), ramp(), atol=tolerance)
    (tmp_path / "deep.tif").write_bytes(CONTENTS["opencv.tif"])
    run(tmp_path, f"{COPY} deep.tif out/deep.png").succeeded()
    deep = cv2.imread(tmp_path / "out/deep.png", cv2.IMREAD_UNCHANGED)
    assert_array_equal(deep[..., [2, 1, 0, 3]], pattern("u2", 6, 7, 4), strict=True)


def test_tifffile_reads_and_maps_stacks_of_every_type(tmp_path):
    types = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"]
    for dtype in types:
        np.save(tmp_path / f"{dtype}.npy", pattern(dtype, 5, 6, 7))
    run(tmp_path, f"{COPY} . out --format tif").succeeded()
    for dtype in types:
        for read in [tifffile.imread, tifffile.memmap]:
            volume = np.asarray(read(tmp_path / f"out/{dtype}.tif"))
            assert_array_equal(volume, pattern(dtype, 5, 6, 7), strict=True)


@pytest.mark.parametrize("source", ["in.tif", "in.ome.tif"])
def test_a_hyperstack_keeps_its_axes_and_voxel_size(tmp_path, source):
    series = pattern("u2", 2, 3, 4, 6, 7)
    if "ome" in source:
        sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1500}
        options = {"ome": True, "metadata": {"axes": "TZCYX", "PhysicalSizeZUnit": "nm", **sizes}}
    else:
        metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 1.5}
        options = {"imagej": True, "resolution": (4, 2), "metadata": metadata}
    (tmp_path / source).write_bytes(tiff(series, **options))
    for name, kind in [("out.tif", "imagej"), ("out.OME.tif", "ome")]:
        run(tmp_path, f"{COPY} {source} {name}").succeeded()
        with tifffile.TiffFile(tmp_path / name) as file:
            assert (file.series[0].kind, file.series[0].axes) == (kind, "TZCYX")
            assert_array_equal(file.asarray(), series, strict=True)
            if kind == "ome":
                pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
                sizes = [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"]
            else:
                assert file.imagej_metadata["unit"] == "\\u00B5m"
                x, y = file.pages[0].resolution
                sizes = [file.imagej_metadata["spacing"], 1 / y, 1 / x]
        assert_allclose(sizes, [1.5, 0.5, 0.25])


@pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])
def test_frames_stay_frames(tmp_path, kind):
    film = pattern("u2", 5, 6, 7)
    (tmp_path / "in.tif").write_bytes(tiff(film, metadata={"axes": "TYX"}, **{kind: True}))
    for name in ["out.tif", "out.ome.tif"]:
        run(tmp_path, f"{COPY} in.tif {name}").succeeded()
        with tifffile.TiffFile(tmp_path / name) as file:
            assert file.series[0].axes == "TYX"
            assert_array_equal(file.asarray(), film)


@pytest.mark.parametrize(
    "said, options, unit, sizes",
    [
        ({"unit": "um", "zunit": "nm", "spacing": 500}, {}, "um", [0.5, 0.5, 0.25]),
        ({"unit": "um", "yunit": "mm", "spacing": 3}, {}, "um", [3, 500, 0.25]),
        ({"spacing": 3}, {}, None, [3, 0.5, 0.25]),
        ({"spacing": 3}, {"resolution": None}, None, [3, 1, 1]),
        (None, {"resolutionunit": "NONE"}, None, [None, 0.5, 0.25]),
        (None, {"resolutionunit": "MILLIMETER"}, "mm", [None, 0.5, 0.25]),
        (None, {"resolutionunit": "MICROMETER"}, "\\u00B5m", [None, 0.5, 0.25]),
    ],
)
def test_each_way_to_state_a_voxel_size_survives(tmp_path, said, options, unit, sizes):
    options = {"resolution": (4, 2), **options}
    if said:
        options |= {"imagej": True, "metadata": {"axes": "ZYX", **said}}
    (tmp_path / "in.tif").write_bytes(tiff(pattern("u2", 5, 6, 7), **options))
    run(tmp_path, f"{COPY} in.tif out.tif").succeeded()
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        written, (x, y) = file.imagej_metadata or {}, file.pages[0].resolution
        assert (written.get("unit"), file.pages[0].resolutionunit) == (unit, 1)
        assert [written.get("spacing"), 1 / y, 1 / x] == pytest.approx(sizes)


def test_proportions_without_a_unit_pass_through_each_format(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(ramp()[..., 0], resolution=(4, 2), resolutionunit=1))
    for step in ["a.tif b.png", "b.png c.jpg", "c.jpg d.ome.tif"]:
        run(tmp_path, f"{COPY} {step}").succeeded()
    with tifffile.TiffFile(tmp_path / "d.ome.tif") as file:
        x, y = file.pages[0].resolution
        assert file.is_ome and (x / y, file.pages[0].resolutionunit) == (pytest.approx(2), 1)


@pytest.mark.parametrize("source", ["jpeg", "png", "webp"])
def test_a_density_that_only_exif_has_survives(tmp_path, source):
    block = Image.Exif()
    block.update({282: 300.0, 283: 150.0, 296: 2})
    (tmp_path / "in").write_bytes(pillow(ramp(), source, exif=block))
    run(tmp_path, f"{COPY} in out.jpg").succeeded()
    with Image.open(tmp_path / "out.jpg") as picture:
        assert picture.info["dpi"] == (300, 150)


@pytest.mark.parametrize("source", ["jpeg", "png", "tiff"])
def test_profile_and_density_survive(tmp_path, source):
    (tmp_path / "in").write_bytes(pillow(ramp(), source, icc_profile=SRGB, dpi=(254, 127)))
    for name in ["out.jpg", "out.png", "out.tif", "out.webp"]:
        run(tmp_path, f"{COPY} in {name}").succeeded()
        with Image.open(tmp_path / name) as picture:
            assert picture.info["icc_profile"] == SRGB
            if name != "out.webp":
                assert_allclose(np.array(picture.info["dpi"], "f8"), (254, 127), rtol=1e-6)


@pytest.mark.parametrize(
    "chunks",
    [
        {b"gAMA": (100_000).to_bytes(4, "big"), b"cHRM": bytes([0, 0, 120, 7] * 8)},
        {b"sRGB": b"\1", b"gAMA": (45_455).to_bytes(4, "big")},
        {b"cICP": bytes([9, 16, 0, 1])},
    ],
)
@pytest.mark.parametrize(
    ("command", "dropped"),
    [
        ("resize in.png out.png --scale 0.5", []),
        ("match in.png in.png --draw out.png", []),
        ("resize in.png out.png --scale 0.5 --type u8 --levels 16,235", [b"cICP"]),
    ],
)
def test_a_png_keeps_its_colour_space(tmp_path, chunks, command, dropped):
    info = PngImagePlugin.PngInfo()
    for name, data in chunks.items():
        info.add(name, data)
    (tmp_path / "in.png").write_bytes(pillow(ramp(), "PNG", pnginfo=info))
    run(tmp_path, command).succeeded()
    header = (tmp_path / "out.png").read_bytes().partition(b"IDAT")[0]
    for name in [b"gAMA", b"cHRM", b"sRGB", b"cICP"]:
        is_kept = name in chunks and name not in dropped
        assert name + chunks[name] in header if is_kept else name not in header


@pytest.mark.parametrize("name", ["out.png", "out.webp", "out.bmp", "out.jpg"])
def test_one_channel_is_written_as_grey(tmp_path, name):
    grey = ramp()[..., 0]
    np.save(tmp_path / "in.npy", grey[..., None])
    run(tmp_path, f"{COPY} in.npy {name} --channel-axis -1").succeeded()
    with Image.open(tmp_path / name) as picture:
        written = np.asarray(picture.convert("L"), "f4")
    assert_allclose(written, grey, atol=3 if name == "out.jpg" else 0)


def test_the_width_asked_for_is_the_displayed_width(tmp_path):
    (tmp_path / "in.jpg").write_bytes(CONTENTS["sideways.jpg"])
    run(tmp_path, "resize in.jpg out.jpg --width 12 --quality 100").succeeded()
    with Image.open(tmp_path / "out.jpg") as small:
        assert small.info["icc_profile"] == SRGB and not small.getexif()
        # It was stored on its side, with 300 to the inch along the stored x.
        assert small.info["dpi"] == (75, 150)
        upright = oxel.resize(ramp(), (8, 12), channel_axis=-1)
        assert_allclose(np.asarray(small, "f4"), upright, atol=4)


def test_what_is_no_file_is_named(tmp_path):
    (tmp_path / "link.png").symlink_to("/dev/zero")
    errors = run(tmp_path, f"{COPY} link.png missing.png \x1b[2J.png out/").errors
    assert "\\u{1b}[2J.png: No such file" in errors
    assert "link.png: not a regular file" in errors and "missing.png: No such file" in errors
