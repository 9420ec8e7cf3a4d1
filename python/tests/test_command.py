"""The command as a program: its help, start and progress bar, and volumes larger than memory."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from command import COPY, ENVIRONMENT, arguments, run

import oxel

tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

# Less than the volume, which has 128 MiB.
MEMORY = 120 << 20


@pytest.fixture
def tmp_path(tmp_path):
    """pytest would keep these volumes for three runs."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def desk(tmp_path, rng):
    """A folder with the files that the examples name."""
    photo, volume = rng.integers(0, 256, (40, 48, 3), "u1"), rng.random((8, 12, 12), "f4")
    for folder in ["photos", "party", "frames", "slices"]:
        (tmp_path / folder).mkdir()
        for index in range(3):
            Image.fromarray(photo).save(tmp_path / folder / f"{index}.png")
    for name in ["photo.png", "photo.jpg", "in.png", "in.jpg", "scene.png", "clean.png"]:
        Image.fromarray(photo).save(tmp_path / name)
    for name in ["part.png", "eye.png"]:
        Image.fromarray(photo[5:14, 5:14]).save(tmp_path / name)
    tifffile.imwrite(tmp_path / "scan.tif", volume)
    np.save(tmp_path / "scan", volume)
    for name in ["keys", "scores", "ids"]:
        np.save(tmp_path / name, volume.ravel())
    (tmp_path / "table.txt").write_text("1 2\n")
    return tmp_path


def test_each_subcommand_has_examples_that_run(desk):
    def examples(page):
        return re.findall(r"^  oxel (.*?)(?: > .*)?$", page, re.MULTILINE)

    overview = run(desk, "--help").succeeded().out
    names = re.findall(r"^  (\S+)", overview.split("Commands:")[1].split("\n\n")[0], re.MULTILINE)
    lines = examples(overview)
    for name in set(names) - {"help"}:
        own = examples(run(desk, f"{name} --help", COLUMNS="80").succeeded().out)
        assert own and all(line.startswith(name) for line in own), name
        lines += own
    assert len(lines) > 20
    inputs = set(desk.rglob("*"))
    for line in set(lines):
        is_quiet = line.startswith(("devices", "completions"))
        run(desk, line if is_quiet else f"{line} --overwrite").succeeded()
    assert set(desk.rglob("*")) > inputs


def test_completions_know_subcommands_options_and_values(tmp_path):
    (tmp_path / "oxel.bash").write_text(run(tmp_path, "completions bash").succeeded().out)

    def complete(*words):
        script = f"""
            . oxel.bash; COMP_WORDS=(oxel {" ".join(words)}); COMP_CWORD={len(words)}
            _oxel oxel {words[-1]} {("oxel", *words)[-2]}; echo "${{COMPREPLY[@]}}"
        """
        return subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True).split()

    assert complete("den") == ["denoise"]
    assert complete("resize", "--wi") == ["--width"]
    assert complete("resize", "--filter", "lan") == ["lanczos"]


def test_a_small_picture_does_not_start_cuda(gpu, desk):
    driver = os.path.basename(os.environ.get("OXEL_CUDA_DRIVER", "libcuda.so"))
    check = f"print({driver!r} in open('/proc/self/maps').read())"
    for line in [
        "denoise photo.png a.png",
        "denoise photo.png b.png --method nlm",
        "sfego photo.png bands/",
        "match scene.png part.png",
        "red-eye in.jpg c.jpg",
        "resize photos small --width 20",
        "warp in.png d.png --rotate 30",
        "sort keys.npy e.npy",
    ]:
        assert run(desk, line, then=check).succeeded().out.endswith("False\n"), line
    line = f"noise in.png f.png --sigma 1 --device {gpu}"
    assert run(desk, line, then=check).succeeded().out == "True\n"


def parts_in(folder):
    return [name for name in os.listdir(folder) if name.endswith(".part")]


