"""Give untranscribed English recordings model-made transcripts, so that they can train an encoder.

    python -m tools.transcribe_speech OUT SOURCE...

This needs the `teacher` extra. Whisper costs the same for any clip of up to 30 seconds, so
recordings are trimmed and packed into files of that length.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import typer

from kws_tiny.audio import augment
from kws_tiny.audio.files import read_audio, to_pcm, wav_bytes
from kws_tiny.datasets.reader import read_recordings
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.teachers.sources import find_teacher

_PACK_SAMPLES, _FRAME_SAMPLES = 30 * SAMPLE_RATE_HZ, 320


def _trimmed(pcm: np.ndarray) -> np.ndarray:
    """The speech with 0.3 seconds on each side, at a common level. It is empty if there is none."""
    if len(pcm) < SAMPLE_RATE_HZ:
        return pcm[:0]
    frames = pcm[: len(pcm) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    power = np.convolve((frames / augment.FULL_SCALE).var(axis=1), np.ones(5) / 5, "same")
    level_db = 10 * np.log10(power + 1e-12)
    floor_db, top_db = np.percentile(level_db, (10, 95))
    is_loud = level_db > max(top_db - 25, floor_db + 6)
    spoken = np.flatnonzero(np.convolve(is_loud, np.ones(9), "same") >= 8)
    if top_db < -60 or len(spoken) < 20:
        return pcm[:0]
    speech = pcm[max(0, spoken[0] - 14) * _FRAME_SAMPLES : (spoken[-1] + 16) * _FRAME_SAMPLES]
    return to_pcm(speech * augment.gain_factor(-22 - top_db))


def _packs(recordings: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    pack = np.empty(0, np.int16)
    for pcm in recordings:
        if len(pack) + len(pcm) > _PACK_SAMPLES:
            yield pack
            pack = pack[:0]
        pack = np.append(pack, pcm[:_PACK_SAMPLES])
    yield pack


def main(out: Path, sources: list[Path], teacher: str = "openai/whisper-tiny") -> None:
    folder = find_teacher(teacher)
    from kws_tiny.teachers.encoders import Transcriber

    clips = [clip for source in sources for clip in read_recordings(source).clips if not clip.text]
    order, whisper = np.random.default_rng(0).permutation(len(clips)), Transcriber(folder)
    out.mkdir(parents=True, exist_ok=True)
    for number, pack in enumerate(_packs(_trimmed(read_audio(clips[at].path)) for at in order)):
        name, text = f"{number:05d}", whisper.transcribe(pack / np.float32(augment.FULL_SCALE))
        (out / f"{name}.wav").write_bytes(wav_bytes(pack))
        (out / f"{name}.trans.txt").write_text(f"{name} {text}\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
