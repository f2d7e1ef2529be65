"""What the streaming models are trained on, and with."""

from dataclasses import replace

import numpy as np
import pytest

from kws_tiny.audio.files import read_audio
from kws_tiny.audio.words import is_cut_off, quietest_cuts, word_span
from kws_tiny.frontends.log_mel import DB_PER_STEP
from kws_tiny.models import ARCHITECTURES
from kws_tiny.runs.models import SILENCE, UNKNOWN, Inputs
from kws_tiny.support.progress import no_progress
from kws_tiny.tasks.registry import WAKE_WORD
from kws_tiny.training.examples import MINED, NO_KEYWORD
from kws_tiny.training.inputs import gather
from kws_tiny.training.mixes import Mix
from kws_tiny.training.sounds import Sounds
from kws_tiny.training.stream_examples import StreamExamples
from tests.corpora import say, write_corpus, write_wav

LABELS = (SILENCE, UNKNOWN, "rise")


def half_of(clip):
    return clip[: sum(word_span(clip)) // 2]


def material_of(folder):
    return gather(Inputs(data=str(folder)), LABELS, no_progress)


def test_only_a_clip_that_ends_within_its_word_is_cut_off():
    clip = say("rise", np.random.default_rng(0))
    tight = clip[: word_span(clip)[1] + 160]
    assert [is_cut_off(each) for each in (half_of(clip), clip, tight, clip[:9])] == [1, 0, 0, 0]


def test_the_share_of_cut_off_clips_is_the_corpus_own(tmp_path):
    write_corpus(tmp_path)
    assert Sounds(material_of(tmp_path)).cut_off_share == 0
    for speaker in range(40):
        clip = half_of(say("rise", np.random.default_rng(speaker)))
        write_wav(tmp_path / "rise" / f"s{speaker}_nohash_1.wav", clip)
    assert Sounds(material_of(tmp_path)).cut_off_share == pytest.approx(0.5, abs=0.1)


def drawn_from(folder, mix):
    architecture = ARCHITECTURES["stream-m"]
    model = architecture.record("stream-m", LABELS)
    source = StreamExamples(material_of(folder), architecture.frontend, model, mix)
    return source.draw(np.random.default_rng(0), 600)


def loud_frames(features):
    level = features.max(axis=2).astype(int)
    return level > level.max(axis=1, keepdims=True) - 25 / DB_PER_STEP


def test_the_words_that_are_cut_short_are_the_ones_kept_quiet(tmp_path):
    write_corpus(tmp_path)
    for speaker in range(10):
        clip = half_of(say("rise", np.random.default_rng(speaker)))
        write_wav(tmp_path / "rise" / f"s{speaker}_nohash_1.wav", clip)
    mix = replace(WAKE_WORD.mix, room_share=0, run_on_share=0, spliced_keyword_share=0)
    mix = replace(mix, late_break_share=0)
    features, labels, stops_dead = drawn_from(tmp_path, mix)
    lengths = loud_frames(features).sum(axis=1)
    cut, whole = (lengths[(labels == 2) & (stops_dead == each)] for each in (True, False))
    assert min(len(cut), len(whole)) >= 20
    assert np.median(cut) < 0.6 * np.median(whole)
    assert stops_dead[labels == 1].any()
    assert not drawn_from(tmp_path, replace(mix, quiet_cuts=False)).stops_dead.any()


def test_closely_trimmed_words_still_get_backgrounds(tmp_path):
    for path in write_corpus(tmp_path).glob("rise/*.wav"):
        clip = read_audio(path)
        start, end = word_span(clip)
        write_wav(path, clip[start : end - (end - start) // 8])
        assert is_cut_off(read_audio(path))
    drawn = drawn_from(tmp_path, WAKE_WORD.mix)
    assert drawn.stops_dead[drawn.labels == 2].mean() < 0.05


def test_nothing_follows_a_keyword_that_breaks_off_late(tmp_path):
    mix = Mix(late_break_share=1, run_on_share=1, room_share=0)
    features, labels, stops_dead = drawn_from(write_corpus(tmp_path), mix)
    ends_loud = loud_frames(features)[:, -8:].any(axis=1)
    assert stops_dead.sum() >= 20
    assert set(labels[stops_dead]) == {NO_KEYWORD}
    assert not ends_loud[stops_dead].any()
    assert ends_loud[labels == 2].mean() > 0.8


def test_only_a_mined_false_accept_counts_more():
    from kws_tiny.training.objective import stream_loss

    logits = np.random.default_rng(0).normal(size=(1, 6, 3)).astype(np.float32)

    def loss(label, weight):
        return float(stream_loss(logits, np.array([label]), weight))

    assert loss(MINED, 1) == loss(NO_KEYWORD, 1) > 0
    assert loss(MINED, 12) == pytest.approx(12 * loss(MINED, 1))
    assert all(loss(label, 12) == loss(label, 1) for label in (NO_KEYWORD, 0, 1, 2))


def test_speech_is_cut_in_its_pauses():
    speech = np.random.default_rng(0).normal(0, 1000, 16000)
    speech[3200:3360] = speech[12800:12960] = speech[8000:8160] = 0
    assert quietest_cuts(speech) == (3200, 12960)


@pytest.mark.parametrize(("name", "after_word_s"), [("stream-m", 0.28), ("stream-check", 0.58)])
def test_a_second_stage_hears_what_follows_the_word(tmp_path, name, after_word_s):
    architecture = ARCHITECTURES[name]
    source = StreamExamples(
        material_of(write_corpus(tmp_path)),
        architecture.frontend,
        architecture.record(name, LABELS),
        Mix(),
    )
    features, labels, _ = source.draw(np.random.default_rng(0), 300)
    level = np.median(features[labels == 2].max(axis=2), axis=0)
    last_loud = np.flatnonzero(level > level.max() - 20 / DB_PER_STEP)[-1]
    assert 0.02 * (source.frames - last_loud) == pytest.approx(after_word_s, abs=0.08)


@pytest.mark.parametrize("name", ["ds-cnn", "stream-2d"])
def test_the_faster_twin_has_the_models_outputs_and_gradients(name):
    from kws_tiny.models.framework import tf
    from kws_tiny.models.keras_model import build_model
    from kws_tiny.training.fast_layers import faster_twin

    model = build_model(ARCHITECTURES[name], 4, seed=0)
    stored, twin, results = model.to_json(), faster_twin(model), []
    shape = (8, ARCHITECTURES[name].window_frames, 40, 1)
    features = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    for each in (model, twin):
        with tf.GradientTape() as tape:
            logits = each(features, training=True)
            loss = tf.reduce_sum(logits**2)
        results.append([logits, *tape.gradient(loss, model.trainable_variables)])
    for expected, got in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, atol=0.02 * np.abs(expected).max() + 1e-4)
    assert set(twin.layers) != set(model.layers)
    assert model.to_json() == stored
