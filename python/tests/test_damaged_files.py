"""Damaged files get an error, under a cap on memory and time, and never pass for whole."""

import random
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from command import COPY, run

pytest.importorskip("imagecodecs")
from samples import SAMPLES, pattern, tiff

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

READABLE = [sample for sample in SAMPLES if not isinstance(sample.expected, str)]
CONTENTS = {sample.name: sample.contents for sample in SAMPLES}
COPIES_OF_EACH = 25


def convert(folder, files, memory):
    """Turns `files` into .npy files in `out`, and gives the message for each that failed."""
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    done = run(folder, f"{COPY} . out --format npy", memory=memory, OXEL_SCRATCH="nowhere")
    *lines, last = done.errors.splitlines()
    assert done.status == 1 and "inputs failed" in last and "panicked" not in done.errors, last
    assert all(line.startswith("error: ") for line in lines)
    return dict(line.removeprefix("error: ").removeprefix("./").split(": ", 1) for line in lines)


def test_a_file_cut_short_is_refused_or_complete(tmp_path):
    cuts = {
        f"{sample.name} {length}": (sample, length)
        for sample in READABLE
        for length in np.linspace(0, len(sample.contents) - 1, COPIES_OF_EACH, dtype=int)
    }
    files = {
        name + Path(sample.name).suffix: sample.contents[:length]
        for name, (sample, length) in cuts.items()
    }
    convert(tmp_path, files, 256 << 20)
    for path in (tmp_path / "out").iterdir():
        sample, _ = cuts[path.stem]
        values = np.load(path).astype("f8")
        assert values.shape == sample.expected.shape, path.stem
        assert np.abs(values - sample.expected).max() <= sample.tolerance, path.stem


def test_changed_bytes_never_crash(tmp_path):
    files, rng = {}, random.Random(0)
    for sample in READABLE:
        for copy in range(COPIES_OF_EACH):
            damaged = bytearray(sample.contents)
            for _ in range(rng.randint(1, 3)):
                value = rng.choice([0, 1, 2, 0xFF, ord("0"), ord("9"), rng.randrange(256)])
                damaged[rng.randrange(min(len(damaged), 600))] = value
            files[f"{sample.name} {copy}{Path(sample.name).suffix}"] = damaged
    assert len(convert(tmp_path, files, 256 << 20)) > len(files) / 5


def replaced(name, old, new):
    """A sample with `new` written over it where `old` starts."""
    at = CONTENTS[name].index(old)
    return CONTENTS[name][:at] + new + CONTENTS[name][at + len(new) :]


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + bytes(4)


def described(text):
    return tiff(pattern("u1", 6, 7), description=text, metadata=None)


def directories(count, width, height, *, strips=1, compression=1, loops=False, more=()):
    """A TIFF whose `count` pages of bytes all have the same `strips`, which hold nothing useful."""
    table = 8 if strips > 1 else 4
    tags = {256: width, 257: height, 258: 8, 259: compression, 262: 1, 278: height // strips}
    entries = [(tag, 4, 1, value) for tag, value in (tags | dict(more)).items()]
    entries += [
        (tag + (322 in dict(more)) * gap, 4, strips, table) for tag, gap in [(273, 51), (279, 46)]
    ]
    directory = struct.pack("<H", len(entries)) + b"".join(
        struct.pack("<HHII", *e) for e in entries
    )
    first, step = 8 + 4 * strips, len(directory) + 4
    nexts = [first + page * step for page in range(1, count)] + [first if loops else 0]
    start = b"II*\0" + struct.pack("<I", first) + struct.pack("<I", 4) * strips
    return start + b"".join(directory + struct.pack("<I", next) for next in nexts)


def test_absurd_headers_are_refused_in_little_memory(tmp_path):
    huge, imagej = 2**32 - 1, "imagej_one_directory.tif"
    offsets = struct.pack("<HH", 273, 4)
    cases = {
        "sides.jpg": (replaced("progressive.jpg", b"\0\x10\0\x18", b"\xff" * 4), "claims shape"),
        "sides.bmp": (replaced("opencv.bmp", b"\7\0\0\0\6\0", b"\xff\xff\0\0\xff\xff"), "claims"),
        "sides.tif": (directories(1, huge, huge), f"claims shape [{huge}, {huge}]"),
        "pages.tif": (directories(1000, 30_000, 30_000, compression=8), "claims shape [1000, "),
        "tiles.tif": (directories(1, 1, 1, more={322: huge, 323: huge}), "claims shape"),
        "shared_tags.tif": (directories(5000, 1, 10**5, strips=10**5), "pages overlap"),
        "long_tag.tif": (
            replaced("u1.tif", offsets + b"\1\0\0", offsets + b"\1\0\x70"),
            "too many",
        ),
        "long_exif.webp": (replaced("orientation_2.webp", b"EXIF", b"EXIF\0\0\0\xff"), "cut short"),
        "canvas.webp": (replaced("orientation_2.webp", b"\6\0\0\5", b"\6\0\0\5\0\x80"), "memory"),
        "circle.tif": (directories(3, 1, 1, loops=True), "cycle"),
        "images.tif": (replaced(imagej, b"images=3\n", b"images=999999999999\n"), "cut short"),
        "one_more.tif": (replaced(imagej, b"images=3", b"images=4"), "cut short"),
        "lost_page.tif": (
            replaced("imagej_hyperstack.tif", b"images=24", b"images=25"),
            "cut short",
        ),
        "nested_xml.tif": (described("<OME>" + "<a>" * 10**5 + "</OME>"), "OME-XML is broken"),
        "entities.tif": (described('<!DOCTYPE OME [<!ENTITY a "b">]><OME>&a;</OME>'), "broken"),
        "sides.npy": (npy("(99999999999,)"), "cut short"),
        "overflow.npy": (npy("(4294967296, 4294967296)"), "overflows"),
        "nested.npy": (npy("(" * 200), "only arrays of"),
        "axes.npy": (npy((1,) * 3000), "over 64 axes"),
        "header.npy": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "cut short"),
    }
    files = {f"{name}{Path(name).suffix}": contents for name, (contents, _) in cases.items()}
    messages = convert(tmp_path, files, 128 << 20)
    for name, (_, reason) in zip(files, cases.values(), strict=True):
        assert reason in messages[name], name