def test_files_are_written_side_by_side_under_a_progress_bar(tmp_path, rng):
    import pty

    for index in range(6):
        np.save(tmp_path / str(index), rng.integers(0, 256, (2000, 2000), "u1"))
    (tmp_path / "out").mkdir()
    screen, terminal = pty.openpty()
    line = arguments(f"{COPY} . out --format jpg")
    variables, at_once = ENVIRONMENT | {"TERM": "xterm"}, 0
    with subprocess.Popen(line, cwd=tmp_path, env=variables, stderr=terminal) as process:
        while process.poll() is None:
            at_once = max(at_once, len(parts_in(tmp_path / "out")))
            time.sleep(0.001)
    assert process.returncode == 0 and at_once > 1
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(screen, 4096)
    assert re.search(rb"% +\d of 6", shown)


@pytest.mark.parametrize("format", ["png", "tif"])
def test_files_that_unpack_to_much_take_turns(tmp_path, format):
    (tmp_path / "in").mkdir()
    Image.new("L", (6000, 6000)).save(tmp_path / f"in/0.{format}", compression="tiff_deflate")
    for index in range(1, 4):
        shutil.copy(tmp_path / f"in/0.{format}", tmp_path / f"in/{index}.{format}")

    def peak(inputs):
        line = f"{COPY} {inputs} out/ --format npy --overwrite --memory-limit 16M"
        status = run(tmp_path, line, then="print(open('/proc/self/status').read())").succeeded().out
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak("in") < 1.3 * peak(f"in/0.{format}")


@pytest.fixture(scope="module")
def volume():
    plane = np.random.default_rng(0).random((512, 512), "f4")
    return plane + np.arange(128, dtype="f4")[:, None, None]


@pytest.mark.parametrize("stored_as", ["npy", "tifffile", "fiji", "slices"])
def test_a_volume_larger_than_memory_goes_through(tmp_path, volume, stored_as):
    if stored_as == "npy":
        np.save(tmp_path / "in.npy", volume)
        line, read = "in.npy out.tif", tifffile.memmap
    elif stored_as == "slices":
        for index, plane in enumerate(volume):
            tifffile.imwrite(tmp_path / f"slice {index}.tif", plane)
        line, read = "--stack . out.tif", tifffile.memmap
    else:
        options = {"imagej": True, "byteorder": ">"} if stored_as == "fiji" else {}
        tifffile.imwrite(tmp_path / "in.tif", volume, metadata={"axes": "ZYX"}, **options)
        line, read = "in.tif out.npy", np.load
    run(tmp_path, f"{COPY} {line}", memory=MEMORY, OXEL_SCRATCH=".").succeeded()
    assert np.array_equal(read(tmp_path / line.split()[-1]), volume)


@pytest.mark.parametrize("name", ["out.npy", "out.tif"])
def test_channels_larger_than_memory_are_denoised_in_their_places(tmp_path, volume, name):
    stains = volume.reshape(64, 2, 512, 512)
    np.save(tmp_path / "in.npy", stains)
    line = f"denoise in.npy {name} --channel-axis 1 --weight 0.1 --iterations 2 --device cpu"
    run(tmp_path, line, memory=MEMORY, OXEL_SCRATCH=".").succeeded()
    result = np.load(tmp_path / name) if name == "out.npy" else tifffile.memmap(tmp_path / name)
    expected = oxel.fgp_tv(stains, 0.1, iterations=2, channel_axis=1, device="cpu")
    assert np.array_equal(result, expected)


@pytest.mark.parametrize("option", ["--weight-map", "--method fgp-dtv --weight 0.1 --reference"])
def test_a_companion_larger_than_memory_stays_in_its_file(tmp_path, volume, option):
    np.save(tmp_path / "in.npy", volume)
    line = f"denoise in.npy out.npy {option} in.npy --iterations 2 --device cpu"
    run(tmp_path, line, memory=MEMORY, OXEL_SCRATCH=".").succeeded()
    if option == "--weight-map":
        expected = oxel.fgp_tv(volume, volume, iterations=2, device="cpu")
    else:
        expected = oxel.fgp_dtv(volume, reference=volume, weight=0.1, iterations=2, device="cpu")
    assert np.array_equal(np.load(tmp_path / "out.npy"), expected)


