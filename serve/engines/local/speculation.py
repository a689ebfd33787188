"""Speculative decoding: draft tokens by n-gram lookup in what the decoder has written before.

A step costs about the same for one token as for several, since it is bound by reading the weights.
The decoder checks each draft and keeps only those it would have chosen, so drafts change how soon
a reply comes and never what it says.
"""

from cachetools import FIFOCache

#: Lengths of the runs of tokens that a draft is looked up by, most telling first.
_CONTEXTS = (6, 3, 1)
_ENTRIES = 100_000


class NgramProposer:
    def __init__(self) -> None:
        #: A run of tokens: the token that followed it last, and how often in a row.
        self._followers: FIFOCache[tuple[int, ...], tuple[int, int]] = FIFOCache(_ENTRIES)

    def learn(self, ids: list[int]) -> None:
        """Note that the last of `ids` followed the ones before it."""
        for length in _CONTEXTS:
            context = tuple(ids[-length - 1 : -1])
            token, times = self._followers.get(context, (-1, 0))
            self._followers[context] = ids[-1], times + 1 if token == ids[-1] else 1

    def propose(self, ids: list[int], count: int, least_chance: float) -> list[int]:
        """Up to `count` tokens, for as long as all of them are likely enough to be right."""
        recent, drafts, chance = ids[-_CONTEXTS[0] :], [], 1.0
        while len(drafts) < count:
            contexts = (tuple(recent[-length:]) for length in _CONTEXTS)
            context = next((c for c in contexts if c in self._followers), None)
            if context is None:
                break
            token, times = self._followers[context]
            # The rule of succession, with a longer context counting as more evidence.
            evidence = times * len(context)
            chance *= (evidence + 0.5) / (evidence + 2)
            if chance < least_chance:
                break
            drafts.append(token)
            recent.append(token)
        return drafts
