"""A teacher learns the classes from the user's clips, and labels more audio for the small model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from kws_tiny.audio import augment
from kws_tiny.audio.files import file_identity, find_audio, to_pcm, wav_bytes
from kws_tiny.audio.store import AudioStore
from kws_tiny.audio.words import cut, word_span
from kws_tiny.datasets.licences import source_of
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.runs.models import SILENCE, UNKNOWN, Source
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import cached_folder, digest
from kws_tiny.teachers.head import fit_head
from kws_tiny.teachers.teacher import LONGEST_SAMPLES, Teacher
from kws_tiny.training.material import Material, Pool, whole_pool
from kws_tiny.training.sound_examples import SPEEDS, Taught, variants_of
from kws_tiny.training.sound_material import SoundMaterial
from kws_tiny.training.sounds import Draw, Sounds, piece

_CLIPS_PER_CLASS, _NEGATIVE_PIECES = 100, 12
_MIXTURES_PER_CLIP, _MOST_MIXTURES, _MOST_PIECES = 0.25, 500, 5000
_SOUND_SAMPLES, _WORD_SAMPLES = 5 * SAMPLE_RATE_HZ, 3 * SAMPLE_RATE_HZ // 2
_MIXTURE_SHARE, _MOST_GUESS_WEIGHT = 0.1, 3
_LEAST_PROBABILITY = 0.2


@dataclass(frozen=True)
class Teaching:
    """A teacher, and the folders, files or lists of audio for it to label."""

    teacher: Teacher
    unlabelled: tuple[str, ...]

    @classmethod
    def of(cls, teacher: str | Path | None, unlabelled: tuple[str, ...]) -> "Teaching | None":
        if unlabelled and not teacher:
            raise KwsError("--unlabelled is audio for a teacher to label. Add --teacher.")
        return cls(Teacher(teacher), unlabelled) if teacher else None

    @property
    def key(self) -> str:
        return digest(self.teacher.key, list(map(file_identity, find_audio(self.unlabelled))))

    @property
    def settings(self) -> dict[str, JsonValue]:
        """What a recipe records."""
        return {"teacher": self.teacher.name, "unlabelled": list(self.unlabelled)}

    @property
    def sources(self) -> list[Source]:
        audio = [source_of(Path(each), find_audio([each])[0]) for each in self.unlabelled]
        return [
            Source(name=f"the teacher {self.teacher.name}", licence="see its model card"),
            *audio,
        ]


class LabelledAudio(NamedTuple):
    pcm: np.ndarray
    holds: np.ndarray
    """Each class's probability."""


class _Unlabelled(NamedTuple):
    pieces: list[np.ndarray]
    fingerprints: set[int]
    notes: list[str]


def _read_unlabelled(
    teaching: Teaching, known: set[int], samples: int, rng: np.random.Generator, progress: Progress
) -> _Unlabelled:
    """Pieces of about `samples`. Recordings that are `known`, as test clips are, stay out."""
    pool = whole_pool(find_audio(teaching.unlabelled), progress)
    store = pool.store
    new = [index for index in pool.indices if store.fingerprints[index] not in known]
    places = []
    for index in new:
        count = max(1, round(store.lengths[index] / samples))
        length = int(store.lengths[index]) // count
        places += [(index, number * length, length) for number in range(count)]
    chosen = [places[at] for at in sorted(rng.permutation(len(places))[:_MOST_PIECES])]
    notes = [f"Skipped: {text}" for text in store.damaged]
    if len(new) < len(pool):
        notes.append(
            f"{len(pool) - len(new):,} unlabelled recordings repeat other clips: left out."
        )
    if len(chosen) < len(places):
        notes.append(f"The teacher labelled {len(chosen):,} of {len(places):,} unlabelled pieces.")
    if not teaching.unlabelled:
        notes.append("A teacher helps most with --unlabelled: more audio that holds your classes.")
    fingerprints = {store.fingerprints[index] for index, _, _ in chosen}
    return _Unlabelled([store.read(*place) for place in chosen], fingerprints, notes)


