"""English words that hold nearly all the sounds of a phrase, as "election" does those of "alexa".

Such words cause most of the false accepts that remain after training, and they are too rare in
hours of speech for a model to learn from.
"""

import numpy as np

from kws_tiny.synthesis.lexicon import PHONEMES, all_pronunciations, spoken_by_espeak

_ALIKE = ("P B", "T D", "K G", "F V TH DH", "S Z SH ZH", "CH JH SH", "M N NG", "L R W ER")
_ALIKE_COST = 0.5
_LEAST_CONSONANT_COST, _MOST_COST_SHARE = 0.5, 0.4
_MOST_WORDS, _LONGEST_WORD = 150, 12
_IS_VOWEL = np.array([each[0] in "AEIOU" for each in PHONEMES])


def _substitution_costs(vowel_cost: float) -> np.ndarray:
    costs = np.where(_IS_VOWEL & _IS_VOWEL[:, None], vowel_cost, 1.0)
    for group in _ALIKE:
        members = [PHONEMES.index(each) for each in group.split()]
        costs[np.ix_(members, members)] = _ALIKE_COST
    return costs * (1 - np.eye(len(PHONEMES)))


def _distances(phrase: list[int], words: np.ndarray, vowel_cost: float) -> np.ndarray:
    """For words of one length, the edit distance from the phrase to the nearest part of each."""
    costs, previous = _substitution_costs(vowel_cost), np.zeros((words.shape[1] + 1, len(words)))
    for sound in phrase:
        row = previous + 1
        row[1:] = np.minimum(row[1:], previous[:-1] + costs[sound, words.T])
        for at in range(1, len(row)):
            row[at] = np.minimum(row[at], row[at - 1] + 1)
        previous = row
    return previous.min(axis=0)


def similar_words(pronunciation: str) -> list[str]:
    """The nearest first. A word that differs in vowels alone could be the phrase in an accent, and
    so could one that differs in one consonant and is no longer. Both are left out."""
    by_length: dict[int, list[tuple[str, list[int]]]] = {}
    numbers = {phoneme: number for number, phoneme in enumerate(PHONEMES)}
    phrase = [numbers[each] for each in spoken_by_espeak(pronunciation)]
    for word, sounds in all_pronunciations():
        if word.isalpha() and len(sounds) <= _LONGEST_WORD:
            by_length.setdefault(len(sounds), []).append((word, [numbers[each] for each in sounds]))
    costs, too_near = dict[str, float](), set[str]()
    for length, entries in by_length.items():
        names, words = np.array([e[0] for e in entries]), np.array([e[1] for e in entries])
        cost, in_consonants = (_distances(phrase, words, each) for each in (_ALIKE_COST, 0))
        least = _LEAST_CONSONANT_COST if length > len(phrase) else 1.5
        too_near.update(names[in_consonants < least].tolist())
        is_near = cost <= _MOST_COST_SHARE * len(phrase)
        costs.update(zip(names[is_near].tolist(), cost[is_near].tolist(), strict=True))
    return sorted(costs.keys() - too_near, key=lambda word: (costs[word], word))[:_MOST_WORDS]
