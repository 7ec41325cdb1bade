"""Takes out a camera's drift, which would be read as every entity moving."""

import cv2
import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.recording.sightings import TrackError

__all__ = ["Backdrop"]

_FEWEST = 8
_MOST_DRIFT = 0.08
"""As a share of the image's longer side. With depth, none can be taken out."""
_MOST_WITH_DEPTH = 0.004
_CHECK_EVERY = 6


class Backdrop:
    def __init__(self, first: Image) -> None:
        self._gray = cv2.cvtColor(first.color, cv2.COLOR_RGB2GRAY)
        sharp = cv2.cornerMinEigenVal(self._gray, 5) > 1e-4
        found = cv2.goodFeaturesToTrack(self._gray, 100, 0.005, 25, mask=sharp.view(np.uint8))
        self._corners = np.empty((0, 2), np.float32) if found is None else found[:, 0]
        self._warp: Array = np.eye(2, 3)
        """From the first frame's pixels to the latest's."""
        self._drifts = False

    def _expected(self) -> Array:
        return np.asarray(self._corners @ self._warp[:, :2].T + self._warp[:, 2], np.float32)

    def _follow(self, image: Image) -> None:
        gray, corners = cv2.cvtColor(image.color, cv2.COLOR_RGB2GRAY), self._corners
        moved, found, miss = cv2.calcOpticalFlowPyrLK(
            self._gray, gray, corners, self._expected(), flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        good = (found[:, 0] > 0) & (miss[:, 0] < 12)
        still = np.linalg.norm(moved - corners, axis=1) < 0.6
        if good.sum() < _FEWEST or (not self._drifts and still[good].mean() > 0.25):
            return
        warp, agree = cv2.estimateAffinePartial2D(corners[good], moved[good], None, cv2.RANSAC, 1.0)
        # A person's corners also move together, but they are not all over the picture.
        if warp is None or len(agreeing := corners[good][agree[:, 0] > 0]) < _FEWEST:
            return
        if (np.ptp(agreeing, axis=0) > 0.6 * np.ptp(corners, axis=0)).all():
            self._warp, self._drifts = warp, True

    def steadied(self, image: Image, frame: int) -> Image:
        """As the camera would have seen it from where it began."""
        if image.color.shape[:2] != self._gray.shape:
            raise InputError(f"The recording changes size in frame {frame}. Cut it there.")
        has_depth = isinstance(image, Frame)
        if len(self._corners) < _FEWEST:
            return image
        if frame % _CHECK_EVERY == 0 or (self._drifts and not has_depth):
            self._follow(image)
        shift = float(np.median(np.linalg.norm(self._expected() - self._corners, axis=1)))
        if shift > (_MOST_WITH_DEPTH if has_depth else _MOST_DRIFT) * max(self._gray.shape):
            text = f"the camera has moved by {shift:.0f} pixels. Fix it in place and record again."
            raise TrackError("camera moved", frame, None, text)
        if has_depth or not self._drifts:
            return image
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self._gray.shape[::-1]
        color = cv2.warpAffine(image.color, self._warp, size, None, flags, cv2.BORDER_REPLICATE)
        return Image(color, image.time)
