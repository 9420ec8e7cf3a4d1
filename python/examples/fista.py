"""Deblurs an image by FISTA, with warm-started `fgp_tv` as the proximal step.

It minimises |blur(x) - data|² / 2 + WEIGHT * TV(x). Successive steps denoise nearly the same image,
so each starts from the dual of the one before, and ten iterations are enough.
"""

import numpy as np
from numpy.typing import NDArray

import oxel

Image = NDArray[np.float32]

SIDE, WEIGHT, STEPS = 128, 0.002, 80
FREQUENCIES = np.hypot(*np.meshgrid(np.fft.fftfreq(SIDE), np.fft.rfftfreq(SIDE), indexing="ij"))


def blur(image: Image) -> Image:
    """A Gaussian of two pixels. It is its own adjoint and has norm 1, so FISTA's step is 1."""
    gain = np.exp(-2 * (2 * np.pi * FREQUENCIES) ** 2)
    return np.fft.irfft2(np.fft.rfft2(image) * gain).astype(np.float32)


def deblur(data: Image) -> Image:
    dual = np.zeros((2, *data.shape), np.float32)
    estimate, ahead, t = data, data, 1.0
    for _ in range(STEPS):
        descended = ahead - blur(blur(ahead) - data)
        previous, estimate = estimate, oxel.fgp_tv(descended, WEIGHT, iterations=10, dual=dual)
        previous_t, t = t, (1 + (1 + 4 * t * t) ** 0.5) / 2
        ahead = estimate + (previous_t - 1) / t * (estimate - previous)
    return estimate


def psnr(image: Image, truth: Image) -> float:
    return float(-10 * np.log10(np.mean((image - truth) ** 2)))


if __name__ == "__main__":
    y, x = np.indices((SIDE, SIDE))
    truth = np.float32(
        0.6 * (np.hypot(y - 64, x - 64) < 45) + 0.4 * (abs(y - 60) + abs(x - 70) < 20)
    )
    data = oxel.add_noise(blur(truth), 0.01, seed=1)
    print(f"{psnr(data, truth):.1f} dB blurred, {psnr(deblur(data), truth):.1f} dB deblurred")
