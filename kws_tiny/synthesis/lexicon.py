"""How English words are pronounced, in the 39 phonemes of the CMU dictionary (ARPAbet)."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from kws_tiny.synthesis.espeak import ipa

PHONEMES = (
    *("AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G", "HH"),
    *("IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T", "TH", "UH"),
    *("UW", "V", "W", "Y", "Z", "ZH"),
)

Pronunciation = tuple[str, ...]

_IPA_PAIRS = (
    "aʊ:AW aɪ:AY eɪ:EY oʊ:OW ɔɪ:OY tʃ:CH dʒ:JH ɜːɹ:ER ɚɹ:ER ɑ:AA æ:AE a:AE ʌ:AH ə:AH ɐ:AH ɔ:AO "  # noqa: RUF001
    "o:AO ɛ:EH e:EH ɜ:ER ɚ:ER ɪ:IH ᵻ:IH i:IY ʊ:UH u:UW b:B d:D ð:DH f:F ɡ:G h:HH k:K x:K l:L ɬ:L "  # noqa: RUF001
    "m:M n:N ŋ:NG p:P ɹ:R r:R s:S ʃ:SH t:T ɾ:T ʔ:T θ:TH v:V w:W j:Y z:Z ʒ:ZH"  # noqa: RUF001
)
_FROM_IPA = dict(pair.split(":") for pair in _IPA_PAIRS.split())
# The pairs of symbols come first, so that a diphthong is not read as two vowels.
_IPA_SYMBOL = re.compile("|".join(_FROM_IPA))
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_NUMBER = re.compile(
    r"(?P<minus>(?<!\S)-)?\b(?P<whole>\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<fraction>\d+))?\b"
)
_ONES = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"), (10, ""))
_SIGNS = str.maketrans({"%": " percent ", "&": " and ", "+": " plus ", "°": " degrees "})


@cache
def _dictionary() -> dict[str, list[str]]:
    """The CMU dictionary as PocketSphinx ships it. A word's second entry is named "word(2)"."""
    spec = find_spec("pocketsphinx")
    assert spec and spec.origin
    path = Path(spec.origin).parent / "model" / "en-us" / "cmudict-en-us.dict"
    entries: dict[str, list[str]] = {}
    for line in path.read_text("utf-8").splitlines():
        word, _, phonemes = line.partition(" ")
        entries.setdefault(word.partition("(")[0], []).append(phonemes)
    return entries


def all_pronunciations() -> Iterator[tuple[str, list[str]]]:
    """Each entry of the dictionary, as a word and its phonemes."""
    return ((word, each.split()) for word, entries in _dictionary().items() for each in entries)


def split_words(text: str) -> list[str]:
    """The words of a text in lower case, without its punctuation."""
    return _WORD.findall(text.casefold().replace("\u2019", "'"))


def _number_words(number: int) -> str:
    if number < 20:
        return _ONES[number]
    size, name = next(each for each in _SCALES if number >= each[0])
    count, rest = divmod(number, size)
    head = f"{_number_words(count)} {name}" if name else _TENS[count - 2]
    return f"{head} {_number_words(rest)}" if rest else head


def _spelled(found: re.Match[str]) -> str:
    def one_by_one(digits: str) -> str:
        return " ".join(_ONES[int(digit)] for digit in digits)

    whole = found["whole"].replace(",", "")
    is_code = whole.startswith("0") or len(whole) > 12
    words = one_by_one(whole) if is_code else _number_words(int(whole))
    fraction = f" point {one_by_one(found['fraction'])}" if found["fraction"] else ""
    return f" {'minus ' if found['minus'] else ''}{words}{fraction} "


def spelled_out(text: str) -> str:
    """The text with words for its numbers and signs: "-2.5%" is "minus two point five percent"."""
    return _NUMBER.sub(_spelled, text).translate(_SIGNS)


def is_listed(word: str) -> bool:
    """Whether the dictionary has this lower-case word."""
    return word in _dictionary()


def spoken_by_espeak(text: str) -> Pronunciation:
    """What eSpeak NG says for a text, which may hold its own phonemes in double brackets."""
    return tuple(_FROM_IPA[symbol] for symbol in _IPA_SYMBOL.findall(ipa(text)))


def pronunciations(word: str) -> list[Pronunciation]:
    """The ways to say one lower-case word, with the most common first.

    eSpeak NG guesses at a word that the dictionary lacks, and reads numbers.
    """
    listed = _dictionary().get(word)
    return [tuple(each.split()) for each in listed] if listed else [spoken_by_espeak(word)]
