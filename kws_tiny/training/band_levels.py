"""The levels of a front end's bands, which is where sounds can be mixed.

A level is in the unit of the log-mel front end, whose features are such levels already. The `micro`
front end goes on to subtract noise and to control gain, so those stages have to follow the mixing.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from kws_tiny.frontends import Frontend, FrontendSettings, LogMel, Micro
from kws_tiny.frontends.log_mel import FEATURE_OF_UNIT_POWER, HIGHEST_HZ, LOWEST_HZ
from kws_tiny.support.native import Library, load_library
from kws_tiny.support.storage import read_firmware

_LOG_BITS = 5
_UNIT_AMPLITUDE = 8
"""An amplitude of the `micro` filter bank is an eighth of the root of a log-mel power."""
_HIGHEST_AMPLITUDE = 1 << 19
_ROUNDING_NOISE = 4e-8
"""The power that the 16-bit FFT adds to each bin, as a share of the power in all bands."""


def band_centres_hz(frontend: FrontendSettings) -> np.ndarray:
    lowest, highest = (
        (frontend.lowest_hz, frontend.highest_hz)
        if isinstance(frontend, Micro)
        else (LOWEST_HZ, HIGHEST_HZ)
    )
    return (np.geomspace(700 + lowest, 700 + highest, frontend.width + 2) - 700)[1:-1]


@cache
def to_log_mel_bands(frontend: FrontendSettings) -> np.ndarray:
    """A matrix that interpolates from a front end's bands to those of the log-mel front end."""
    ours, theirs = map(band_centres_hz, (frontend, LogMel()))
    return np.array([np.interp(theirs, ours, band) for band in np.eye(len(ours))], np.float32)


def level_meter(frontend: FrontendSettings) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a clip's int16 samples to its int8 levels, shaped (frames, bands)."""
    if not isinstance(frontend, Micro):
        return Frontend(frontend).features
    plain = frontend.with_changes(
        even_smoothing=0, odd_smoothing=0, pcan=False, log_scale_shift=_LOG_BITS
    )
    # With these settings a feature is the natural logarithm of 8 times the amplitude.
    logarithms = np.arange(256) * plain.quantization[0] * 25.6 / 2**_LOG_BITS
    levels = np.rint(8 * logarithms / np.log(2) + FEATURE_OF_UNIT_POWER).clip(max=127)
    levels[0] = -128
    table, meter = np.roll(levels, 128).astype(np.int8), Frontend(plain)
    return lambda pcm: table.take(meter.features(pcm).view(np.uint8))


@cache
def _last_stages(frontend: Micro) -> Library:
    sources = frontend.c_sources() | read_firmware("host", "kws_host_micro.c")
    sources["kws_micro.inc"] = sources.pop("kws_micro.c")
    return load_library(
        sources, "void kws_host_micro_finish(const uint32_t *, int, int, int8_t *);"
    )


def features_of_levels(frontend: FrontendSettings, levels: np.ndarray) -> np.ndarray:
    """The features of sounds with these levels. Both are float32, shaped (rows, frames, bands)."""
    if not isinstance(frontend, Micro):
        return levels
    power = np.exp2((levels - FEATURE_OF_UNIT_POWER) * np.float32(0.25))
    # Above a telephone's band, this noise is all that there is.
    bins = np.gradient(band_centres_hz(frontend)) / 31.25
    power += power.sum(axis=2, keepdims=True) * (_ROUNDING_NOISE * bins).astype(np.float32)
    amplitudes = np.minimum(np.sqrt(power) / _UNIT_AMPLITUDE, _HIGHEST_AMPLITUDE).astype(np.int32)
    library, features = _last_stages(frontend), np.empty(levels.shape, np.int8)
    library.functions.kws_host_micro_finish(
        library.pointer(amplitudes), *levels.shape[:2], library.pointer(features)
    )
    return features.astype(np.float32)
