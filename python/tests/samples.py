"""Small files as tifffile, Pillow, OpenCV and NumPy write them, and what each must be read as.

`python samples.py FOLDER` writes them all, as seeds for the fuzzer.
"""

import io
import sys
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image, ImageCms

ORIENTATION_TAG = 274
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# What to store so that each orientation displays upright.
STORED_FOR_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@dataclass
class Sample:
    name: str
    contents: bytes
    # The values, in the order (t,) (z,) y, x (, channel), or words of the message that refuses it.
    expected: np.ndarray | str
    tolerance: int = 0


def pattern(dtype, *shape):
    """37 i mod 251 at flat index i, spread so that byte order and sign matter."""
    kind = np.dtype(dtype)
    values = np.arange(np.prod(shape)).reshape(shape) * 37 % 251
    if kind.kind == "f":
        return np.asarray((values - 100) / 4, kind)
    if kind.kind == "i":
        values -= 125
    return np.asarray(values * (1 if kind.itemsize == 1 else 200), kind)


def ramp():
    """Smooth colours, 16 rows by 24 columns, for the lossy formats."""
    y, x = np.mgrid[:16, :24]
    return np.dstack([40 + 8 * x, 60 + 8 * y, 200 - 4 * x - 2 * y]).astype(np.uint8)


def exif(orientation):
    block = Image.Exif()
    block[ORIENTATION_TAG] = orientation
    return block


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def tiff(data, **options):
    return written(tifffile.imwrite, data, **{"photometric": "minisblack", **options})


