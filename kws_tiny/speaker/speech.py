"""What a speaker or liveness model hears of a take, as the device cuts it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kws_tiny.speaker.library import speaker_library

CONTEXT_FRAMES, STEP_FRAMES = 16, 2
"""Of every speaker network: the frames behind one column, and those between two."""
Embed = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From levelled int8 frames, and which columns are speech, to float embeddings."""


def _found(features: np.ndarray) -> tuple[Any, Any]:
    """The features as a `kws_frames_t`, and their `kws_speech_t`."""
    library, count = speaker_library(), len(features)
    frames = library.ffi.new("kws_frames_t *", [library.pointer(features), count, 0, count])
    speech = library.ffi.new("kws_speech_t *")
    library.functions.kws_find_speech(frames, speech)
    return frames, speech


def trimmed(features: np.ndarray) -> np.ndarray:
    """Without the silence before and after the speech."""
    speech = _found(features)[1]
    return features[speech.first : speech.end]


def speech_window(features: np.ndarray, count: int) -> np.ndarray:
    """`count` levelled frames, which the speech fills, repeated if need be."""
    library, window = speaker_library(), np.empty((count, features.shape[1]), np.int8)
    library.functions.kws_fill_with_speech(_found(features)[0], count, library.pointer(window))
    return window


def speech_crop(
    features: np.ndarray, columns: int, rng: np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Levelled frames for `columns` columns from the start of the speech, and which columns are
    speech. Of longer speech, `rng` picks a stretch that holds the peak."""
    library, (frames, speech) = speaker_library(), _found(features)
    first, covered = speech.first, (columns - 1) * STEP_FRAMES
    if rng is not None and speech.end - first > covered:
        earliest = max(first, speech.peak_frame - 3 * covered // 4)
        latest = min(speech.end - covered, speech.peak_frame - covered // 4)
        first = int(rng.integers(min(earliest, latest), latest + 1))
    count, reach = covered + CONTEXT_FRAMES, CONTEXT_FRAMES // 2
    levelled, is_speech = np.empty((count, features.shape[1]), np.int8), np.empty(count, bool)
    library.functions.kws_host_crop(
        frames, speech, first - reach, count, library.pointer(levelled), library.pointer(is_speech)
    )
    return levelled, is_speech[reach::STEP_FRAMES][:columns]
