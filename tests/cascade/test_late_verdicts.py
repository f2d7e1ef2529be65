"""Tuning replays the second stage, and must hear the verdicts that keep the device's gate open."""

import numpy as np

import kws_tiny
from kws_tiny.evaluation.joint_tuning import both_listening, verdicts
from kws_tiny.evaluation.sources import Recording
from kws_tiny.evaluation.stream import process_stream
from kws_tiny.pipeline.bundle import build_bundle
from kws_tiny.runs.folder import open_run
from kws_tiny.runs.manifest import Gate
from tests.corpora import write_wav
from tests.runs import lively_audio
from tests.speaker.voices import VOICES, take


def test_a_verdict_after_the_hangover_is_replayed_with_its_word(tmp_path):
    words = [take(*voice, number) for voice in VOICES.values() for number in range(12)]
    audio = np.concatenate([np.pad(word, (0, 64_000 - len(word))) for word in words])
    recording = [Recording(write_wav(tmp_path / "words.wav", audio))]
    run = kws_tiny.cascade(
        "marvin",
        "marvin-check",
        positives=[
            write_wav(tmp_path / "marvin" / f"{n}.wav", w) for n, w in enumerate(words[::6])
        ],
        split="all",
        negatives=[write_wav(tmp_path / "noise.wav", lively_audio(10, 0))],
        out=tmp_path / "run",
    ).run
    run = open_run(run).with_parts(gate=Gate(hangover_ms=400))
    bundle = build_bundle(run)
    both = process_stream(build_bundle(both_listening(run)), recording)
    start = both.played[0].start + both.played[0].lead_samples
    into_slot = [(each.sample - start) % 64_000 for each in verdicts(bundle.pipeline, both)]
    assert len(into_slot) >= 20
    # A verdict that waited for the gate would come as the next word begins.
    assert all(16_000 < samples < 40_000 for samples in into_slot)
