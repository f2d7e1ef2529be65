"""A wake word that a larger one teaches, and the limit on a word's start."""

from dataclasses import replace

import numpy as np
import pytest

from kws_tiny.evaluation.tuning import Curve
from kws_tiny.models import ARCHITECTURES, ESPHOME_MODEL
from kws_tiny.runs.models import Inputs
from kws_tiny.support.progress import no_progress
from kws_tiny.tasks.first_threshold import _past_word_starts
from kws_tiny.tasks.jobs import corpus_job
from kws_tiny.training.inputs import gather
from tests.corpora import GLIDES_HZ, write_corpus


def test_a_teacher_on_another_front_end_hears_the_same_moments(tmp_path):
    inputs = Inputs(data=str(write_corpus(tmp_path, speakers=20)))
    job = corpus_job(inputs, [min(GLIDES_HZ)], lambda *_: ESPHOME_MODEL, None, no_progress)
    task = replace(job.task, mix=replace(job.task.mix, with_log_mel=True, masked_share=0))
    material = gather(job.inputs, job.model.labels, no_progress)
    epochs = task.examples(material, job.frontend, job.model, 0)
    batches = next(epochs(range(1), lambda features: np.zeros((len(features), 100, 3))))
    ours, _, theirs = next(batches)
    ours = ours[:, ::2]
    assert ours.shape == theirs.shape

    def likeness(first, second):
        """Of how the loudness changes from frame to frame."""
        return np.corrcoef(*(np.diff(each.mean(axis=2)).ravel() for each in (first, second)))[0, 1]

    others = [np.roll(theirs, shift, axis) for shift in (-1, 1) for axis in (0, 1)]
    assert likeness(ours, theirs) > 0.2 + max(likeness(ours, each) for each in others)


def test_a_teacher_has_its_students_window():
    taught = [each for each in ARCHITECTURES.values() if each.taught_by]
    assert taught
    for each in taught:
        teacher = ARCHITECTURES[each.taught_by]
        for frames in ("window_frames", "interval_frames"):
            samples = {getattr(one, frames) * one.hop_samples for one in (teacher, each)}
            assert len(samples) == 1


def test_hidden_layers_are_compared_at_their_newest_steps():
    from kws_tiny.training.distillation import unexplained_share

    rng = np.random.default_rng(0)
    student = rng.normal(size=(50, 12, 1, 4)).astype(np.float32)
    teacher = student @ rng.normal(size=(4, 7)).astype(np.float32) + 3
    assert unexplained_share(student, teacher[:, 4:]) < 0.001
    assert unexplained_share(student, teacher[:, :8]) > 0.95


def curve(misses):
    return Curve(3, np.zeros(len(misses)), np.array(misses), hours=1, words=100)


@pytest.mark.parametrize(
    ("starts_missed", "words_missed", "chosen"),
    [
        ([50, 95, 96, 99, 100], [0, 1, 2, 3, 100], 1),
        ([50, 60, 80, 95, 100], [0, 1, 2, 3, 100], 3),
        ([0, 1, 2, 20, 100], [0, 1, 2, 30, 100], 2),
    ],
)
def test_word_starts_raise_a_threshold_unless_whole_words_pay(starts_missed, words_missed, chosen):
    assert _past_word_starts(curve(words_missed), curve(starts_missed), 1, 0.06) == chosen
