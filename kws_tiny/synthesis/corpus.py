"""A training corpus for a phrase, synthesized once into the cache.

Near misses and ordinary speech come from the very voices that say the phrase, so that a model
cannot learn that synthetic means yes.
"""

import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

from kws_tiny.audio import augment
from kws_tiny.audio.files import decode_wav, to_pcm, wav_bytes
from kws_tiny.audio.words import word_span
from kws_tiny.frontends.log_mel import SAMPLE_RATE_HZ
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import cached_folder, digest
from kws_tiny.synthesis import script
from kws_tiny.synthesis.similar_words import similar_words
from kws_tiny.synthesis.voices import Voice

PHRASE_FOLDER, NEAR_MISSES_FOLDER = "phrase", "near misses"
_TAKES = {PHRASE_FOLDER: 1500, NEAR_MISSES_FOLDER: 900, "words": 900, "sentences": 250}
_ACCENT_SHARE, _SIMILAR_WORD_SHARE = 0.65, 0.4


def speak(voice: Voice, text: str, rng: np.random.Generator) -> tuple[str, np.ndarray]:
    """A take with its own intonation, vocal tract length and level."""
    speaker, pcm = voice.say(text + str(rng.choice([".", ".", ",", "!", "?"])), rng)
    audio = augment.change_speed(pcm, rng.uniform(0.88, 1.14))
    level = augment.rms(audio[slice(*word_span(to_pcm(audio)))])
    wanted = augment.FULL_SCALE * augment.gain_factor(rng.uniform(-32, -18))
    return speaker, to_pcm(audio * (wanted / max(level, 1)))


def _as_if_recorded(pcm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real negatives have hiss, and often a codec's marks. Their absence must not mean yes."""
    hiss = augment.coloured_noise(rng, len(pcm), exponent=int(rng.integers(1, 3)))
    audio = pcm + hiss * augment.FULL_SCALE * augment.gain_factor(rng.uniform(-80, -55))
    if rng.random() < 0.4:
        return to_pcm(audio)
    coded = io.BytesIO()
    # From about 24 down to 11 kbit/s.
    options = {"format": "OGG", "subtype": "OPUS", "compression_level": rng.uniform(0.93, 0.98)}
    soundfile.write(coded, to_pcm(audio), SAMPLE_RATE_HZ, **options)
    return decode_wav(coded.getvalue())


def _synthesize(
    kind: str,
    voices: Sequence[Voice],
    text: Callable[[np.random.Generator, Voice], str],
    key: object,
    progress: Progress,
) -> Path:
    """A corpus with one word, `kind`, laid out as kind/speaker/take.wav."""
    shares = np.array([voice.share for voice in voices])

    def build(folder: Path) -> None:
        def take(number: int) -> None:
            rng = np.random.default_rng([list(_TAKES).index(kind), number])
            voice = voices[rng.choice(len(voices), p=shares / shares.sum())]
            words = text(rng, voice)
            speaker, pcm = speak(voice, words, rng)
            path = folder / kind / f"{voice.source.name} {speaker}" / f"{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(wav_bytes(_as_if_recorded(pcm, rng)))
            path.with_suffix(".trans.txt").write_text(f"{number} {words}\n", encoding="utf-8")

        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for done, _ in enumerate(pool.map(take, range(_TAKES[kind])), start=1):
                progress(f"Synthesizing {kind}", done, _TAKES[kind])
        finally:
            pool.shutdown(cancel_futures=True)

    return cached_folder("speech", digest(kind, _TAKES[kind], key, [v.key for v in voices]), build)


def synthesize_ordinary_speech(voices: Sequence[Voice], progress: Progress) -> tuple[Path, Path]:
    """Words and sentences, which serve every phrase."""
    return (
        _synthesize("words", voices, lambda rng, _: script.ordinary_speech(rng, 2), None, progress),
        _synthesize(
            "sentences", voices, lambda rng, _: script.ordinary_speech(rng, 10), None, progress
        ),
    )


def synthesize_phrase(
    pronunciation: str, voices: Sequence[Voice], language: str, progress: Progress
) -> tuple[Path, Path]:
    """The phrase, and its near misses."""
    speakers = [voice for voice in voices if voice.reads_phonemes or "[[" not in pronunciation]
    similar = similar_words(pronunciation) if language.startswith("en") else []

    def phrase(rng: np.random.Generator, voice: Voice) -> str:
        has_accent = language.startswith("en") and rng.random() < _ACCENT_SHARE
        if has_accent and voice.reads_phonemes:
            return script.with_accent(rng, pronunciation)
        return pronunciation

    def near_miss(rng: np.random.Generator, voice: Voice) -> str:
        if similar and rng.random() < _SIMILAR_WORD_SHARE:
            # Squaring favours the nearest.
            word = similar[int(rng.random() ** 2 * len(similar))]
            return f"{script.ordinary_speech(rng, 1)} {word}".strip()
        words = script.near_miss(rng, pronunciation, language)
        return words if voice.reads_phonemes else script.ordinary_speech(rng, 2)

    return (
        _synthesize(PHRASE_FOLDER, speakers, phrase, (pronunciation, _ACCENT_SHARE), progress),
        _synthesize(
            NEAR_MISSES_FOLDER,
            speakers,
            near_miss,
            (pronunciation, similar),
            progress,
        ),
    )
