"""Measure the figures of docs/sounds.md. Runs are kept in OUT, so a repeat trains nothing twice.

    python -m tools.sound_figures folds DATA OUT

DATA is the folder that docs/models.md describes, with all five folds of ESC-10. Every figure is for
int8, through the firmware's C.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any, get_args

import numpy as np
import soxr
import typer

import kws_tiny
from kws_tiny.audio import augment
from kws_tiny.audio.files import find_audio, read_audio, to_pcm, wav_bytes
from kws_tiny.datasets.sound_corpus import SoundClip, read_sound_corpus
from kws_tiny.datasets.splits import stable_fraction
from kws_tiny.evaluation.sound_metrics import recall_at
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.runs.decoders import ClipPooling
from kws_tiny.support.progress import no_progress
from kws_tiny.support.storage import write_atomically
from kws_tiny.teachers.searching import SoundIndex, example_query, text_query
from kws_tiny.teachers.teacher import Teacher
from tools.training_audio import listed

app = typer.Typer(pretty_exceptions_enable=False)
_FOLDS = range(1, 6)
_MIXTURES, _MIXTURE_SAMPLES, _MIXED_CLIPS, _SNR_DB = 30, 60 * SAMPLE_RATE_HZ, 10, 10
_FRAME_SAMPLES, _BELOW_PEAK_DB, _PAUSE_FRAMES = SAMPLE_RATE_HZ // 50, 25, 50
_DEVELOPMENT_TARGETS = (4, 5, 9, 16, 17, 24, 26, 30, 32, 35, 39, 44)
"""Twelve classes of ESC-50 that are not in ESC-10. Their first four folds chose the recipe."""


def _clips(folder: Path) -> list[SoundClip]:
    return read_sound_corpus(folder).clips


def _list(out: Path, name: str, paths: list[Path]) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    return listed(out, name, paths)


def _train(data: Path, out: Path, name: str, /, **options: Any) -> Path:
    """From random weights, against a quarter of an hour of speech, and some music and noise."""
    kws_tiny.train_sounds(
        negatives=[_list(out, "speech", find_audio([data / "librispeech" / "dev-other"])[::8])],
        music=find_audio([data / "music"])[:2],
        noise=[data / "household" / "sounds"],
        out=out / name,
        **options,
    )
    return out / name


def _tagging(run: Path, data: Path | None = None) -> float:
    result: Any = kws_tiny.evaluate(run, data=data)
    figures = f"{result.accuracy:.1%} of {result.clips}, mAP {result.mean_average_precision:.3f}"
    print(f"{run.name}: {figures}", flush=True)
    return float(result.accuracy)


@app.command()
def folds(data: Path, out: Path, epochs: int | None = None) -> None:
    """ESC-10's accuracy over its five official folds."""
    runs = (
        _train(data, out, f"fold-{n}", data=data / "esc10", test_fold=n, epochs=epochs)
        for n in _FOLDS[::-1]
    )
    print(f"Mean accuracy: {np.mean([_tagging(run) for run in runs]):.1%}")


@app.command()
def esc50(data: Path, out: Path, clips: Path, epochs: int | None = None) -> None:
    """The accuracy on the fifth fold of ESC-50, which is in CLIPS."""
    _tagging(_train(data, out, "esc50", data=clips, test_fold=5, epochs=epochs))


@app.command()
def pooling(data: Path, out: Path, clips: Path, epochs: int = 6) -> None:
    """Each pooling on other classes of ESC-50, trained on two folds and scored on two more."""
    corpus = read_sound_corpus(clips)
    chosen = [c for c in corpus.clips if int(c.path.stem.split("-")[-1]) in _DEVELOPMENT_TARGETS]
    for name, wanted in (("training", (1, 2)), ("development", (3, 4))):
        rows = (f"{c.path.name},{min(c.sounds)}" for c in chosen if c.fold in wanted)
        write_atomically(out / name / "labels.csv", "\n".join(["filename,labels", *rows]))
        for clip in (clip for clip in chosen if clip.fold in wanted):
            if not (link := out / name / clip.path.name).exists():
                link.symlink_to(clip.path)
    for kind in get_args(ClipPooling):
        options = {"data": out / "training", "test_fold": 0, "pooling": kind, "epochs": epochs}
        _tagging(_train(data, out, f"pooling-{kind}", **options), out / "development")


@app.command()
def teacher(
    data: Path, out: Path, name: str = "openai/whisper-small", epochs: int | None = None
) -> None:
    """Ten labelled clips a class, with and without a teacher. It gets the training folds' other
    clips without their labels."""
    clips, accuracies = _clips(data / "esc10"), defaultdict(list)
    for fold in _FOLDS:
        by_class = defaultdict[frozenset[str], list[Path]](list)
        for clip in sorted(clips, key=lambda each: stable_fraction(each.path.name)):
            by_class[clip.sounds] += [clip.path] * (clip.fold != fold)
        few = _list(out, f"few-{fold}", [p for paths in by_class.values() for p in paths[:10]])
        rest = _list(out, f"rest-{fold}", [p for paths in by_class.values() for p in paths[10:]])
        test = _list(out, f"test-{fold}", [clip.path for clip in clips if clip.fold == fold])
        for kind, more in (("alone", {}), ("taught", {"teacher": name, "unlabelled": [rest]})):
            run = _train(data, out, f"{kind}-{fold}", data=few, test_fold=0, epochs=epochs, **more)
            accuracies[kind].append(_tagging(run, test))
    print(*(f"{kind}: {np.mean(values):.1%}" for kind, values in accuracies.items()))


