"""Writes the sample files in this folder with the real tifffile, Pillow and NumPy.

Each holds `pattern`, which tests/src/io/ computes for itself. To write them again:

    pip install numpy pillow tifffile imagecodecs && python tests/golden/files/generate.py
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import tifffile
from PIL import Image, ImageCms

HERE = Path(__file__).parent
ORIENTATION_TAG = 274
# What to store so that each orientation displays as the pattern.
STORED_FOR_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def pattern(dtype: str, *shape: int) -> npt.NDArray[np.generic]:
    """37 i mod 251 at flat index i, spread so that byte order and sign matter."""
    kind = np.dtype(dtype)
    values = np.arange(np.prod(shape)).reshape(shape) * 37 % 251
    if kind.kind == "f":
        return np.asarray((values - 100) / 4, kind)
    if kind.kind == "i":
        values -= 125
    return np.asarray(values * (1 if kind.itemsize == 1 else 200), kind)


def ramp() -> npt.NDArray[np.uint8]:
    """Smooth colours, 16 rows by 24 columns, for the lossy formats."""
    y, x = np.mgrid[:16, :24]
    return np.dstack([40 + 8 * x, 60 + 8 * y, 200 - 4 * x - 2 * y]).astype(np.uint8)


def exif(orientation: int) -> Image.Exif:
    block = Image.Exif()
    block[ORIENTATION_TAG] = orientation
    return block


def write_tiffs() -> None:
    def write(name: str, data: npt.NDArray[np.generic], **options: object) -> None:
        tifffile.imwrite(HERE / f"{name}.tif", data, **{"photometric": "minisblack", **options})

    write("f32_stack", pattern("f4", 5, 6, 7))
    write("u16_big_endian", pattern("u2", 5, 6, 7), byteorder=">", metadata=None)
    write("i16_bigtiff", pattern("i2", 5, 6, 7), bigtiff=True)
    write("u16_tiled_deflate", pattern("u2", 2, 20, 35), tile=(16, 16), compression="zlib")
    write("u16_lzw", pattern("u2", 6, 7), compression="lzw", predictor=True, rowsperstrip=4)
    write("f32_predictor", pattern("f4", 6, 7), compression="zlib", predictor=True)
    write("i8_packbits", pattern("i1", 6, 7), compression="packbits")
    write("i32", pattern("i4", 6, 7))
    write("f64", pattern("f8", 6, 7))
    write("f16", pattern("f2", 6, 7))
    write("time_series", pattern("u1", 2, 5, 6, 7))
    write("rgb_stack", pattern("u1", 2, 6, 7, 3), photometric="rgb")
    planes = np.moveaxis(pattern("u2", 6, 7, 3), -1, 0)
    write("rgb_planar", planes, photometric="rgb", planarconfig="separate")
    write("grey_alpha", pattern("u1", 6, 7, 2), extrasamples=["unassalpha"])
    half_clear = np.tile(np.array([100, 50, 0, 128], np.uint8), (2, 2, 1))
    write("premultiplied", half_clear, photometric="rgb", extrasamples=["assocalpha"])
    write("white_is_zero", 255 - pattern("u1", 6, 7), photometric="miniswhite")
    write("bilevel", pattern("u1", 6, 11) > 125)
    write("ramp_jpeg", ramp(), photometric="rgb", compression="jpeg", compressionargs={"level": 98})
    turned = np.rot90(pattern("u1", 6, 7))
    write("orientation_6", turned, extratags=[(ORIENTATION_TAG, "H", 1, 6)], resolution=(300, 150))

    imagej = {"imagej": True, "resolution": (4, 2)}
    sizes = {"unit": "\\u00B5m", "spacing": 1.5}
    one_directory = {"truncate": True, "byteorder": ">", "metadata": {"axes": "ZYX", **sizes}}
    write("imagej_one_directory", pattern("u2", 5, 6, 7), **imagej, **one_directory)
    stains = np.moveaxis(pattern("u2", 5, 6, 7, 2), -1, 1)
    write("imagej_channels", stains, **imagej, metadata={"axes": "ZCYX", **sizes})
    ome_sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1500}
    ome = {"axes": "CZYX", "PhysicalSizeZUnit": "nm", **ome_sizes}
    write("channels.ome", np.moveaxis(stains, 1, 0), metadata=ome)

    with tifffile.TiffWriter(HERE / "with_thumbnail.tif") as file:
        file.write(pattern("u1", 6, 7), metadata=None)
        file.write(pattern("u1", 2, 2), metadata=None, subfiletype=1)
    with tifffile.TiffWriter(HERE / "unequal_pages.tif") as file:
        file.write(pattern("u1", 6, 7), metadata=None)
        file.write(pattern("u1", 2, 2), metadata=None)


def write_pictures() -> None:
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    (HERE / "srgb.icc").write_bytes(srgb)
    rgb = Image.fromarray(pattern("u1", 6, 7, 3))
    palette = rgb.quantize(64, dither=Image.Dither.NONE)
    palette.save(HERE / "palette.png")
    palette.save(HERE / "palette.tif")
    rgb.save(HERE / "rgb.bmp")
    rgb.save(HERE / "rgb.png", icc_profile=srgb, dpi=(254, 127))
    rgb.save(HERE / "rgb.tif", icc_profile=srgb, dpi=(254, 127), compression="tiff_lzw")
    rgb.save(HERE / "animated.png", save_all=True, append_images=[rgb.rotate(180)])
    Image.fromarray(pattern("u1", 6, 7, 2)).save(HERE / "grey_alpha.png")
    Image.fromarray(pattern("u2", 6, 7)).save(HERE / "u16.png")
    Image.fromarray(pattern("u1", 6, 11) > 125).save(HERE / "bilevel.png")
    Image.fromarray(pattern("u1", 6, 7, 4)).save(HERE / "rgba.webp", lossless=True, exact=True)
    for orientation, stored in STORED_FOR_ORIENTATION.items():
        rgb.transpose(stored).save(HERE / f"orientation_{orientation}.png", exif=exif(orientation))

    photo = Image.fromarray(ramp())
    fine = {"quality": 98, "subsampling": 0}
    sideways = photo.transpose(STORED_FOR_ORIENTATION[6])
    sideways.save(
        HERE / "ramp_sideways.jpg", exif=exif(6), icc_profile=srgb, dpi=(300, 150), **fine
    )
    photo.save(HERE / "ramp_progressive.jpg", progressive=True, **fine)
    photo.convert("CMYK").save(HERE / "ramp_cmyk.jpg", **fine)
    photo.save(HERE / "ramp_lossy.webp", quality=100)


def write_arrays() -> None:
    np.save(HERE / "fortran.npy", np.asfortranarray(pattern("f4", 5, 6, 7)))
    np.save(HERE / "big_endian.npy", pattern(">i8", 6, 7))
    np.save(HERE / "f16.npy", pattern("f2", 6, 7))
    np.save(HERE / "bool.npy", pattern("u1", 6, 11) > 125)
    np.save(HERE / "complex.npy", np.zeros(2, np.complex64))
    np.save(HERE / "records.npy", np.zeros(2, [("y", "f4"), ("x", "f4")]))


if __name__ == "__main__":
    write_tiffs()
    write_pictures()
    write_arrays()
