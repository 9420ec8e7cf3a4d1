"""Lays pictures from `cargo xtask run demos` side by side for the manual. It needs Pillow."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

HERE = Path(__file__).parent
DEMOS = HERE.parents[1] / "target" / "demos"
WIDTH, GAP, CAPTION, MOST_COLUMNS = 1000, 6, 24, 5

METHODS = ["rof-tv", "fgp-tv", "pd-tv", "sb-tv", "tgv", "llt-rof", "fgp-dtv"]
METHODS += ["diffusion4", "nonlinear-diffusion"]
FILTERS = ["nearest", "linear", "cubic", "lanczos"]

#: For each picture, its panels: a file of the demos and a caption.
PICTURES = {
    "demo": {
        "denoise-noisy": "noisy",
        "denoise-fgp-tv": "fgp_tv",
        "sfego-original": "a drawn scene",
        "sfego-size-12": "one of its bands",
    },
    "regularise": {f"denoise-{name}-detail": name for name in ["noisy", *METHODS]},
    "nlm": {f"denoise-{name}-detail": name for name in ["original", "noisy", "nlm", "fgp-tv"]},
    "sfego": {"sfego-original": "input"} | {f"sfego-size-{n}": f"size {n}" for n in (2, 12, 56)},
    "matching": {"match-template": "one window is the template"}
    | {f"match-{name}": name for name in ["scores", "matches"]},
    "red_eye": {f"red-eye-{name}-detail": name for name in ["before", "auto", "classic"]},
    "geometry": {f"enlarge-{name}": name for name in FILTERS}
    | {"shrink-linear-no-antialiasing": "shrunk, no antialiasing", "shrink-linear": "shrunk"}
    | {f"borders-{name}": f"turned, {name} border" for name in ["constant", "mirror"]},
}


def sheet(panels: dict[str, str]) -> Image.Image:
    rows = -(-len(panels) // MOST_COLUMNS)
    columns = -(-len(panels) // rows)
    pictures = [Image.open(DEMOS / f"{file}.png") for file in panels]
    width = (WIDTH + GAP) // columns - GAP
    height = min(width * picture.height // picture.width for picture in pictures)
    result = Image.new("RGB", (WIDTH, rows * (height + CAPTION)), "white")
    draw, font = ImageDraw.Draw(result), ImageFont.load_default(15)
    for index, (picture, caption) in enumerate(zip(pictures, panels.values(), strict=True)):
        left, top = index % columns * (width + GAP), index // columns * (height + CAPTION)
        # Enlarged pixels stay sharp, so that the sheet adds no filter of its own.
        method = Image.Resampling.NEAREST if picture.width < width else Image.Resampling.LANCZOS
        result.paste(ImageOps.fit(picture, (width, height), method), (left, top))
        draw.text((left + width / 2, top + height + 3), caption, "black", font, anchor="ma")
    return result


for name, panels in PICTURES.items():
    sheet(panels).save(HERE / f"{name}.jpg", quality=85)
