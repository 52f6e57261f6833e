"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.credit import DAPO, Context, DelTA
from course.credit.token_level.discriminator import Flat, Proxies, discriminate
from course.episodes import Episodes, PerToken


class YourDelTA(DelTA):
    def __init__(self, proxy: str = "own_row") -> None:
        super().__init__(proxy=proxy)


class _Unrefined(YourDelTA):
    def weights(self, proxies: Proxies, advantages: Flat, context: Context) -> Flat:
        return DelTA(refinements=0).weights(proxies, advantages, context)


class _BareScores(YourDelTA):
    def weights(self, proxies: Proxies, advantages: Flat, context: Context) -> Flat:
        return discriminate(proxies, advantages).scores


class _WeightsAlone(YourDelTA):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, context) / DAPO().credit(episodes, context)


class _OneProxy(YourDelTA):
    def proxies(self, episodes: Episodes, context: Context) -> Proxies:
        return DelTA().proxies(episodes, context)


def _trial(method: Any) -> Results:
    found = {}
    for method.proxy in ("own_row", "hidden"):
        found[f"The credit with the proxy {method.proxy}"] = credit_of(method, *written_chains())
        found[f"The result of `proxies` with {method.proxy}"] = method.proxies(*written_chains())
    return found


WHOLE = Assembly(
    YourDelTA,
    _trial,
    {
        "The paper refines the centroids once.": _Unrefined,
        "You multiplied by the scores. Turn them into weights near 1 first.": _BareScores,
        "Those are the weights. Multiply them into DAPO's advantages.": _WeightsAlone,
        "You always use the first proxy. Look at `self.proxy`.": _OneProxy,
    },
)
