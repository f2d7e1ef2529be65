import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.metrics import det_curve, roc_curve

import kws_tiny
from kws_tiny.datasets.clips import Clip
from kws_tiny.datasets.speakers import read_trial_list
from kws_tiny.evaluation.detection_cost import RankedTrials
from kws_tiny.evaluation.speaker_tuning import quality_weights_for, thresholds_for
from kws_tiny.evaluation.trials import make_trials
from kws_tiny.runs.folder import open_run
from kws_tiny.speaker.backend import Backend, Embedding, read_cohort
from kws_tiny.speaker.plda import discriminant_axes, fit_plda, plda_scores
from kws_tiny.support.errors import KwsError
from tests.corpora import kws, kws_json
from tests.speaker.voices import VOICES, takes_of


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), max_size=60))
def test_eer_and_min_dcf_are_scikit_learns_with_ties(rows):
    scores, is_target = map(np.array, zip(*rows, (4, True), (4, False), strict=True))
    curve = RankedTrials(scores.astype(float), is_target).curve()
    accepts, hits, _ = roc_curve(is_target, scores, drop_intermediate=False)
    np.testing.assert_allclose([curve.false_accepts, curve.misses], [accepts, 1 - hits], atol=1e-12)
    steps = np.arange(len(hits))
    crossing = optimize.brentq(lambda at: np.interp(at, steps, accepts + hits - 1), 0, steps[-1])
    assert curve.eer == pytest.approx(np.interp(crossing, steps, accepts))
    accepts, misses, _ = det_curve(is_target, scores)
    assert curve.min_dcf == pytest.approx(min(1, *(misses + 19 * accepts)))


def test_intervals_widen_when_errors_come_by_speaker():
    rng = np.random.default_rng(0)
    speakers, is_target = np.arange(4000) % 20, np.arange(4000) < 2000
    scores = rng.normal(0, 1, 4000) + is_target * rng.normal(2, 1.5, 20)[speakers]
    ranked = RankedTrials(scores, is_target)
    (low, high), _ = ranked.intervals(speakers)
    assert low < ranked.curve().eer < high
    assert high - low > 2 * np.ptp(ranked.intervals(rng.permutation(speakers))[0])


def test_the_false_accept_rate_holds_as_more_people_enrol():
    rng = np.random.default_rng(0)
    thresholds = thresholds_for([rng.normal(0, 1, 200_000), rng.normal(-1, 1, 1000)])
    for people in (1, 4, 16):
        best = rng.normal(0, 1, (50_000, people)).max(axis=1)
        assert 0.007 < np.mean(best >= thresholds[people - 1]) < 0.013


def test_three_takes_enrol_and_are_never_tried():
    clips = [
        Clip(Path(), word, speaker) for speaker in "ab" for word in ("on", "on", "on", "on", "go")
    ][:-2]
    same, other = (make_trials(clips, same_word=each) for each in (True, False))
    assert same.enrolments == [[0, 1, 2]]
    assert sorted(zip(same.pairs[:, 1], same.is_target, strict=True)) == [
        (3, 1),
        (5, 0),
        (6, 0),
        (7, 0),
    ]
    assert other is None  # nobody else says another word


def test_scores_follow_their_definitions():
    run, rng = open_run("speaker"), np.random.default_rng(0)
    cohort, embeddings = read_cohort(run), rng.integers(-100, 100, (30, 64), np.int8)
    embeddings[15:] = embeddings[:15] // 2 + embeddings[15:] // 4
    pairs = np.column_stack([np.arange(15), np.arange(15, 30)])

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    plain, means = (
        unit(embeddings - float(Backend(run).fields["zero_point"])),
        cohort.condition_means / 2**14,
    )
    centred = unit(plain - means[np.linalg.norm(plain[:, None] - means, axis=2).argmin(axis=1)])
    nearest = np.sort(centred @ cohort.strangers.T / 256, axis=1)[:, -32:]
    cosines = [np.sum(each[:15] * each[15:], axis=1) for each in (plain, centred)]
    normalized = (
        ((np.tile(cosines[1], 2) - nearest.mean(1)) / nearest.std(1)).reshape(2, -1).mean(0)
    )
    for scoring, expected in zip(
        ("cosine", "centred", "as-norm"), (*cosines, normalized), strict=True
    ):
        backend = Backend(run, scoring)
        voices = backend.voices([(each, 0) for each in embeddings])
        np.testing.assert_allclose(
            backend.scores(voices, voices, pairs), expected, rtol=0.01, atol=0.002
        )