def test_a_mask_of_another_shape_is_refused_unread(desk, volume):
    np.save(desk / "mask.npy", volume)
    done = run(desk, "match scene.png part.png --mask mask.npy", memory=MEMORY)
    assert done.status == 1 and "[128, 512, 512], but the template has [9, 9]" in done.errors


@pytest.mark.parametrize("name", ["HUP", "INT"])
def test_an_ignored_signal_stays_ignored(tmp_path, rng, name):
    np.save(tmp_path / "in.npy", rng.integers(0, 256, (2000, 2000), "u1"))
    ignoring = ["sh", "-c", f"trap '' {name}; echo; " + 'exec "$@"', "sh"]
    line = ignoring + arguments(f"{COPY} in.npy out.jpg")
    with subprocess.Popen(line, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        while process.poll() is None:
            process.send_signal(signal.Signals[f"SIG{name}"])
            time.sleep(0.001)
    assert process.returncode == 0 and (tmp_path / "out.jpg").exists()


@pytest.mark.parametrize("fault", ["interrupt", "full disk", "NaN"])
def test_a_mapped_output_that_fails_leaves_the_old_file(tmp_path, volume, fault):
    np.save(
        tmp_path / "in.npy", np.where(volume > 127.9, np.nan, volume) if fault == "NaN" else volume
    )
    (tmp_path / "out.npy").write_text("old")
    limits = f"ulimit -d {MEMORY >> 10};" + ("ulimit -f 99;" * (fault == "full disk"))
    line = "denoise in.npy out.npy --weight 1 --tolerance 0 --iterations 99999 --overwrite"
    with subprocess.Popen(
        ["sh", "-c", limits + 'exec "$@"', "sh", *arguments(f"{line} --device cpu")],
        cwd=tmp_path,
        env=ENVIRONMENT | {"RAYON_NUM_THREADS": "2", "OXEL_SCRATCH": "."},
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs, which this run may be, ignore it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        if fault == "interrupt":
            while not parts_in(tmp_path) and process.poll() is None:
                time.sleep(0.001)
            process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    status, words = {"interrupt": (130, ""), "full disk": (1, "too large"), "NaN": (1, "NaN")}[
        fault
    ]
    assert process.returncode == status and words in message, message
    assert sorted(os.listdir(tmp_path)) == ["in.npy", "out.npy"]
    assert (tmp_path / "out.npy").read_text() == "old"


def test_a_listed_stack_keeps_the_order_given(tmp_path):
    depths = [-20, -10, 0, 10]
    for depth in depths:
        np.save(tmp_path / f"z{depth}.npy", np.full((2, 5), depth, "i2"))
    names = " ".join(f"z{depth}.npy" for depth in depths)
    assert "--stack=listed" in run(tmp_path, f"{COPY} --stack {names} out.npy").errors
    run(tmp_path, f"{COPY} --stack=listed {names} out.npy").succeeded()
    assert np.load(tmp_path / "out.npy")[:, 0, 0].tolist() == depths


@pytest.mark.parametrize("line", ["match in.npy in.npy", "sfego in.npy bands --radius 1"])
def test_a_search_refuses_values_that_f32_would_flatten(tmp_path, rng, line):
    values = rng.integers(0, 255, (9, 9))
    np.save(tmp_path / "in.npy", values + 1e10)
    done = run(tmp_path, line)
    assert done.status == 1 and "f32 cannot tell apart; take off their offset" in done.errors
    np.save(tmp_path / "in.npy", values << 30)
    run(tmp_path, line).succeeded()


@pytest.mark.parametrize("link, output", [("out.npy", "out.npy"), ("out", "out/")])
def test_no_folder_is_made_behind_a_link(tmp_path, link, output):
    np.save(tmp_path / "in.npy", np.eye(5))
    (tmp_path / link).symlink_to("gone/x.npy")
    assert run(tmp_path, f"{COPY} in.npy {output} --overwrite").status == 1
    assert not (tmp_path / "gone").exists()


def test_two_names_of_one_output_are_refused(tmp_path):
    np.save(tmp_path / "in.npy", np.eye(5, dtype="u1"))
    (tmp_path / "here").symlink_to(".")
    for name in ["./z.tif", "here/z.tif"]:
        done = run(tmp_path, f"match in.npy in.npy --draw z.tif --scores {name} --overwrite")
        assert done.status == 1 and "name one file" in done.errors


def test_a_template_that_is_all_transparent_is_refused(tmp_path, rng):
    picture = rng.integers(0, 255, (6, 6, 4), "u1") * np.uint8([1, 1, 1, 0])
    np.save(tmp_path / "in.npy", picture)
    done = run(tmp_path, "match in.npy in.npy --channel-axis -1 --alpha")
    assert done.status == 1 and "`mask`" in done.errors


def test_errors_name_only_options_that_apply(tmp_path):
    np.save(tmp_path / "in.npy", np.zeros((9, 9, 3), "f4"))
    done = run(tmp_path, "red-eye in.npy out.png")
    assert done.status == 1 and "--type" not in done.errors
    assert "--type u8" in run(tmp_path, f"{COPY} in.npy out.png --channel-axis -1").errors
    done = run(tmp_path, "warp in.npy out.npy --rotate 9 --border edge --fill 1")
    assert done.status == 1 and "--fill is for --border constant" in done.errors


@pytest.mark.parametrize(
    "dtype, options, span",
    [
        ("i2", "--fill 40000", "-32768 to 32767"),
        ("i1", "--fill nan", "-128 to 127"),
        ("u4", "--fill -1", "0 to 4294967295"),
        ("u1", "--fill 256", "0 to 255"),
        ("i4", "--fill 99999999", "f32"),
        ("f8", "--fill 1e300", "f32"),
        ("f4", "--fill -1 --type u16 --levels keep", "0 to 65535"),
    ],
)
def test_refuses_a_fill_that_the_result_cannot_hold(tmp_path, dtype, options, span):
    np.save(tmp_path / "in.npy", np.ones((5, 6), dtype))
    done = run(tmp_path, f"warp in.npy out.npy --rotate 9 {options}")
    assert done.status == 1 and "--fill is" in done.errors and span in done.errors, done.errors
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_a_fill_may_be_either_end_of_the_type(tmp_path, dtype):
    np.save(tmp_path / "in.npy", np.ones((2, 4), dtype))
    for end in np.iinfo(dtype).min, np.iinfo(dtype).max:
        run(tmp_path, f"warp in.npy out.npy --shift 0,2 --fill {end} --overwrite").succeeded()
        assert np.load(tmp_path / "out.npy")[0].tolist() == [end, end, 1, 1]


def test_the_alpha_of_a_fill_has_the_scale_of_the_input(tmp_path):
    rgba = {"photometric": "rgb", "metadata": {"axes": "YXS"}}
    tifffile.imwrite(tmp_path / "in.tif", np.full((2, 4, 4), 9, "u2"), **rgba)
    warp = "warp in.tif out.npy --shift 0,2 --type u8 --levels keep --fill 1,2,3,"
    done = run(tmp_path, warp + "70000")
    assert done.status == 1 and "alpha of 70000, but opaque is 65535" in done.errors, done.errors
    run(tmp_path, warp + "65535").succeeded()
    assert np.load(tmp_path / "out.npy")[0, 0].tolist() == [1, 2, 3, 255]
    floats = np.full((2, 4, 4), [90, 90, 90, 1], "f4")
    tifffile.imwrite(tmp_path / "floats.tif", floats, **rgba)
    for options in "--fill 255", "--levels 0,255 --fill 9,9,9,255":
        done = run(tmp_path, f"warp floats.tif other.npy --shift 0,2 --type u8 {options}")
        assert done.status == 1 and "alpha of 255, but opaque is 1" in done.errors, done.errors
    floats[0, 0, 3] = np.nan
    tifffile.imwrite(tmp_path / "floats.tif", floats, **rgba)
    assert "1 of its values are NaN" in run(tmp_path, f"{COPY} floats.tif a.png --type u8").errors
