"""What the sweep calls: each operation's cases, its arguments and its least arithmetic."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from .case import IMAGE, VOLUME, Case

PIXELS = ["uint8", "uint16", "float32"]
KEYS = ["uint8", "int16", "uint32", "float32", "int64", "float64"]
COLOUR = Case((1728, 1728), "uint8", channels=3)
WITH_ALPHA = Case((1504, 1504), "uint8", channels=4)
ALPHA_FIRST = replace(WITH_ALPHA, channels_first=True).but(alpha=True)


@dataclass(frozen=True)
class Operation:
    name: str
    #: The first is the ordinary one, with which the others are compared.
    cases: list[Case]
    #: The keywords for a case. Arrays among them go where the image goes.
    keywords: Callable[[Case], dict[str, Any]]
    #: How far the GPU may be from the CPU, as a share of the result's largest magnitude.
    tolerance: float
    #: The fewest multiply-adds for a sample of the input.
    arithmetic: Callable[[Case], float] = lambda case: 0
    #: How many times the input and the result must cross the memory bus.
    passes: Callable[[Case], float] = lambda case: 1


def as_given(case: Case) -> dict[str, Any]:
    return case.axes | case.options


def each(base: Case, **choices: list[Any]) -> list[Case]:
    """`base` with one option at a time set to each of its `choices`."""
    return [base.but(**{name: value}) for name, values in choices.items() for value in values]


def regulariser(name: str, fixed: dict[str, Any], **choices: list[Any]) -> Operation:
    def keywords(case: Case) -> dict[str, Any]:
        given = {"weight": 0.02 * case.white, "iterations": 24, "tolerance": 0} | fixed
        given |= as_given(case)
        if given["weight"] == "map":
            given["weight"] = np.full(case.shape(), 0.02, np.float32)
        if "edge" in fixed:
            given["edge"] = fixed["edge"] * case.white
        if name == "fgp_dtv":
            given |= {"reference": case.image(), "eta": 0.2 * case.white}
        return given

    def arithmetic(case: Case) -> float:
        # TGV also updates a tensor, whose entries grow with the square of the axes.
        axes = len(case.sides)
        return 24 * (4 * axes**2 + 16 * axes - 2 if name == "tgv" else 8 * axes)

    # All methods share one engine, so one of them stands for the others' types and channels.
    base = Case()
    few = [Case((256, 256)), Case((2999, 3001)), Case(VOLUME), Case((211, 199, 223))]
    others = list(base.neighbours([*PIXELS, "float64"])) if name == "fgp_tv" else few
    options = each(base, tolerance=[1e-9], **choices)
    return Operation(name, [base, *others, *options], keywords, 2e-3, arithmetic)


def regularisers() -> Iterator[Operation]:
    flags = {"isotropic": [False], "nonnegative": [True]}
    yield regulariser("fgp_tv", {}, weight=["map"], check_finite=[False], **flags)
    yield regulariser("pd_tv", {}, weight=["map"], **flags)
    yield regulariser("rof_tv", {}, weight=["map"])
    yield regulariser("diffusion4", {"weight": 0.8, "edge": 0.02})
    yield regulariser("sb_tv", {}, isotropic=[False])
    yield regulariser("tgv", {})
    yield regulariser("llt_rof", {"llt_weight": 0.01})
    yield regulariser("nonlinear_diffusion", {"edge": 0.02}, penalty=["perona_malik", "tukey"])
    yield regulariser("fgp_dtv", {}, **flags)


def nlm() -> Operation:
    def arithmetic(case: Case) -> float:
        """A pair takes 7, and on each axis 2 for a running sum or 1 for each tap of a Gaussian."""
        options, axes = case.options, len(case.sides)
        an_axis = 2 * options.get("patch_radius", 2) + 1 if "patch_sigma" in options else 2
        return (2 * options["search_radius"] + 1) ** axes / 2 * (7 + axes * an_axis)

    base = Case(options={"search_radius": 3})
    volume = replace(base, sides=VOLUME).but(search_radius=2)
    colour = replace(COLOUR, options=base.options)
    cases = [base, *base.neighbours(PIXELS)]
    cases += each(base, search_radius=[1, 10], patch_radius=[0, 1, 3, 5, 6, 10], patch_sigma=[1])
    cases += [base.but(patch_radius=5, patch_sigma=2), replace(volume, channels=2)]
    cases += each(volume, patch_radius=[1, 3, 4]) + each(colour, patch_radius=[3, 4])
    return Operation(
        "nlm",
        cases,
        lambda case: {"h": 0.05 * case.white} | as_given(case),
        1e-4,
        arithmetic,
    )


def sfego() -> Operation:
    def arithmetic(case: Case) -> float:
        radius, axes = case.options["radius"], len(case.sides)
        squares = ((np.indices([2 * radius + 1] * axes) - radius) ** 2).sum(0)
        inside = squares[(squares > 0) & (squares < (radius + 1) ** 2)]
        # The integral takes 1 for each neighbour, and the vote 4.
        steps = 5 * inside.size
        if axes == 3:
            # A candidate takes 5 to score. Each turn to the next two, evenly spread over half the
            # sphere, moves a wedge of neighbours from one sum to another.
            candidates = np.count_nonzero(inside >= radius**2)
            wedge = inside.size * math.sqrt(4 / (math.pi * candidates))
            steps = inside.size + candidates * (5 + wedge / 2)
        return steps / case.options.get("ratio", 1) ** axes

    base = Case(dtype="uint8", options={"radius": 3})
    floats = replace(base, dtype="float32", sides=(1024, 1024))
    cases = [base, *base.neighbours(PIXELS), *each(base, radius=[1, 2, 5, 8], ratio=[1.5, 4])]
    cases += each(floats, radius=[12, 33, 64]) + each(replace(floats, dtype="uint8"), radius=[33])
    cases += each(replace(base, sides=(64, 64, 64)), radius=[1, 5, 10])
    # Near ties between directions fall differently in f32, and each moves the result a little.
    return Operation("sfego", cases, as_given, 5e-2, arithmetic)


def matching() -> Operation:
    def sides(case: Case) -> tuple[int, ...]:
        wanted = np.broadcast_to(case.options["template"], len(case.sides))
        return tuple(map(int, np.minimum(wanted, np.maximum(np.array(case.sides) // 2, 1))))

    def keywords(case: Case) -> dict[str, Any]:
        frame = case.image()[0] if case.frames else case.image()
        template = frame[tuple(map(slice, case.shape(sides(case))))].copy()
        given = as_given(case) | {"template": template}
        if given.get("mask"):
            given["mask"] = np.float32(np.indices(sides(case)).sum(0) % 5 > 0)
        return given

    def arithmetic(case: Case) -> float:
        # Tensor cores are 19 times as quick on bytes.
        taps = math.prod(sides(case)) / 19
        digits, is_masked = {"uint8": 1, "uint16": 2}.get(case.dtype, 3), "mask" in case.options
        # Under a mask, the pixels and their squares meet the weights too.
        products = digits * min(digits, 2) + 3 * digits * is_masked
        # Two transforms and the windows' moments take 100 operations in f64, at half the rate of
        # f32. A mask needs five transforms.
        return min(taps * products, 440 if is_masked else 200)

    base = Case(dtype="uint8", options={"template": 21})
    floats = replace(base, dtype="float32")
    templates = [3, 8, 48, 100, 160, 400, (5, 200), (200, 5)]
    cases = [base, *base.neighbours(PIXELS), *each(base, mode=["same"], mask=[True])]
    cases += each(base, template=templates) + each(floats, template=templates, mask=[True])
    cases += each(replace(COLOUR, options=base.options), combine=["mean", "product"])
    cases += each(replace(base, sides=VOLUME), template=[5, 9])
    return Operation("match_template", cases, keywords, 1e-4, arithmetic)


def sorting() -> Iterator[Operation]:
    def sweeps(case: Case) -> float:
        return np.dtype(case.dtype).itemsize

    def key_sweeps(case: Case) -> float:
        """Narrow keys without values are counted, and then written."""
        return sweeps(case) if sweeps(case) > 2 else 1

    def selection_sweeps(case: Case) -> float:
        """One read, and then a sweep for each byte of the keys found, with their 4-byte indices."""
        size, k = sweeps(case), case.options["k"]
        return float(1 + size * 2 * k * (size + 4) / (case.samples * size + k * (size + 8)))

    base = Case((9_000_011,))
    cases = [base, *(Case((keys,)) for keys in (4096, 65_537, 1_000_003, 60_000_001))]
    cases += [replace(base, dtype=dtype) for dtype in KEYS if dtype != base.dtype]
    cases += each(base, descending=[True])
    yield Operation("sort", cases, lambda case: case.options, 0, passes=key_sweeps)
    yield Operation("argsort", cases, lambda case: case.options, 0, passes=sweeps)
    cases = [case.but(k=100) for case in cases] + each(base, k=[1, 2000, 30_000, 1_000_000])
    yield Operation("top_k", cases, lambda case: case.options, 0, passes=selection_sweeps)


def new_sides(case: Case) -> tuple[int, ...]:
    return tuple(max(1, round(side * case.options["scale"])) for side in case.sides)


def resize() -> Iterator[Operation]:
    def keywords(case: Case) -> dict[str, Any]:
        given = as_given(case) | {"shape": new_sides(case)}
        del given["scale"]
        return given

    filters = ["nearest", "cubic", "lanczos", "area"]
    shrink, enlarge = Case(dtype="uint8").but(scale=0.37), Case(dtype="uint8").but(scale=1.3)
    cases = [shrink, *shrink.neighbours(PIXELS), replace(WITH_ALPHA, options=shrink.options)]
    cases += [cases[-1].but(alpha=True), *each(shrink, filter=filters, antialias=[False])]
    cases += [ALPHA_FIRST.but(**shrink.options)]
    cases += each(shrink, scale=[0.003, 0.03, 0.11, 0.5, 0.9])
    cases += each(replace(shrink, dtype="float32"), filter=filters, antialias=[False], scale=[0.03])
    yield Operation("resize", cases, keywords, 1e-4)
    cases = [enlarge, *enlarge.neighbours(PIXELS), *each(enlarge, filter=filters)]
    cases += each(replace(enlarge, dtype="float32"), filter=filters)
    cases += each(replace(enlarge, sides=(300, 300)), scale=[3, 13])
    yield Operation("resize", cases, keywords, 1e-4)


def downsample() -> Iterator[Operation]:
    base = Case(dtype="uint8")
    cases = [base, *base.neighbours(PIXELS), WITH_ALPHA.but(alpha=True), ALPHA_FIRST]
    factors = [3, 4, 8, 50, 300, (1, 2)]
    cases += each(base, factor=factors) + each(Case(), factor=factors) + each(COLOUR, factor=[3, 4])
    yield Operation("downsample", cases, as_given, 1e-5)
    yield Operation("pyramid", [base, COLOUR, Case(), Case(VOLUME)], as_given, 1e-5)


def matrix(case: Case) -> Any:
    """Where each pixel looks: a turn and a zoom about the centre. Thin shapes turn less."""
    rank, axis = len(case.sides), np.ones(3) / math.sqrt(3)
    angle = math.radians(case.options["degrees"]) * min(case.sides) / max(case.sides)
    turn = Rotation.from_rotvec(angle * (axis if rank == 3 else np.eye(3)[2])).as_matrix()
    linear = turn[:rank, :rank] / case.options.get("zoom", 1)
    centre = (np.array(case.sides) - 1) / 2
    return np.c_[linear, centre - linear @ centre]


def warp() -> Operation:
    def keywords(case: Case) -> dict[str, Any]:
        given = as_given(case) | {"matrix": matrix(case).tolist(), "inverse": True}
        return {name: value for name, value in given.items() if name not in ("degrees", "zoom")}

    base = Case(dtype="uint8").but(degrees=17)
    filters = ["nearest", "cubic", "lanczos", "distance"]
    cases = [base, *base.neighbours(PIXELS), replace(WITH_ALPHA, options=base.options)]
    cases += [cases[-1].but(alpha=True), *each(base, degrees=[0, 45, 90], zoom=[0.2, 0.6, 4])]
    cases += [ALPHA_FIRST.but(**base.options)]
    cases += each(base, filter=filters, border=["edge", "reflect", "mirror", "wrap"])
    cases += each(replace(base, dtype="float32"), filter=filters, zoom=[0.2, 4])
    cases += each(replace(base, sides=VOLUME, dtype="float32"), filter=["nearest", "cubic"])

    def taps(case: Case) -> float:
        width = {"nearest": 1, "cubic": 4, "lanczos": 6}.get(case.options.get("filter"), 2)
        # A distance also takes a root, which is as slow as about 8 multiply-adds.
        return (10 if case.options.get("filter") == "distance" else 2) * width ** len(case.sides)

    return Operation("warp_affine", cases, keywords, 1e-3, taps)


def red_eye_arithmetic(case: Case) -> float:
    """Every pixel's redness, and matching at every radius where a pixel is as red as a pupil."""
    red, green, blue = np.moveaxis(case.image()[::4, ::4, :3] / case.white, -1, 0)
    excess = red - np.maximum(green, blue) - np.maximum(green - blue, 0)
    share = float(np.mean(excess >= 0.35 * (red + 0.1)))
    # The discs of the first level, and those of the second octave again on each later one.
    taps = sum(side**2 for side in (7, 9, 11)) + sum(side**2 for side in (13, 17, 21)) * 4 / 3
    return (12 + share * taps / 19) / case.channels


def others() -> Iterator[Operation]:
    cases = [Case(), *Case().neighbours(PIXELS)]
    yield Operation("total_variation", cases + each(Case(), isotropic=[False]), as_given, 1e-5)
    yield Operation("estimate_noise", cases, as_given, 1e-6)
    plain = [case for case in cases if case.sides == IMAGE or case.sides[0] == case.sides[1]]
    yield Operation(
        "add_noise",
        [case for case in plain if not case.channels and not case.frames],
        lambda case: {"sigma": 0.1 * case.white, "seed": 1},
        1e-6,
        # For two samples: a 64-bit hash, a logarithm, a root, a sine and a cosine.
        lambda case: 35,
    )
    pictures = [COLOUR, WITH_ALPHA, replace(COLOUR, dtype="uint16")]
    pictures += [replace(COLOUR, sides=sides) for sides in [(64, 64), (512, 512), (2999, 4001)]]
    yield Operation("remove_red_eye", pictures, lambda case: case.options, 0, red_eye_arithmetic)


def all_operations() -> list[Operation]:
    return [
        *regularisers(),
        nlm(),
        sfego(),
        matching(),
        *sorting(),
        *resize(),
        *downsample(),
        warp(),
        *others(),
    ]