def test_discriminant_axes_shrink_what_varies_within_a_speaker():
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(500), 20)
    vectors = rng.normal(0, [3, 3, 0.1], (500, 3))[speakers] + rng.normal(0, [1, 2, 1], (10_000, 3))
    voice, room, nothing = np.diagonal(discriminant_axes(vectors, speakers))
    assert voice > 2 * room and voice > 1.5 * nothing
    assert np.linalg.cond(discriminant_axes(rng.normal(size=(8, 64)), np.arange(8) // 4)) < 5


def test_plda_gives_the_gaussian_likelihood_ratio():
    rng = np.random.default_rng(0)
    speakers = np.arange(3000) // 6
    vectors = (rng.normal(0, 2, (500, 3))[speakers] + rng.normal(0, 1, (3000, 3))) @ rng.random(
        (3, 3)
    )
    plda = fit_plda(vectors, speakers)
    rotated, between = (vectors - plda[0]) @ plda[2:], np.diag(plda[1])

    def likelihood(rows):
        covariance = np.kron(np.ones((len(rows),) * 2), between) + np.eye(3 * len(rows))
        return stats.multivariate_normal(cov=covariance).logpdf(rotated[rows].ravel())

    expected = [likelihood([0, 1, at]) - likelihood([0, 1]) - likelihood([at]) for at in (2, 50)]
    scores = plda_scores(plda, vectors, [[0, 1]], vectors, np.array([[0, 2], [0, 50]]))
    np.testing.assert_allclose(scores, expected, rtol=1e-4)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for name in VOICES:
        takes_of(name, folder, 8)
    shutil.copy(folder / "anna" / "7.wav", folder / "anna" / "again 7.wav")
    (folder / "ben" / "broken.wav").write_bytes(b"RIFF")
    return folder


def test_folders_of_speakers_give_each_condition_and_a_page(people, tmp_path):
    result = kws_json("trials", "speaker", "--data", people, "--html", tmp_path / "page.html")
    free, changed, _ = result["conditions"]
    assert (free["condition"], changed["condition"]) == ("free speech", "changed channel")
    assert (free["targets"], free["impostors"], len(result["damaged"])) == (15, 48, 1)
    assert free["eer"] < 0.1
    assert set(free["eer_by_scoring"]) == {"cosine", "centred", "as-norm", "plda"}
    assert "<svg" in (tmp_path / "page.html").read_text()
    assert "broken.wav" in kws("trials", "speaker", "--data", people)[1]


@pytest.mark.parametrize(
    "text",
    [
        "1 anna/0.wav anna/1.wav\n0 anna/0.wav ben/1.wav\n",
        "\ufefflabel;enrol;test\r\n1;anna\\0.wav;anna\\1.wav\r\n;;\r\n0;anna/0.wav;ben/1.wav",
        '"anna/0.wav","anna/1.wav",TRUE,\n# mine\nanna/0.wav\tben/1.wav\tnontarget',
    ],
)
def test_trial_lists_as_people_save_them(people, tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    first, *others = (people / name for name in ("anna/0.wav", "anna/1.wav", "ben/1.wav"))
    assert read_trial_list(tmp_path / "list.txt", people) == [
        (True, first, others[0]),
        (False, first, others[1]),
    ]
    assert (
        kws_tiny.trials("speaker", data=people, trial_list=tmp_path / "list.txt").conditions[0].eer
        == 0
    )


@pytest.mark.parametrize(
    "line", ["2 anna/0.wav anna/1.wav", "1 anna/0.wav", "1 anna/0.wav gone.wav"]
)
def test_a_bad_trial_is_named_by_its_line(people, tmp_path, line):
    (tmp_path / "list.txt").write_text(f"1 anna/0.wav anna/1.wav\n{line}")
    with pytest.raises(KwsError, match="line 2"):
        read_trial_list(tmp_path / "list.txt", people)


@pytest.mark.slow
def test_the_shipped_model_on_unseen_speakers(real_data):
    result = kws_tiny.trials("speaker", data=real_data / "speech_commands")
    eers = {each.condition: each.eer for each in result.conditions}
    assert result.trained_on_files == 0
    assert eers["same word"] <= 0.025
    assert eers["changed channel"] <= 0.05
    assert eers["free speech"] <= 0.07


def test_the_fitted_weights_let_in_as_many_strangers_at_every_quality():
    rng = np.random.default_rng(0)
    qualities = rng.integers(0, 40, (100_000, 4)).astype(float)
    scores = rng.normal(0, 1, len(qualities)) + qualities @ [0.02, 0, -0.05, 0.01]
    assert quality_weights_for(qualities, scores) == pytest.approx(
        [-0.02, 0, 0.05, -0.01], abs=0.004
    )


def test_a_score_gains_by_the_takes_quality():
    run, values = open_run("speaker"), np.arange(64, dtype=np.int8)
    weights = (0.5, 0.25, 0.125, -1)
    backend = Backend(run.with_speaker(run.speaker.with_changes(quality_weights=weights), {}))
    qualities = ((0, 0), (10, 0), (30, 0), (4, 3))
    voices = backend.voices([Embedding(values, 0, *each) for each in qualities])
    scores = backend.score_table(backend.means(voices, [[0, 0], [1, 2]]), voices[[0, 3]])
    assert scores[1, 1] - scores[0, 0] == 0.5 * 4 + 0.25 * 20 + 0.125 * 16 - 3