def pages(*each, **options):
    """A TIFF from one call of `write` for each (array, options)."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **options) as writer:
        for data, own in each:
            writer.write(data, **{"photometric": "minisblack", **own})
    return file.getvalue()


def pillow(picture, format, **options):
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    return written(picture.save, format, **options)


def tiff_layouts():
    def case(name, data, expected=None, tolerance=0, **options):
        expected = data if expected is None else expected
        return Sample(f"{name}.tif", tiff(data, **options), expected, tolerance)

    for dtype in ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"]:
        yield case(dtype, pattern(dtype, 2, 6, 7))
    yield case("f2", pattern("f2", 6, 7), pattern("f4", 6, 7))
    yield case("big_endian", pattern("i2", 5, 6, 7), byteorder=">", metadata=None)
    yield case("bigtiff", pattern("f4", 5, 6, 7), bigtiff=True, rowsperstrip=4)
    yield case("series", pattern("u1", 2, 5, 6, 7))
    for codec, dtype, options in [
        ("lzw", "u2", {"predictor": True, "rowsperstrip": 7}),
        ("zlib", "f4", {"predictor": True}),
        ("zlib", "f8", {"predictor": True, "tile": (16, 16), "byteorder": ">"}),
        ("zstd", "u2", {"predictor": True, "rowsperstrip": 7, "byteorder": ">", "bigtiff": True}),
        ("zstd", "f4", {"predictor": True, "tile": (16, 16)}),
        ("packbits", "i1", {}),
        (None, "u2", {"tile": (16, 32)}),
    ]:
        yield case(f"{codec}_{dtype}", pattern(dtype, 2, 18, 21), compression=codec, **options)
    for bits in [10, 12, 14]:
        values = pattern("u2", 2, 18, 21) % (1 << bits)
        yield case(f"{bits}_bits", values, bitspersample=bits, rowsperstrip=5)
    values = pattern("u2", 18, 21, 3) % 4096
    yield case("12_bits_tiled", values, bitspersample=12, tile=(16, 16), photometric="rgb")
    nibbles = pattern("u1", 6, 7) % 16
    yield case("4_bits", nibbles, 17 * nibbles, bitspersample=4)
    bits = pattern("u1", 18, 21) > 125
    yield case("bilevel", bits, bits * np.uint8(255), tile=(16, 16))
    tile = pattern("u1", 16, 16)
    sparse = tiff(iter([tile, None]), shape=(16, 32), dtype="u1", tile=(16, 16))
    yield Sample("sparse.tif", sparse, np.hstack([tile, 0 * tile]))
    for dtype in ["i2", "f2"]:
        tile, no_data = pattern(dtype, 16, 16), [(42113, "s", 0, "-999")]
        layout = {"shape": (16, 30), "dtype": dtype, "tile": (16, 16), "extratags": no_data}
        whole = np.hstack([tile, np.full_like(tile, -999)])[:, :30].astype(
            dtype.replace("f2", "f4")
        )
        yield Sample(f"sparse_{dtype}.tif", tiff(iter([tile, None]), **layout), whole)
    tile = pattern("i2", 16, 16)
    layout = {"shape": (2, 16, 16), "dtype": "i2", "tile": (16, 16), "compression": "zlib"}
    contents = tiff(iter([tile, None]), extratags=[(42113, "s", 0, "-9", True)], **layout)
    yield Sample("sparse_pages.tif", contents, np.stack([tile, 0 * tile - 9]))
    yield case("booleans", bits, bits * np.uint8(255), photometric=None)
    yield case("bilevel_wide_tile", bits, bits * np.uint8(255), tile=(16, 32))

    colour, rgb = pattern("u2", 18, 21, 3), {"photometric": "rgb"}
    planes, planar = np.moveaxis(colour, -1, 0), {"planarconfig": "separate"}
    yield case("rgb_stack", pattern("u1", 2, 6, 7, 3), **rgb)
    yield case("rgb_planar", planes, colour, rowsperstrip=5, software="GDAL", metadata=None, **rgb)
    yield case("rgb_planar_named", planes, colour, metadata={"axes": "SYX"}, **rgb)
    yield case("planes_or_slices", planes, "pass --channel-axis -3", **rgb)
    yield case("bands_planar_tiled", planes, colour, tile=(16, 16), compression="zlib", **planar)
    yield case("rgb_and_more", pattern("u1", 6, 7, 5), extrasamples=[0, 0], **rgb)
    yield case("grey_alpha", pattern("u1", 6, 7, 2), extrasamples=["unassalpha"])
    half_clear, straight = (
        np.tile(np.uint8([r, g, 0, 128]), (2, 2, 1)) for r, g in [(100, 50), (199, 100)]
    )
    yield case("premultiplied", half_clear, straight, extrasamples=["assocalpha"], **rgb)
    grey = pattern("u2", 6, 7)
    yield case("white_is_zero", ~grey, grey, photometric="miniswhite")
    table, indices = pattern("u1", 3, 256), pattern("u1", 2, 6, 7)
    palette = {"photometric": "palette", "colormap": table * np.uint16(257), "bigtiff": True}
    yield case("palette", indices, table.T[indices], **palette)
    yield case("jpeg", ramp(), None, 8, compression="jpeg", compressionargs={"level": 98}, **rgb)
    yield case("webp", ramp(), compression="webp", **rgb)
    tiled = {"tile": (16, 16), **rgb}
    fine = {"compression": "jpeg", "compressionargs": {"level": 98}, "subsampling": (1, 1)}
    yield case("jpeg_tiled", ramp(), None, 8, **fine, **tiled)
    yield case("jpeg_bands", ramp(), None, 8, **fine, planarconfig="contig")
    mostly_opaque = np.dstack([ramp(), np.full((16, 24), 255, "u1")])
    mostly_opaque[0, -1, 3] = 9
    yield case("webp_opaque_tile", mostly_opaque, compression="webp", **tiled)
    yield case("turned", np.rot90(grey), grey, extratags=[(ORIENTATION_TAG, "H", 1, 6)])

    plain, small = {"metadata": None}, grey[:2, :2]
    thumbnail = (small, plain | {"subfiletype": 1})
    yield Sample("thumbnails.tif", pages(thumbnail, (grey, plain), thumbnail), grey)
    mask = (grey > 9000, plain | {"photometric": "mask", "subfiletype": 4, "compression": "zlib"})
    alpha = np.where(grey > 9000, 65535, 0).astype("u2")
    yield Sample("masked.tif", pages((grey, plain), mask, thumbnail), np.dstack([grey, alpha]))
    shows_all = (grey >= 0, mask[1])
    yield Sample("mask_of_nothing.tif", pages((grey, plain), shows_all), grey)
    photo, bands = pattern("u1", 6, 7, 3), plain | {"planarconfig": "contig"}
    cut_out = np.dstack([photo, alpha.astype("u1")])
    yield Sample("masked_rgb.tif", pages((photo, plain | rgb), mask), cut_out)
    yield Sample("masked_bands.tif", pages((photo, bands), mask), "only beside a no-data value")
    for dtype, own, missing in [("f4", [], np.nan), ("i2", [], -32768), ("u1", ["7"], 7)]:
        values, tags = pattern(dtype, 6, 7), {"extratags": [(42113, "s", 0, text) for text in own]}
        holed = np.where(alpha, values, missing).astype(dtype)
        yield Sample(f"masked_{dtype}.tif", pages((values, plain | tags), mask), holed)
    glass = pattern("u1", 6, 7, 4)
    cut_glass = np.dstack([glass[..., :3], glass[..., 3] * (alpha > 0)])
    yield Sample("masked_rgba.tif", pages((glass, plain | rgb), mask), cut_glass)
    classes, no_data = indices[0], [(42113, "s", 0, "37")]
    seen = np.dstack([table.T[classes], np.where(classes == 37, 0, 255).astype("u1")])
    yield case("palette_no_data", classes, seen, extratags=no_data, **palette)
    yield Sample("appended.tif", pages((grey, {}), (~grey, {})), np.stack([grey, ~grey]))
    yield Sample("unequal.tif", pages((grey, plain), (small, plain)), "page 2 holds u16 of shape")
    raw = pages((small, plain | {"subfiletype": 1, "subifds": 1}), (grey, plain))
    yield Sample("camera_raw.tif", raw, "camera's raw file")
    yield case("lzma", grey, "LZMA, 34925) is not read; save it with Deflate", compression="lzma")
    for name, tile in [("volumetric", None), ("volumetric_tiled", (16, 16, 16))]:
        yield case(name, pattern("u1", 5, 6, 7), "(ImageDepth)", volumetric=True, tile=tile)
    yield case("complex", np.zeros((6, 7), "c8"), "complex samples")
    yield case("lab", ramp(), "save it as grey or RGB", photometric="cielab")


def microscope_stacks():
    series = pattern("u2", 2, 3, 6, 7, 4)
    volume, stained = series[0, ..., 0], series[0]

    def stored(axes, data=series):
        return data.transpose(["TZYXC"[5 - data.ndim :].index(axis) for axis in axes])

    def imagej(name, data, expected, axes="ZYX", more=None, **options):
        metadata = {"axes": axes, **(more or {})}
        return Sample(
            f"imagej_{name}.tif", tiff(data, imagej=True, metadata=metadata, **options), expected
        )

    yield imagej("one_directory", volume, volume, truncate=True, byteorder=">")
    yield imagej("hyperstack", stored("TZCYX"), series, "TZCYX")
    yield imagej("hyperstack_one_directory", stored("TZCYX"), series, "TZCYX", truncate=True)
    yield imagej("compressed", stored("ZCYX", stained), stained, "ZCYX", compression="zlib")
    yield imagej(
        "rgb", pattern("u1", 2, 6, 7, 3), pattern("u1", 2, 6, 7, 3), "ZYXS", photometric="rgb"
    )
    counts, fire = pattern("u1", 5, 6, 7), pattern("u2", 3, 256)
    yield imagej("lookup_table", counts, counts, photometric="palette", colormap=fire)
    signed = pattern("i2", 5, 6, 7)
    calibration = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    yield imagej("signed", signed.view("u2") ^ 0x8000, signed, more=calibration, truncate=True)

    for axes in ["TZCYX", "CZTYX", "ZTCYX"]:
        yield Sample(
            f"{axes}.ome.tif", tiff(stored(axes), ome=True, metadata={"axes": axes}), series
        )
    yield Sample(
        "named_axes.tif", tiff(stored("CZYX", stained), metadata={"axes": "CZYX"}), stained
    )
    colour = pattern("u1", 2, 6, 7, 3)
    contents = tiff(colour, ome=True, photometric="rgb", metadata={"axes": "ZYXS"})
    yield Sample("rgb.ome.tif", contents, colour)
    each = [(stored("ZCYX", one), {"metadata": {"axes": "ZCYX"}}) for one in series]
    yield Sample("positions.ome.tif", pages(*each, ome=True), series)
    level = (volume[:, ::2, ::2], {"subfiletype": 1})
    yield Sample(
        "pyramid.ome.tif",
        pages((volume, {"subifds": 1, "metadata": {"axes": "ZYX"}}), level, ome=True),
        volume,
    )
    stack, other = ({"metadata": {"axes": axes}} for axes in ["ZYX", "CYX"])
    unlike = pages((volume, stack), (volume[:2], other), ome=True)
    yield Sample("unlike_series.ome.tif", unlike, "images with different axes")
    thumbnail = (volume[0, ::2, ::2], {"metadata": {"Name": "thumbnail"}})
    yield Sample("thumbnail.ome.tif", pages((volume, stack), thumbnail, ome=True), volume)
    alike = (volume, {"metadata": {"axes": "ZYX", "Name": "thumbnails"}})
    twice = np.stack([volume, volume])
    yield Sample("no_thumbnail.ome.tif", pages((volume, stack), alike, ome=True), twice)
    planar = {"photometric": "rgb", "planarconfig": "separate", "metadata": {"axes": "TSYX"}}
    yield Sample(
        "planar_one_directory.tif", tiff(series[..., 0], truncate=True, **planar), "cut short"
    )
    with Image.open(io.BytesIO(tiff(volume, imagej=True))) as first:
        yield Sample("one_slice.tif", pillow(first, "tiff", compression="tiff_lzw"), volume[0])
    planes = "".join(f'<TiffData FirstZ="{z}" IFD="{page}"/>' for page, z in enumerate([2, 0, 1]))
    xml = f'<OME><Image><Pixels SizeZ="3" SizeC="1" SizeT="1">{planes}</Pixels></Image></OME>'
    yield Sample(
        "as_acquired.ome.tif", tiff(volume[[2, 0, 1]], description=xml, metadata=None), volume
    )

    planes = stored("ZCYX", stained)
    yield Sample("one_sample.tif", tiff(planes[..., None], metadata={"axes": "ZCYXS"}), stained)
    frames = [(frame, {"metadata": {"axes": "CYX"}}) for frame in planes]
    yield Sample("appended_channels.tif", pages(*frames), stained)
    yield Sample("appended_stacks.tif", pages(*each), series)
    yield Sample("appended_unlike.tif", pages(frames[0], (planes[1], {})), "counts 4 planes")

    def ome(name, data, sizes, expected, places=""):
        xml = f'<OME UUID="a"><Image><Pixels {sizes}>{places}</Pixels></Image></OME>'
        return Sample(f"{name}.ome.tif", tiff(data, description=xml, metadata=None), expected)

    yield ome("cut_short", volume, 'SizeZ="6"', "counts 6 planes, but it holds 3")
    places = "".join(
        f'<TiffData FirstT="{t}" FirstZ="{z}" FirstC="{c}"><UUID>{"ab"[t]}</UUID></TiffData>'
        for t, z, c in np.ndindex(2, 3, 4)
    )
    sizes = 'SizeT="2" SizeZ="3" SizeC="4"'
    yield ome("one_of_a_set", planes, sizes, stained, places)
    yield ome("one_of_a_set_cut_short", planes[:2], sizes, "counts 12 planes", places)


def pictures():
    colour, grey, bits = pattern("u1", 6, 7, 3), pattern("u2", 6, 7), pattern("u1", 6, 11) > 125
    rgb, rgba, white = Image.fromarray(colour), pattern("u1", 6, 7, 4), bits * np.uint8(255)
    palette = Image.fromarray(np.arange(6 * 7, dtype="u1").reshape(6, 7))
    palette.putpalette(colour.tobytes())
    for format in ["png", "tiff", "bmp"]:
        yield Sample(f"été à Orléans.{format.upper()}", pillow(rgb, format), colour)
        yield Sample(f"pillow_palette.{format}", pillow(palette, format), colour)
    for format in ["png", "tiff"]:
        for name, data in [("u16", grey), ("grey_alpha", rgba[..., :2]), ("rgba", rgba)]:
            yield Sample(f"pillow_{name}.{format}", pillow(data, format), data)
        yield Sample(f"pillow_bilevel.{format}", pillow(bits, format), white)
    for format in ["png", "webp"]:
        for turn, stored in STORED_FOR_ORIENTATION.items():
            contents = pillow(rgb.transpose(stored), format, exif=exif(turn), lossless=True)
            yield Sample(f"orientation_{turn}.{format}", contents, colour)
        animated = pillow(rgb, format, save_all=True, append_images=[rgb.rotate(180)])
        yield Sample(f"animated.{format}", animated, "animated")
    clear = np.dstack([colour, np.where(np.asarray(palette) == 3, 0, 255).astype("u1")])
    yield Sample("palette_clear.png", pillow(palette, "png", transparency=3), clear)
    yield Sample("rgba.webp", pillow(rgba, "webp", lossless=True, exact=True), rgba)
    yield Sample("misnamed.jpg", pillow(rgb, "png"), colour)
    yield Sample("notes.png", b"not a picture", "not a PNG")

    inked = rgb.convert("CMYK")
    inked.putpixel((2, 3), (10, 100, 200, 90))
    yield Sample("cmyk.tif", pillow(inked, "tiff"), np.asarray(inked.convert("RGB")), 1)
    yield Sample("luma_chroma.tif", pillow(rgb.convert("YCbCr"), "tiff"), colour, 3)
    yield Sample(
        "grey_palette.tif",
        pillow(rgb.convert("L").convert("P"), "tiff"),
        np.asarray(rgb.convert("L")),
    )
    for codec in ["tiff_lzw", "tiff_adobe_deflate", "packbits"]:
        yield Sample(f"{codec}.tif", pillow(rgb, "tiff", compression=codec), colour)
    yield Sample(
        "pillow_jpeg.tif", pillow(ramp(), "tiff", compression="jpeg", quality=98), ramp(), 4
    )
    reverse = {"compression": "jpeg", "quality": 98, "tiffinfo": {266: 2}}
    yield Sample("jpeg_fill_order.tif", pillow(ramp(), "tiff", **reverse), ramp(), 4)
    yield Sample("fax.tif", pillow(bits, "tiff", compression="group4"), white)
    scanned = pillow(bits, "tiff", compression="group4", tiffinfo={266: 2, 262: 0})
    yield Sample(
        "scanned.tif", scanned, np.asarray(Image.open(io.BytesIO(scanned))) * np.uint8(255)
    )
    slices = pattern("f4", 3, 6, 7)
    rest = [Image.fromarray(one) for one in slices[1:]]
    yield Sample(
        "pillow_stack.tif", pillow(slices[0], "tiff", save_all=True, append_images=rest), slices
    )

    deep = pattern("u2", 6, 7, 4)
    for extension in ["png", "tif"]:
        contents = cv2.imencode(f".{extension}", deep[..., [2, 1, 0, 3]])[1].tobytes()
        yield Sample(f"opencv.{extension}", contents, deep)
    yield Sample("opencv_float.tif", cv2.imencode(".tif", slices[0])[1].tobytes(), slices[0])
    yield Sample("opencv.bmp", cv2.imencode(".bmp", colour[..., ::-1])[1].tobytes(), colour)


def photographs():
    photo, fine = Image.fromarray(ramp()), {"quality": 98, "subsampling": 0}
    plain = pillow(photo, "jpeg", **fine)
    tables = plain.index(b"\xff\xdb")
    sideways = photo.transpose(STORED_FOR_ORIENTATION[6])
    for name, contents in {
        "sideways": pillow(
            sideways, "jpeg", exif=exif(6), icc_profile=SRGB, dpi=(300, 150), **fine
        ),
        "progressive": pillow(photo, "jpeg", progressive=True, **fine),
        "cmyk": pillow(photo.convert("CMYK"), "jpeg", **fine),
        "kept_rgb": pillow(photo, "jpeg", keep_rgb=True, **fine),
        "restarts": pillow(photo, "jpeg", restart_marker_blocks=2, **fine),
        "two_views": pillow(photo, "mpo", save_all=True, append_images=[photo.rotate(180)], **fine),
        "with_a_film": plain + b"\0\0\0\x18ftypmp42" + bytes(range(256)),
        "padded": plain[:tables] + bytes(5) + plain[tables:],
    }.items():
        yield Sample(f"{name}.jpg", contents, ramp(), 3)
    # These halve the resolution of their colours.
    yield Sample("subsampled.jpg", pillow(photo, "jpeg", quality=98), ramp(), 8)
    yield Sample("lossy.webp", pillow(photo, "webp", quality=100), ramp(), 8)
    yield Sample("grey.jpg", pillow(ramp()[..., 0], "jpeg", quality=98), ramp()[..., 0], 2)


def arrays():
    volume = pattern("f4", 5, 6, 7)
    for name, data, expected in [
        ("fortran", np.asfortranarray(volume), volume),
        ("big_endian", pattern(">i8", 6, 7), pattern("i8", 6, 7)),
        ("halves", np.asfortranarray(volume, ">f2"), volume),
        ("booleans", volume > 0, (volume > 0).astype("u1")),
        ("complex", np.zeros(2, "c8"), "integers and floats"),
        ("records", np.zeros(2, [("y", "f4"), ("x", "f4")]), "integers and floats"),
        ("objects", np.array([None]), "integers and floats"),
    ]:
        yield Sample(f"{name}.npy", written(np.save, data), expected)
    yield Sample("version_3.npy", written(np.lib.format.write_array, volume, (3, 0)), volume)


SAMPLES = [*tiff_layouts(), *microscope_stacks(), *pictures(), *photographs(), *arrays()]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for sample in SAMPLES:
        (folder / sample.name).write_bytes(sample.contents)
