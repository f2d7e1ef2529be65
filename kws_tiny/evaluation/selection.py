"""Which of the audio that a user names is measured."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from kws_tiny.audio.files import Fingerprint, LeftOut
from kws_tiny.datasets.clip_set import ClipSet, balanced_set
from kws_tiny.datasets.clips import Clip, Corpus, Split
from kws_tiny.datasets.corpus import class_indices, read_corpus, read_keyword_clips
from kws_tiny.datasets.download import SPEECH_COMMANDS_TEST_SET, download
from kws_tiny.datasets.inventory import OnInventory, no_inventory, take_inventory
from kws_tiny.datasets.names import FILLERS, class_key
from kws_tiny.evaluation.clip_classifiers import clip_labels
from kws_tiny.evaluation.sources import Recording, Source, SpokenClip, Word, span_finder
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.pipeline.plan import Pipeline
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import FIRST_KEYWORD_CLASS
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress, no_progress

TRAINED_THE_RUN = "it trained this run"
Part = Literal["train", "validation", "test", "all"]
_PROBES = 20


def _trained_on(run: Run, paths: Sequence[Path]) -> bool:
    probes, trained = paths[:: len(paths) // _PROBES + 1], run.fingerprints("trained")
    return 2 * sum(Fingerprint.of(path) in trained for path in probes) > len(probes)


def select_clips(
    run: Run, corpus: Corpus, part: Part | None, held_out: Split = "test"
) -> tuple[list[Clip], Part]:
    """By default a training folder gives its `held_out` split, and any other folder every clip."""
    if part is None:
        training = [clip.path for clip in corpus.clips if clip.split == "train"]
        part = held_out if corpus.has_lists or _trained_on(run, training) else "all"
    return [clip for clip in corpus.clips if part in ("all", clip.split)], part


def _default_data(run: Run, progress: Progress) -> Path:
    """The folder that trained the run, or for shipped models the official test set."""
    known = [model.training_inputs for model in run.manifest.models if model.training_inputs]
    if not known:
        return download(SPEECH_COMMANDS_TEST_SET, progress)
    folders = {inputs.data for inputs in known if inputs.data}
    if len(folders) != 1:
        cause = "on several corpora" if folders else "without a corpus"
        raise KwsError(f"{run.folder} was trained {cause}. Name one with --data.")
    return Path(folders.pop())


def clips_to_evaluate(
    run: Run, data: str | Path | None, part: Part | None, progress: Progress
) -> tuple[ClipSet, Part]:
    labels = clip_labels(Pipeline(run))
    words, data = labels[FIRST_KEYWORD_CLASS:], Path(data or _default_data(run, progress))
    corpus = read_corpus(data, words)
    clips, part = select_clips(run, corpus, part)
    if max(class_indices(clips, labels), default=0) < FIRST_KEYWORD_CLASS:
        raise KwsError(f"{data} ({part} clips) has no clip of any of: {', '.join(words)}.")
    if part == "all":
        return ClipSet(corpus, clips, labels), part
    return balanced_set(corpus, clips, labels), part


def _source(pipeline: Pipeline, clip: Clip, keywords: dict[str, int]) -> Source:
    if not clip.labels:
        index = keywords[clip.word]
        return SpokenClip(
            clip.path,
            index,
            find_span=span_finder(pipeline.keywords[index]),
            closing_samples=pipeline.decoder_of(index).closing_samples,
        )
    words = (
        Word(round(start_s * SAMPLE_RATE_HZ), round(end_s * SAMPLE_RATE_HZ), keywords[word])
        for start_s, end_s, word in clip.labels
    )
    closing_samples = max(each.closing_samples for each in pipeline.decoders)
    return Recording(clip.path, tuple(words), closing_samples=closing_samples)


def _measurable(
    run: Run, corpus: Corpus, keywords: dict[str, int], part: Part | None, held_out: Split
) -> Corpus:
    """The keywords of one split if the source is a corpus, and else all that did not train."""
    words = {clip.word for clip in corpus.clips} - set(FILLERS)
    if part is None and (corpus.has_lists or len(words) > 1):
        chosen = select_clips(run, corpus, None, held_out)[1]
        part = None if chosen == "all" else chosen
    noise = [LeftOut(path, "background noise") for path in corpus.noise]
    corpus = replace(corpus, noise=[], left_out=corpus.left_out + noise)
    corpus = corpus.leaving_out(lambda clip: "" if clip.word in keywords else "it is no keyword")
    if part:
        reason = f"it is not in the {part} split, which --split changes"
        return corpus.leaving_out(lambda clip: "" if part in ("all", clip.split) else reason)
    trained = run.fingerprints("trained")

    def has_trained(clip: Clip) -> bool:
        return bool(trained) and Fingerprint.of(clip.path) in trained

    return corpus.leaving_out(lambda clip: TRAINED_THE_RUN if has_trained(clip) else "")


def find_positives(
    run: Run,
    sources: Sequence[str | Path],
    part: Part | None,
    held_out: Split,
    progress: Progress = no_progress,
    on_inventory: OnInventory = no_inventory,
) -> list[Source]:
    """Clips of the run's keywords, and long recordings with their labelled words."""
    names = [keyword.name for keyword in run.keywords]
    keywords = {class_key(name): names.index(name) for name in names}
    pipeline, found = Pipeline(run), list[Source]()
    for source in map(Path, sources):
        whole = read_keyword_clips(source, names, progress, keep_labelled=True)
        corpus = _measurable(run, whole, keywords, part, held_out)
        on_inventory("Positives", take_inventory(corpus, names))
        found += [_source(pipeline, clip, keywords) for clip in corpus.clips]
    if sources and not found:
        raise KwsError(
            f"No keyword in {', '.join(map(str, sources))} is left to measure: each trained this "
            "run, or is in another split. Give other recordings, or add --split all."
        )
    return list(dict.fromkeys(found))


def split_by_owner(
    sources: Sequence[Source], owners: Sequence[str]
) -> tuple[list[Source], list[Source]]:
    """Those whose file or folder carries an owner's name, and the rest."""
    names = "|".join(re.escape(class_key(name)) for name in owners)
    named = re.compile(rf"(?<!\w)({names})(?!\w)")
    is_own = [bool(named.search(class_key("/".join(each.path.parts[-3:])))) for each in sources]
    if not any(is_own):
        raise KwsError(
            f"No positive's file or folder is named for an enrolled speaker ({', '.join(owners)}), "
            f"so whose they are is unknown. Put theirs in a folder such as WORD/{owners[0]}/."
        )
    own, others = (
        [s for s, each in zip(sources, is_own, strict=True) if each == kind]
        for kind in (True, False)
    )
    return own, others
