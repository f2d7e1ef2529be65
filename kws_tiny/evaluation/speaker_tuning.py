"""A trained speaker model's cohort, its way of scoring, and its thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from scipy import optimize

from kws_tiny.audio.store import AudioStore
from kws_tiny.datasets.clips import Clip
from kws_tiny.datasets.splits import stable_fraction
from kws_tiny.evaluation import speakers
from kws_tiny.evaluation.conditions import CHANGED_CHANNEL, CLEAN
from kws_tiny.evaluation.detection_cost import RankedTrials
from kws_tiny.evaluation.trials import make_trials
from kws_tiny.frontends import SAMPLE_RATE_HZ, Frontend, FrontendSettings
from kws_tiny.runs.folder import Run, pack_fingerprints
from kws_tiny.runs.models import MAX_SPEAKERS, Scoring
from kws_tiny.speaker.backend import COHORT_UNIT, UNIT, VOICE_SCORE_ONE, Backend, Cohort
from kws_tiny.speaker.plda import fit_plda
from kws_tiny.speaker.speech import Embed, speech_crop
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress

FALSE_ACCEPT_RATE = 0.01
_THRESHOLD_MARGIN = 0.9
"""Other speakers will not be quite like those who validate, so a threshold aims a little lower."""
_ODD_SHARE = 0.01
_COHORT_SPEAKERS, _STRANGERS, _TAKES_EACH = 900, 256, 6
_MOST_VALIDATION_TAKES = 4000
_VALIDATION_COLUMNS, _VALIDATION_SAMPLES, _BATCH = 24, 3 * SAMPLE_RATE_HZ, 256


def by_speaker(clips: Sequence[Clip]) -> list[list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.speaker].append(clip)
    return [groups[name] for name in sorted(groups, key=stable_fraction)]


def validation_takes(clips: Sequence[Clip]) -> list[Clip]:
    groups = by_speaker(clips)
    most = max(50, _MOST_VALIDATION_TAKES // max(1, len(groups)))
    return [clip for group in groups for clip in group[:most]][:_MOST_VALIDATION_TAKES]


class _FloatTakes:
    """Takes as a float model gets them: as recorded, and through a changed channel."""

    def __init__(
        self, store: AudioStore, indices: Sequence[int], settings: FrontendSettings
    ) -> None:
        frontend, self._crops = Frontend(settings), []
        for condition in (CLEAN, CHANGED_CHANNEL):
            audio = (
                speakers.under(
                    condition, store.read(at, count=_VALIDATION_SAMPLES), store.fingerprints[at]
                )
                for at in indices
            )
            crops = [speech_crop(frontend.features(pcm), _VALIDATION_COLUMNS) for pcm in audio]
            self._crops.append([np.array(column) for column in zip(*crops, strict=True)])

    def embeddings(self, embed: Embed) -> list[np.ndarray]:
        """One array for each condition."""
        return [
            np.concatenate(
                [
                    embed(frames[at : at + _BATCH], is_speech[at : at + _BATCH])
                    for at in range(0, len(frames), _BATCH)
                ]
            )
            for frames, is_speech in self._crops
        ]


class SpeakerValidation:
    """Scores a float model while it trains, as recorded and through a changed channel."""

    def __init__(
        self, clips: Sequence[Clip], settings: FrontendSettings, progress: Progress
    ) -> None:
        store = AudioStore([clip.path for clip in clips], progress)
        distinct = {store.fingerprints[i]: i for i in np.flatnonzero(store.lengths).tolist()}
        kept = [clips[index] for index in distinct.values()]
        trials = make_trials(kept, same_word=True) or make_trials(kept, same_word=False)
        if trials is None:
            raise KwsError(
                "A tenth of the speakers validate, and two of those need four takes. "
                "Give at least 20 speakers with four takes each."
            )
        self._trials, self._takes = trials, _FloatTakes(store, list(distinct.values()), settings)

    def score(self, embed: Embed) -> float:
        def unit(vectors: np.ndarray) -> np.ndarray:
            return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)

        voices = list(map(unit, self._takes.embeddings(embed)))
        profiles = unit(voices[0][self._trials.enrolments].sum(axis=1))
        scores = ((profiles @ each.T)[tuple(self._trials.pairs.T)] for each in voices)
        return -sum(RankedTrials(each, self._trials.is_target).curve().eer for each in scores)


def _cohort_takes(clips: Sequence[Clip]) -> dict[Path, int]:
    """A few takes of some speakers, each with its speaker's number."""
    groups = sorted(by_speaker(clips), key=lambda group: len(group) < _TAKES_EACH)
    return {
        clip.path: number
        for number, group in enumerate(groups[:_COHORT_SPEAKERS])
        for clip in sorted(group, key=lambda each: stable_fraction(each.word))[:_TAKES_EACH]
    }


def embed_cohort(
    clips: Sequence[Clip], settings: FrontendSettings, progress: Progress, embed: Embed
) -> tuple[np.ndarray, np.ndarray]:
    """A float model's embeddings of the cohort in both conditions, and who said each."""
    chosen = _cohort_takes(clips)
    store = AudioStore(list(chosen), progress)
    embeddings = _FloatTakes(store, range(len(chosen)), settings).embeddings(embed)
    return np.concatenate(embeddings), np.tile([*chosen.values()], len(embeddings))


