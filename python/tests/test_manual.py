"""Runs the examples of the README and docs/, each in a folder of small inputs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

markdown_it = pytest.importorskip("markdown_it")
tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
COMMAND = "import sys; from oxel._command import main; sys.exit(main())"
GPU_LIBRARIES = ["cupy", "torch"]


def blocks(page, *languages):
    tokens = markdown_it.MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [t for t in tokens if t.type == "fence" and t.info.split(",")[0] in languages]


def place(page, block):
    return f"{page.name}:{block.map[0] + 1}"


def gpu_libraries(block):
    return [name for name in GPU_LIBRARIES if re.search(rf"(import|from) {name}\b", block.content)]


def python_examples():
    """A page's blocks share their names, but one that needs a GPU library stands alone."""
    for page in PAGES:
        found = blocks(page, "python")
        if plain := [block for block in found if not gpu_libraries(block)]:
            yield pytest.param(page, plain, id=page.name)
        for block in filter(gpu_libraries, found):
            yield pytest.param(page, [block], id=place(page, block))


def shell_examples():
    """The `oxel` commands of each block, and what it shows them to print. Others build."""
    for page in PAGES:
        for block in blocks(page, "sh", "console"):
            lines = block.content.replace("\\\n", "")
            if commands := re.findall(r"^(?:\$ )?(oxel .*)", lines, re.MULTILINE):
                printed = re.sub(r"(?m)^\$ .*\n", "", lines) if block.info == "console" else None
                yield pytest.param(commands, printed, id=place(page, block))


def rust_examples():
    """The guide's blocks are the files of a crate, which `cargo xtask example` runs."""
    for page in PAGES:
        if page.name != "writing-kernels.md":
            for block in blocks(page, "rust"):
                yield pytest.param(block.content, id=place(page, block))


def require_alike(text, expected):
    """The last digits of a number may depend on the processor."""
    parts, expected_parts = (re.split(r"(\d+(?:\.\d+)?)", each) for each in [text, expected])
    assert parts[::2] == expected_parts[::2], text
    numbers, expected_numbers = (np.float64(each[1::2]) for each in [parts, expected_parts])
    assert numbers == pytest.approx(expected_numbers, rel=1e-3), text


def blobs(shape, rng):
    """Noisy cells of random brightness, as bytes."""
    cells = rng.uniform(40, 215, [-(-side // 8) for side in shape])
    clean = np.kron(cells, np.ones([8] * len(shape)))[tuple(map(slice, shape))]
    return (clean + rng.normal(0, 8, shape)).clip(0, 255).astype(np.uint8)


@pytest.fixture
def inputs(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    photo = np.stack([blobs((96, 128), rng) for _ in range(3)], axis=-1)
    scene, scan = blobs((96, 128), rng), blobs((16, 32, 40), rng).astype(np.float32) / 255
    pictures = {
        **dict.fromkeys(
            ["photo.png", "photo.jpg", "in.jpg", "photos/a.jpg", "photos/b.png"], photo
        ),
        **dict.fromkeys(["scene.png", "noisy.png"], scene),
        "part.png": scene[20:44, 50:82],
    }
    Path("photos").mkdir()
    for name, samples in pictures.items():
        Image.fromarray(samples).save(name)
    Path("slices").mkdir()
    for index, plane in enumerate(scan):
        tifffile.imwrite(f"slices/{index}.tif", plane)
    tifffile.imwrite("scan.tif", scan)
    np.save("scan.npy", scan)


@pytest.mark.parametrize(("page", "examples"), list(python_examples()))
def test_python(page, examples, inputs, request):
    names = {"__name__": "__main__"}
    for block in examples:
        for library in gpu_libraries(block):
            request.getfixturevalue("real_gpu")
            pytest.importorskip(library)
        # The blank lines make a traceback point into the page.
        exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(("commands", "printed"), list(shell_examples()))
def test_shell(commands, printed, inputs):
    command = shlex.join([sys.executable, "-c", COMMAND])
    script = "\n".join([f'oxel() {{ {command} "$@"; }}', *commands])
    done = subprocess.run(["bash", "-euc", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    if printed is not None:
        require_alike(done.stdout, printed)


@pytest.mark.skipif("OXEL_RLIB" not in os.environ, reason="`cargo xtask test` names the library")
@pytest.mark.parametrize("code", list(rust_examples()))
def test_rust(code, inputs, tmp_path):
    library, page = Path(os.environ["OXEL_RLIB"]), tmp_path / "example.md"
    page.write_text(f"```rust\n{code}```\n", encoding="utf-8")
    rustdoc = ["rustdoc", "--test", page, "--edition=2024", "--test-run-directory", tmp_path]
    rustdoc += [f"--extern=oxel={library}", f"-Ldependency={library.with_name('deps')}"]
    done = subprocess.run(rustdoc, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and " 1 passed" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    lines = markdown_it.MarkdownIt().parse(page.read_text(encoding="utf-8"))
    tokens = [token for line in lines for token in line.children or []]
    targets = [urlsplit(token.attrGet("href") or token.attrGet("src") or "") for token in tokens]
    assert not [t.path for t in targets if not t.scheme and not (page.parent / t.path).exists()]