def _audible_spans(pcm: np.ndarray) -> list[tuple[int, int]]:
    """Within 25 dB of the loudest moment, across pauses of up to a second."""
    frames = pcm[: len(pcm) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    power = frames.astype(np.float32).var(axis=1)
    loud = np.flatnonzero(power > power.max() * 10 ** (-_BELOW_PEAK_DB / 10))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _PAUSE_FRAMES) + 1)
    return [(run[0] * _FRAME_SAMPLES, (run[-1] + 1) * _FRAME_SAMPLES) for run in runs]


def _write_mixture(
    rng: np.random.Generator, clips: list[SoundClip], background: list[Path], path: Path
) -> None:
    """Ten clips of four classes at random times, with an Audacity label file."""
    audio, level = np.empty(0, np.float32), augment.FULL_SCALE * augment.gain_factor(-36)
    while len(audio) < _MIXTURE_SAMPLES:
        pcm = read_audio(background[rng.integers(len(background))])
        audio = np.append(audio, augment.at_rms(pcm, level))[:_MIXTURE_SAMPLES]
    classes = set(rng.choice(sorted({min(clip.sounds) for clip in clips}), 4, replace=False))
    choices, lines = [clip for clip in clips if clip.sounds <= classes], []
    for index in rng.choice(len(choices), _MIXED_CLIPS, replace=False):
        pcm = read_audio(choices[index].path)
        spans, at = _audible_spans(pcm), rng.integers(_MIXTURE_SAMPLES - len(pcm))
        loudness = augment.rms(np.concatenate([pcm[start:end] for start, end in spans]))
        audio[at : at + len(pcm)] += pcm * (level * augment.gain_factor(_SNR_DB) / loudness)
        times = (np.array(spans) + at) / SAMPLE_RATE_HZ
        lines += [f"{start}\t{end}\t{min(choices[index].sounds)}\n" for start, end in times]
    write_atomically(path, wav_bytes(to_pcm(audio)))
    write_atomically(path.with_suffix(".txt"), "".join(lines))


@app.command()
def mixtures(data: Path, out: Path, speech: Path, noise: Path) -> None:
    """The model of `folds` that never heard the fifth fold, on minutes in which that fold's sounds
    overlap, 10 dB above SPEECH or NOISE."""
    rng, backgrounds = np.random.default_rng(0), (find_audio([speech]), find_audio([noise]))
    clips = [clip for clip in _clips(data / "esc10") if clip.fold == 5]
    for number in range(_MIXTURES):
        _write_mixture(rng, clips, backgrounds[number % 2], out / "mixtures" / f"{number}.wav")
    _tagging(out / "fold-5", out / "mixtures")
    result: Any = kws_tiny.stream(out / "fold-5", positives=[out / "mixtures"])
    print(f"Segment F1: {result.segment_f1:.3f}, or {result.micro_segment_f1:.3f} over all events")
    print(f"Event F1: {result.event_f1:.3f}, or {result.micro_event_f1:.3f} over all events")


@app.command()
def shipped(data: Path, out: Path, negatives: list[Path], model: str = "sounds") -> None:
    """Misses on the fifth fold, also through 8 kHz, and false alarms in NEGATIVES."""
    names = kws_tiny.Detector(model).keywords
    paths = [path for name in names for path in sorted((data / "esc10" / name).glob("5-*"))]
    for path in paths:
        narrow = soxr.resample(read_audio(path).astype(np.float32), SAMPLE_RATE_HZ, 8000)
        pcm = to_pcm(soxr.resample(narrow, 8000, SAMPLE_RATE_HZ))
        write_atomically(out / "8-khz" / path.parent.name / path.name, wav_bytes(pcm))
    for positives, others in ((out / "8-khz", []), (_list(out, "fifth", paths), negatives)):
        result: Any = kws_tiny.stream(model, positives=[positives], negatives=others)
        for each in result.classes:
            alarms = f"{each.false_alarms} false alarms in {result.negative_hours:.1f} hours"
            print(f"{positives.stem}, {each.name}: missed {each.missed} of {each.events}; {alarms}")


@app.command()
def search(data: Path, name: str = "whisper") -> None:
    """Each clip of ESC-10 is the example for a search of the other four folds, which share no
    recording with it. With CLAP, each class's name is also searched for in all five."""
    clips, model = _clips(data / "esc10"), Teacher(name)
    index = SoundIndex(model, [clip.path for clip in clips], no_progress)
    classes = np.array([min(clip.sounds) for clip in clips])
    numbers, is_clap = np.array([clip.fold for clip in clips]), model.architecture == "clap"

    def report(kind: str, queries: list[np.ndarray], truth: np.ndarray, may: Any) -> None:
        found = index.similarities(np.stack(queries), standardized=not is_clap)
        scores = np.stack([cosines.max(axis=0) for _, _, cosines in found], axis=1)
        relevant = (truth[:, None] == classes) & may
        recalls = {n: recall_at(np.where(may, scores, -np.inf), relevant, n) for n in (1, 5, 10)}
        print(f"{kind}:", *(f"recall at {n}: {share:.1%}." for n, share in recalls.items()))

    examples = [example_query(model, clip.path) for clip in clips]
    report("By example", examples, classes, numbers[:, None] != numbers)
    if is_clap:
        names = np.unique(classes)
        report("By description", [text_query(model, each) for each in names], names, True)


if __name__ == "__main__":
    app()