def with_cohort(run: Run, clips: Sequence[Clip], progress: Progress) -> Run:
    """From training speakers, who are in no trial."""
    chosen = _cohort_takes(clips)
    takes = speakers.embed_takes(run, list(chosen), (CLEAN, CHANGED_CHANNEL), progress)
    numbers, plain = (
        np.array([chosen[path] for path in takes.paths]),
        Backend(run, "cosine", Cohort()),
    )
    means = [plain.voices(each)["direction"].mean(axis=0) for each in takes.embeddings.values()]
    cohort = Cohort(condition_means=np.rint(means).astype(np.int16))
    centred = Backend(run, "centred", cohort)
    voices = [centred.voices(each) for each in takes.embeddings.values()]
    members = [np.flatnonzero(numbers == each).tolist() for each in np.unique(numbers)[:_STRANGERS]]
    strangers = np.concatenate([centred.means(each, members)["direction"] for each in voices])
    cohort = replace(
        cohort,
        strangers=np.rint(strangers * (COHORT_UNIT / UNIT)).clip(-127, 127).astype(np.int8),
        plda=fit_plda(np.concatenate(voices)["direction"] / UNIT, np.tile(numbers, len(voices))),
    )
    return run.with_speaker(run.speaker, {"backend": cohort.to_bytes()})


def thresholds_for(impostor_scores: Sequence[np.ndarray]) -> tuple[float, ...]:
    """A stranger gets one try against each person, so each try gets that share of the rate, in
    whichever condition is worst."""
    shares = 1 - _THRESHOLD_MARGIN * FALSE_ACCEPT_RATE / np.arange(1, MAX_SPEAKERS + 1)
    highest = np.max([np.quantile(each, shares, method="higher") for each in impostor_scores], 0)
    return tuple((highest + 1 / VOICE_SCORE_ONE).tolist())


def quality_weights_for(qualities: np.ndarray, impostor_scores: np.ndarray) -> tuple[float, ...]:
    """What makes the score that one stranger in a hundred passes the same at every quality, by
    quantile regression. `qualities` has a row for each trial."""
    spreads = qualities.std(axis=0) + 1
    terms = np.column_stack(
        [(qualities - qualities.mean(axis=0)) / spreads, np.ones(len(qualities))]
    )

    def pinball_loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        above = impostor_scores - terms @ line
        slopes = ((above > 0) / FALSE_ACCEPT_RATE - 1) / len(above)
        return float(slopes @ above), -slopes @ terms

    start = np.append(0 * spreads, np.quantile(impostor_scores, 1 - FALSE_ACCEPT_RATE))
    line = optimize.minimize(pinball_loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x
    return tuple((-line[:-1] / spreads).round(5).tolist())


def _impostors(run: Run, experiment: speakers.Experiment) -> tuple[np.ndarray, np.ndarray]:
    """Each impostor trial's qualities, in the order of `quality_weights`, and its score."""
    backend, trials = Backend(run), experiment.trials
    profiles = backend.means(backend.voices(experiment.enrolment), trials.enrolments)
    voices, pairs = backend.voices(experiment.tests), trials.pairs[~trials.is_target]
    stored = profiles["noise"][pairs[:, 0]].astype(float)
    noise, brevity = (voices[key][pairs[:, 1]] for key in ("noise", "brevity"))
    qualities = np.column_stack([noise, stored, np.abs(noise - stored), brevity])
    return qualities, backend.scores(profiles, voices, pairs)


def _with_thresholds(run: Run, experiments: Sequence[speakers.Experiment]) -> Run:
    """A person may also enrol in the noisier place, so each change of place is tried both ways."""
    moved = (each for each in experiments if each.enrolment is not each.tests)
    both = [*experiments, *(e._replace(enrolment=e.tests, tests=e.enrolment) for e in moved)]
    # Strangers score highest on the word that enrolled, which is also what a wake word's are.
    fitted = (_impostors(run, each) for each in both if each.trials is both[0].trials)
    weights = quality_weights_for(*map(np.concatenate, zip(*fitted, strict=True)))
    run = run.with_speaker(run.speaker.with_changes(quality_weights=weights), {})
    thresholds = thresholds_for([_impostors(run, each)[1] for each in both])
    return run.with_speaker(run.speaker.with_changes(thresholds=thresholds), {})


def _eer(scores: np.ndarray, experiment: speakers.Experiment) -> float:
    return RankedTrials(scores, experiment.trials.is_target).curve().eer


def tuned(run: Run, clips: Sequence[Clip], progress: Progress) -> Run:
    """With the scoring that errs least on these validation takes, and its thresholds."""
    takes = speakers.embed_takes(run, [clip.path for clip in clips], speakers.CONDITIONS, progress)
    experiments = list(speakers.experiments(clips, takes))
    scored = [(each, speakers.score_trials(run, each)) for each in experiments]
    best = min(get_args(Scoring), key=lambda s: sum(_eer(scores[s], e) for e, scores in scored))
    run = _with_thresholds(
        run.with_speaker(run.speaker.with_changes(scoring=best), {}), experiments
    )
    first, first_scores = scored[0]
    cosines = first_scores["cosine" if best == "cosine" else "centred"][first.trials.is_target]
    model = run.speaker.with_changes(
        odd_take_cosine=float(np.quantile(cosines, _ODD_SHARE).clip(-1, 1)),
        metrics={
            f"validation EER, {each.name}, {scoring}": _eer(scores, each)
            for each in experiments
            for scoring, scores in speakers.score_trials(run, each).items()
        },
    )
    return run.with_speaker(model, {"validated": pack_fingerprints(set(takes.fingerprints))})
