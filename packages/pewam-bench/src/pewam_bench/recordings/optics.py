"""What holding a camera, its lens and its shutter do to a perfect rendering."""

import cv2
import numpy as np
from effect_perception.camera import Intrinsics
from pewam_control.geometry import Array, from_rotvec

__all__ = ["Optics", "Shake"]

_SOFTNESS_PIXELS = 0.6
_MOST_SAMPLES = 9


class _Wobble:
    """Smooth noise that is 0 at time 0: sines in a band, with a deviation of `size` each axis."""

    def __init__(self, rng: np.random.Generator, band_hz: tuple[float, float], size: float) -> None:
        self._rates = 2 * np.pi * rng.uniform(*band_hz, (4, 3))
        self._phases, self._size = rng.uniform(0, 2 * np.pi, (4, 3)), size / np.sqrt(2)

    def at(self, time_s: float) -> Array:
        waves = np.sin(self._rates * time_s + self._phases) - np.sin(self._phases)
        return np.asarray(self._size * waves.sum(0))


class Shake:
    """A hand-held camera's drift, sway and tremor."""

    def __init__(self, rng: np.random.Generator) -> None:
        shifts = ((0.03, 0.1), 0.018), ((0.2, 0.7), 0.004)
        turns = ((0.03, 0.1), 1.0), ((0.2, 0.9), 0.5), ((2.0, 7.0), 0.08)
        self._shifts = [_Wobble(rng, band, metres) for band, metres in shifts]
        self._turns = [_Wobble(rng, band, np.radians(degrees)) for band, degrees in turns]

    def at(self, time_s: float) -> Array:
        """The camera's 4x4 pose in the frame that it had at time 0."""
        pose = np.eye(4)
        pose[:3, :3] = from_rotvec(np.sum([turn.at(time_s) for turn in self._turns], axis=0))
        pose[:3, 3] = np.sum([shift.at(time_s) for shift in self._shifts], axis=0)
        return pose


class Optics:
    """Turns what is drawn through `pinhole` into what `lens` sees."""

    def __init__(self, lens: Intrinsics, flicker: float, rng: np.random.Generator) -> None:
        rays = lens.rays
        spread = np.abs(rays[..., :2]).max((0, 1)) / (lens.cx, lens.cy)
        degrees = 2 * np.degrees(np.arctan(spread.max() * lens.height / 2))
        self.pinhole = Intrinsics.from_fov(lens.width, lens.height, float(degrees))
        self._sources = self.pinhole.project(rays).astype(np.float32)
        self._gains = _Wobble(rng, (0.1, 0.6), flicker), _Wobble(rng, (3.0, 10.0), flicker / 4)

    def resampled(self, image: Array) -> Array:
        """For depth and labels, which must not be mixed across an edge."""
        return _sampled(image, self._sources, cv2.INTER_NEAREST)

    def exposed(self, color: Array, flow: Array, time_s: float) -> Array:
        """`flow` is how many pixels the picture moves while the shutter is open, on any grid."""
        count = int(np.clip(np.ceil(np.abs(flow).max() / 1.5), 1, _MOST_SAMPLES))
        flow = cv2.resize(flow.astype(np.float32), (self.pinhole.width, self.pinhole.height))
        total = np.zeros(color.shape, np.float32)
        for share in (np.arange(count) + 0.5) / count - 0.5:
            sources = cv2.scaleAdd(flow, float(share), self._sources)
            cv2.accumulate(_sampled(color, sources, cv2.INTER_LINEAR), total)
        gain = 1 + sum(float(wobble.at(time_s)[0]) for wobble in self._gains)
        soft = cv2.GaussianBlur(total, (3, 3), _SOFTNESS_PIXELS)
        return np.asarray(cv2.convertScaleAbs(soft, alpha=gain / count))


def _sampled(image: Array, sources: Array, interpolation: int) -> Array:
    x, y = cv2.split(sources)
    return np.asarray(cv2.remap(image, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE))
