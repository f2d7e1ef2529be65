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
    """Of the keywords that break off, those that stop dead. They get no background, under which
    they would be like whole words."""
    late_break: tuple[float, float] = (0.6, 0.82)
    """The range of a keyword's length where it stops dead. People draw out a wake word's last vowel
    more than synthesizers do, so the start of theirs can hold as many sounds as this."""
    mined_syllables_share: float = 0.3
    mined_sounds_share: float = 0.1
    """The share of the mined negatives that hold no speech."""
    cut_off: tuple[float, float] | None = None
    """If the corpus cuts some words short, words of every class are cut within this range of their
    length. Otherwise a cut would tell of the class whose clips are cut most."""
    cuts_per_cut_clip: float = 3
    """How many words are cut for each one that the corpus cut."""
    quiet_cuts: bool = False
    """Whether words that are cut short get no background. Under one, the start of a keyword is like
    any speech that begins the same, and the model would learn to fire on that."""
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
