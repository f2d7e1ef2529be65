"""The shares in which a streaming model's training examples are drawn."""

from dataclasses import dataclass, field

from kws_tiny.training.mixing import Acoustics


@dataclass(frozen=True)
class Mix:
    """What the examples hold. Each share is of the examples that could have that property."""

    keyword_share: float = 0.35
    spliced_keyword_share: float = 0.2
    near_miss_share: float = 0.15
    part_of_word: tuple[float, float] = (0.3, 0.66)
    """A keyword that breaks off within this range of its length must not fire."""
    late_break_share: float = 0
    """Of the keywords that break off, those that stop dead in their last third. People draw out a
    wake word's last vowel, so the start of theirs can hold as many sounds as this."""
    mined_syllables_share: float = 0.3
    mined_sounds_share: float = 0.1
    """The share of the mined negatives that hold no speech."""
    cuts_off: bool = False
    """Whether words of every class are cut off, as some in the corpus are. Otherwise a cut tells of
    the class whose clips are cut most."""
    room_share: float = 0.4
    run_on_share: float = 0.35
    """How often speech follows the word."""
    acoustics: Acoustics = field(default_factory=Acoustics)
    masked_share: float = 0.3
    varies_voices: bool = False
    """People vary the length and colour of each sound more than synthesizers do."""
    with_log_mel: bool = False
    """Whether a batch also comes as log-mel features, for a teacher that takes no others."""
    sets: int = 10
    """The epochs take turns over this many sets of examples, each time in new mixtures."""
    negative_sets: int = 20
    """The same for the negatives that are mined. False accepts fall with more distinct speech."""
    examples_per_clip: float = 8
    """An epoch has this many examples for each keyword clip."""
