"""Training on generated sounds, and the shipped model on real ones."""

import numpy as np
import pytest

import kws_tiny
from kws_tiny.audio.files import read_audio
from kws_tiny.datasets import download
from kws_tiny.datasets.inventory import no_inventory
from kws_tiny.datasets.sound_corpus import read_sound_corpus
from kws_tiny.runs.models import Inputs
from kws_tiny.support.progress import no_progress
from kws_tiny.tasks import sound_jobs
from kws_tiny.training.sound_examples import SoundExamples, SoundMix, Taught, variants_of
from kws_tiny.training.sound_material import gather_sounds
from tests.corpora import write_wav
from tests.runs import lively_audio
from tests.sounds.made_up import clip, sound, write_sounds

NO_BANKS = [np.empty((0, 40), np.int8)] * 3


def examples_of(clips, **mix):
    return SoundExamples(
        clips, NO_BANKS, SoundMix(**mix), window_frames=60, step_frames=4, steps=25
    )


def test_times_follow_the_audio_through_changes_of_speed_and_tempo():
    rng = np.random.default_rng(0)
    variants = variants_of(rng, clip("whistle", rng, start_s=9, seconds=12), 3)
    taught = Taught(variants, np.array([0, 1], np.float32), 1, np.array([[1, 9, 10]]))
    batch = examples_of([taught], negative_share=0, mixup_share=0).batch(rng, 60)
    assert np.array_equal(batch.holds, batch.least.max(axis=1))
    levels = batch.features[:, 30:130:4, 20:27].max(axis=2)
    rows = [row for row in range(60) if 5 < batch.least[row, :, 1].sum() < 20]
    assert len(rows) > 20
    loud = levels > levels.max(axis=1, keepdims=True) - 10
    assert np.mean(loud[rows] == batch.least[rows, :, 1]) > 0.9


def test_mixup_holds_both_sounds_and_negatives_hold_none():
    rng = np.random.default_rng(0)
    clips = [
        Taught(variants_of(rng, clip(kind, rng), 1), holds, 1)
        for kind, holds in zip(("hum", "rattle"), np.eye(2, dtype=np.float32), strict=True)
    ]
    batch = examples_of(clips, negative_share=0.3, mixup_share=1).batch(rng, 200)
    assert np.bincount(batch.holds.sum(1).astype(int)) / 200 == pytest.approx(
        [0.3, 0.35, 0.35], abs=0.1
    )
    assert np.array_equal(batch.most.max(axis=1), batch.holds)


@pytest.mark.parametrize(
    ("seconds", "holds", "is_timed"), [(3, [0, 1], True), (3, [1, 1], False), (9, [0, 1], False)]
)
def test_only_a_short_clip_of_one_sound_holds_it_at_each_loud_moment(seconds, holds, is_timed):
    rng = np.random.default_rng(0)
    variants = variants_of(rng, clip("whistle", rng, 1, seconds), 1)
    taught = Taught(variants, np.array(holds, np.float32), 1)
    batch = examples_of([taught], negative_share=0, mixup_share=0, tempo=(1, 1)).batch(rng, 40)
    sure_s = 0.08 * batch.least[:, :, 1].sum(axis=1).max()
    assert sure_s == pytest.approx(1.25 * is_timed, abs=0.15)
    assert (batch.least <= batch.most).all()


def test_classes_are_balanced_and_a_copy_of_a_test_clip_does_not_train(tmp_path):
    rng = np.random.default_rng(0)
    for name in (
        "hum/1-1-A",
        "hum/2-2-A",
        "hum/3-3-A",
        "rattle/1-4-A",
        "whistle/1-5-A",
        "hum/5-6-A",
    ):
        write_wav(tmp_path / f"{name}.wav", pcm := clip(name.split("/")[0], rng))
    write_wav(tmp_path / "hum" / "1-7-A.wav", pcm)
    corpus = read_sound_corpus(tmp_path)
    material = gather_sounds(corpus, Inputs(), ("hum", "rattle"), None, no_progress, no_inventory)
    assert material.weights() * 9 == pytest.approx([1, 1, 1, 3, 3])
    assert [each.reason for each in material.left_out] == ["it repeats a test clip"]


def test_speech_and_music_are_negatives_unless_the_user_has_some(monkeypatch, tmp_path):
    monkeypatch.setattr(download, "download", lambda *_: tmp_path)
    inputs, own = sound_jobs._with_public_negatives(Inputs(), no_progress), Inputs(negatives=("a",))
    assert (len(inputs.negatives), len(inputs.music), inputs.noise) == (1, 1, ())
    assert sound_jobs._with_public_negatives(own, no_progress) == own


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sounds": ["meow"]}, "has no sound 'meow'"),
        ({"unlabelled": ["."]}, "Add --teacher"),
        ({"epochs": 0}, "above 0"),
        ({"pooling": "median"}, "--pooling"),
    ],
)
def test_mistakes_are_refused_before_any_download(tmp_path, monkeypatch, options, message):
    monkeypatch.delattr(download, "download")
    with pytest.raises(kws_tiny.KwsError, match=message):
        kws_tiny.train_sounds(data=write_sounds(tmp_path, 1), out=tmp_path / "run", **options)


@pytest.mark.slow
def test_weak_labels_give_a_model_that_times_overlapping_sounds(tmp_path):
    write_wav(tmp_path / "room" / "a.wav", lively_audio(60) // 8)
    data, run = write_sounds(tmp_path / "clips", 10), tmp_path / "run"
    options = {"data": data, "negatives": [tmp_path / "room"], "out": run, "epochs": 2}
    trained = kws_tiny.train_sounds(**options)
    assert {(each.training_clips, each.test_clips) for each in trained.classes} == {(8, 2)}
    assert kws_tiny.train_sounds(**options).already_trained
    result = kws_tiny.evaluate(run)
    assert (result.clips, result.accuracy) == (6, 1)

    rng = np.random.default_rng(1)
    audio = rng.normal(0, 15, 16000 * 40)
    audio[16000 * 3 : 16000 * 33] += sound("whistle", rng, 30)
    audio[16000 * 10 : 16000 * 14] += sound("hum", rng, 4)
    write_wav(tmp_path / "long.wav", audio.astype(np.int16))
    found = kws_tiny.detect(run, tmp_path / "long.wav").detections
    assert [each.keyword for each in found] == ["hum", "whistle"]
    times = [time for each in found for time in (each.start_s, each.end_s)]
    assert times == pytest.approx([10, 14, 3, 33], abs=0.6)


@pytest.mark.slow
def test_the_shipped_model_takes_half_a_minute_of_crying_as_one_event(real_data, tmp_path):
    cries = sorted((real_data / "esc10" / "baby_cry").glob("5-198411-*.wav"))
    write_wav(
        tmp_path / "cry.wav", np.resize(np.concatenate(list(map(read_audio, cries))), 480_000)
    )
    (event,) = kws_tiny.detect("sounds", tmp_path / "cry.wav").detections
    assert (event.keyword, event.end_s - event.start_s) == ("baby_cry", pytest.approx(30, abs=2))


@pytest.mark.slow
def test_an_exports_self_test_waits_for_the_end_of_a_bark(real_data, tmp_path):
    sample = min((real_data / "esc10" / "dog_bark").glob("1-*.wav"))
    assert kws_tiny.export("sounds", out=tmp_path / "c", sample=sample).self_test.detections == 1