def _mixed(rng: np.random.Generator, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    audio = augment.change_speed(first, rng.uniform(0.9, 1.1))
    level = augment.rms(audio) * augment.gain_factor(-rng.uniform(3, 18))
    audio += augment.at_rms(augment.looped(second, 0, len(audio)).astype(np.float32), level)
    return to_pcm(audio * min(1, 30_000 / (np.abs(audio).max() + 1)))


def teach(
    teacher: Teacher,
    labelled: Sequence[LabelledAudio],
    unlabelled: Sequence[np.ndarray],
    backgrounds: Sequence[LabelledAudio],
    rng: np.random.Generator,
    progress: Progress,
    *,
    exclusive: bool,
) -> tuple[list[LabelledAudio], list[LabelledAudio]]:
    """Fit a head, and return the unlabelled audio and new mixtures with the teacher's labels.

    With `exclusive` a clip has one class, so only `backgrounds` are mixed into it."""
    known = [*labelled, *backgrounds]
    clips = [*(each.pcm for each in known), *unlabelled]
    embeddings = teacher.embed_all(clips, "Labelling audio", progress)
    head = fit_head(embeddings, np.stack([each.holds for each in known]), exclusive=exclusive)
    guessed = list(map(LabelledAudio, unlabelled, head.guesses))
    below = backgrounds if exclusive else [*known, *guessed]
    count = min(_MOST_MIXTURES, 1 + int(_MIXTURES_PER_CLIP * len(labelled)))
    pairs = [
        (labelled[int(rng.integers(len(labelled)))], below[int(rng.integers(len(below)))])
        for _ in range(count)
    ]
    mixed = [_mixed(rng, first.pcm, second.pcm) for first, second in pairs]
    parts = [a.holds if exclusive else np.maximum(a.holds, b.holds) for a, b in pairs]
    # What was mixed is known, and the teacher says how much of it can still be heard.
    heard = head.predict(teacher.embed_all(mixed, "Labelling mixtures", progress))
    return guessed, [
        LabelledAudio(pcm, (a + b) / 2) for pcm, a, b in zip(mixed, parts, heard, strict=True)
    ]


def _some_of_each(rng: np.random.Generator, holds: np.ndarray) -> list[int]:
    """The numbers of enough clips of each class, and of clips with none."""
    members = [*(holds.T > 0), ~holds.any(axis=1)]
    chosen = (rng.permutation(np.flatnonzero(each))[:_CLIPS_PER_CLASS] for each in members)
    return sorted({int(number) for numbers in chosen for number in numbers})


def _pieces(pool: Pool, samples: int) -> list[np.ndarray]:
    """The same ones for every seed, so that their embeddings are computed once."""
    rng, draw = np.random.default_rng(0), Draw(pool.indices, np.sqrt(pool.lengths))
    count = _NEGATIVE_PIECES if len(pool) else 0
    return [to_pcm(piece(rng, pool, draw(rng), samples)) for _ in range(count)]


def _labelled_pieces(
    rng: np.random.Generator, pcm: np.ndarray, clip: Taught
) -> list[LabelledAudio]:
    """A clip whole, or if it has times, a piece around each of some of its events."""
    if clip.events is None or not len(clip.events):
        return [LabelledAudio(pcm[:LONGEST_SAMPLES], clip.holds)]
    lessons, spans = [], clip.events[:, 1:] * SAMPLE_RATE_HZ
    for span in rng.permutation(spans)[:_CLIPS_PER_CLASS]:
        start = int(span[0])
        end = start + int(np.clip(span[1] - start, SAMPLE_RATE_HZ, _SOUND_SAMPLES))
        present = clip.events[(spans[:, 0] < end) & (spans[:, 1] >= start), 0]
        holds = np.isin(np.arange(len(clip.holds)), present).astype(np.float32)
        lessons.append(LabelledAudio(pcm[start:end], holds))
    return lessons


def sounds_taught_by(
    teaching: Teaching, material: SoundMaterial, clips: list[Taught], seed: int, progress: Progress
) -> tuple[list[Taught], set[int], list[str]]:
    """`clips` and what the teacher adds to them, the fingerprints of that audio, and notes."""
    rng, pool = np.random.default_rng([seed, 7]), material.pool
    labelled = [
        lesson
        for number in _some_of_each(rng, material.holds)
        for lesson in _labelled_pieces(rng, pool.store.read(pool.indices[number]), clips[number])
    ]
    nothing = np.zeros(len(material.labels), np.float32)
    negatives = [
        LabelledAudio(p, nothing)
        for each in material.negatives
        for p in _pieces(each, _SOUND_SAMPLES)
    ]
    known = material.test_fingerprints | set(pool.fingerprints)
    found = _read_unlabelled(teaching, known, _SOUND_SAMPLES, rng, progress)
    guessed, mixtures = teach(
        teaching.teacher, labelled, found.pieces, negatives, rng, progress, exclusive=False
    )
    # The labelled clips weigh 1 in all. A guess weighs as much as one of them, up to a limit for
    # each likeliest class, of which "none" is one.
    likeliest = np.array([np.argmax([0.25, *each.holds]) for each in guessed], int)
    most = _MOST_GUESS_WEIGHT / len(material.labels) / np.bincount(likeliest)[likeliest]
    weights = [*np.minimum(most, 1 / len(clips)), *[_MIXTURE_SHARE / len(mixtures)] * len(mixtures)]
    added = [
        Taught(variants_of(rng, each.pcm, len(SPEEDS)), each.holds, weight)
        for each, weight in zip([*guessed, *mixtures], weights, strict=True)
    ]
    return [*clips, *added], found.fingerprints, found.notes


def words_taught_by(
    teaching: Teaching, material: Material, seed: int, progress: Progress
) -> tuple[Material, set[int]]:
    """The material with the clips that the teacher labels, and the fingerprints of their audio.

    A clip joins each class that it may have, and is drawn as often as that class is likely."""
    rng, pool = np.random.default_rng([seed, 7]), material.clips
    one_hot = np.eye(len(material.labels), dtype=np.float32)
    holds, noise = one_hot[material.clip_classes], Sounds(material).noise
    labelled = [
        LabelledAudio(pool.store.read(pool.indices[number], count=LONGEST_SAMPLES), holds[number])
        for number in _some_of_each(rng, holds)
    ]
    unknown, silence = (one_hot[material.labels.index(each)] for each in (UNKNOWN, SILENCE))
    noises = (augment.at_rms(noise(rng, SAMPLE_RATE_HZ), 1000) for _ in range(_NEGATIVE_PIECES))
    backgrounds = [LabelledAudio(to_pcm(each), silence) for each in noises]
    backgrounds += [
        LabelledAudio(each, unknown) for each in _pieces(material.negatives, SAMPLE_RATE_HZ)
    ]
    found = _read_unlabelled(teaching, set(pool.store.fingerprints), _WORD_SAMPLES, rng, progress)
    # A piece's word is its loudest stretch, which then gets the room that a clip has.
    centres = (sum(word_span(pcm)) // 2 for pcm in found.pieces)
    pieces = [
        cut(pcm, centre - SAMPLE_RATE_HZ // 2, SAMPLE_RATE_HZ) if len(pcm) > SAMPLE_RATE_HZ else pcm
        for pcm, centre in zip(found.pieces, centres, strict=True)
    ]
    guessed, mixtures = teach(
        teaching.teacher, labelled, pieces, backgrounds, rng, progress, exclusive=True
    )
    lessons = [*guessed, *mixtures]

    def write(folder: Path) -> None:
        for number, lesson in enumerate(lessons):
            (folder / f"{number}.wav").write_bytes(wav_bytes(lesson.pcm))

    folder = cached_folder("taught", digest(*(each.pcm.tobytes() for each in lessons)), write)
    paths = [*pool.store.paths, *(folder / f"{number}.wav" for number in range(len(lessons)))]
    probabilities = np.stack([each.holds for each in lessons]).round(2)
    numbers, classes = np.nonzero(probabilities >= _LEAST_PROBABILITY)
    sizes = np.bincount(material.clip_classes, minlength=len(one_hot))
    totals = np.bincount(material.clip_classes, material.clip_weights, len(one_hot))
    usual_weights = np.where(sizes, totals / np.maximum(sizes, 1), 1)
    indices = np.append(pool.indices, len(pool.store.paths) + numbers)
    weights = usual_weights[classes] * probabilities[numbers, classes]
    taught = replace(
        material,
        clips=Pool(AudioStore(paths, progress), indices),
        clip_classes=np.append(material.clip_classes, classes),
        clip_weights=np.append(material.clip_weights, weights),
        notes=[*material.notes, *found.notes],
    )
    return taught, found.fingerprints
