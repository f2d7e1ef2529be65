"""The tasks that train classifiers, by the name that a recipe gives them."""

from dataclasses import replace

from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import Model
from kws_tiny.support.errors import KwsError
from kws_tiny.tasks.task import ClipTask, StreamTask, Task
from kws_tiny.training.mixes import Mix
from kws_tiny.training.mixing import Acoustics

CLIPS = ClipTask("clips")

# What follows a word tells it from running speech that begins like it. One word is too little to
# train an encoder on, and synthetic voices would undo what real ones taught it, so it stays frozen.
WAKE_WORD = StreamTask(
    "wake-word",
    wait_ms=100,
    encoder_learning_rate=None,
    tuned_smoothing_steps=(3, 5, 7, 9),
    most_word_starts=0.06,
    mined_weight=6,
    mix=Mix(
        late_break_share=0.2,
        late_break=(0.55, 0.68),
        cut_off=(0.15, 0.42),
        cuts_per_cut_clip=1.5,
        quiet_cuts=True,
    ),
)

PHRASE = replace(
    WAKE_WORD,
    name="phrase",
    encoder_dropout=0.25,
    mined_weight=12,
    taught_learning_rate=0.005,
    tuned_smoothing_steps=(5,),
    target_fa=1,
    mix=Mix(late_break_share=0.6, varies_voices=True),
)

SECOND_STAGE = StreamTask("second-stage", mix=Mix(cut_off=(0.25, 0.85), sets=7, negative_sets=7))

# Commands are short and alike, so half of one, or a splice, is often another.
COMMANDS = StreamTask(
    "commands",
    mix=Mix(
        keyword_share=0.62,
        spliced_keyword_share=0,
        near_miss_share=0,
        part_of_word=(0.15, 0.35),
        mined_syllables_share=0,
        mined_sounds_share=0.35,
        cut_off=(0.25, 0.85),
        room_share=0.15,
        run_on_share=0.12,
        acoustics=Acoustics(0.15, (8, 25), 0.12, 0.18, (5, 25), (15, 70), 0.6, 0.08),
        negative_sets=10,
        examples_per_clip=1.3,
    ),
)

TASKS = {each.name: each for each in (CLIPS, WAKE_WORD, PHRASE, SECOND_STAGE, COMMANDS)}


def default_task(model: Model, *, convolutional: bool) -> Task:
    """The task for training a model on recordings."""
    if not convolutional:
        return CLIPS
    if len(model.words) > 1:
        return COMMANDS
    return SECOND_STAGE if model.wait_ms > WAKE_WORD.wait_ms else WAKE_WORD


def task_of(run: Run) -> Task:
    """The task that trained a run's model."""
    model = run.model
    if model.recipe and model.recipe.task:
        if model.recipe.task not in TASKS:
            raise KwsError(f"A model of the task {model.recipe.task!r} cannot be trained here.")
        return TASKS[model.recipe.task]
    # A recipe of run format 1 names no task. Only a stream's clips were longer than its window.
    window_samples = run.manifest.frontend.samples_for(model.window_frames)
    convolutional = model.clip_samples == window_samples + SAMPLE_RATE_HZ
    is_phrase = convolutional and model.recipe and model.recipe.inputs.synthetic
    return PHRASE if is_phrase else default_task(model, convolutional=convolutional)
