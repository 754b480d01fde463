"""Random changes of season, camera and processing, for pictures that are already cut."""

import cv2
import numpy as np

_LEVELS = np.linspace(0, 1, 256)


def as_grey(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Any mix of the bands; sometimes with bright leaves, as in a PAN band that reaches the near infrared."""
    leaves = rng.uniform(0, 1.5) * (rng.random() < 0.3)
    weights = rng.dirichlet((2, 2, 1.5)) + leaves * np.array([-0.3, 1, -0.7])
    return cv2.transform(pixels, weights[None])


def recoloured(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Other hues, while white and black stay; or grey; or the blurred colour of a pansharpened image."""
    if rng.random() < 0.25:
        return cv2.merge([as_grey(rng, pixels)] * 3)
    mixing = np.eye(3) * rng.uniform(0.5, 1.5) + rng.normal(0, rng.choice([0.05, 0.3]), (3, 3))
    pixels = cv2.transform(pixels, mixing + (1 - mixing.sum(axis=1, keepdims=True)) / 3)
    if rng.random() < 0.3:
        smooth = cv2.blur(pixels, (5, 5))
        detail = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.int16) - cv2.cvtColor(smooth, cv2.COLOR_RGB2GRAY)
        pixels = cv2.add(smooth, cv2.merge([detail] * 3), dtype=cv2.CV_8U)
    return pixels


def retouched(rng: np.random.Generator, pixels: np.ndarray, most_blur: float) -> np.ndarray:
    """Another tone curve, which may saturate; and sometimes blur, sharpening or noise."""
    if (chance := rng.random()) < 0.3:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.4, most_blur))
    elif chance < 0.4:
        amount = rng.uniform(0.3, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.blur(pixels, (3, 3)), -amount, 0)
    haze, gain = rng.exponential(0.05), np.exp(rng.normal(-0.05, 0.15))
    curve = (haze + (1 - haze) * gain * _LEVELS) ** np.exp(rng.normal(0.1, 0.3))
    pixels = cv2.LUT(pixels, (255 * curve).clip(1, 255).astype(np.uint8))
    if rng.random() < 0.3:
        grain = rng.integers(0, rng.integers(2, 10), pixels.shape[:2], np.uint8)
        pixels = cv2.addWeighted(pixels, 1, cv2.merge([grain] * (pixels.size // grain.size)), 1, -grain.mean())
    return pixels


def overlaid(rng: np.random.Generator, pixels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With the pattern of `other` ground on top, under which a shadow stays a shadow."""
    mean, strength = cv2.mean(other)[1] + 1, rng.uniform(0.2, 0.6)
    return cv2.multiply(
        pixels, cv2.convertScaleAbs(other, None, 100 * strength / mean, 100 * (1 - strength)), scale=0.01
    )


def cut_off(rng: np.random.Generator, known: np.ndarray, keep: np.ndarray, spread: float) -> np.ndarray:
    """`known` less all that lies beyond a straight edge, which passes the point `keep` by up to `spread` pixels."""
    normal = np.exp(2j * np.pi * rng.random())
    corners = complex(*keep) + normal * (rng.uniform(2, spread) + 400 * np.array([1j, 1 + 1j, 1 - 1j, -1j]))
    return cv2.fillConvexPoly(known, np.column_stack([corners.real, corners.imag]).astype(np.int32), 0)
