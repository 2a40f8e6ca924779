"""A ranking as `sweep.json` and `choice.json` hold it. Its best and worst must repeat on fresh trials."""

from typing import Any, cast

from pytest_mqtls.claims.arms import Arm
from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.stats.ranking import Place, Ranking


def confirmed_places(
    loop: Loop, ranking: Ranking, trials: int
) -> tuple[list[Place], dict[str, dict[str, Any]]]:
    """One that is alone in the first or the last rank must differ from its neighbour in fresh trials too.

    Returns the places, and what those trials showed of the `best` and the `worst`.
    """
    order, cuts = cast(list[Arm], ranking.order), ranking.cuts()
    claims = {end: cut for end, cut in (("best", 1), ("worst", len(order) - 1)) if cut in cuts}
    involved = [arm for cut in claims.values() for arm in order[cut - 1 : cut + 1]]
    fresh = loop.sample(dict.fromkeys(involved, trials), "confirm") if claims else {}
    ends = {}
    for end, cut in claims.items():
        better, worse = order[cut - 1 : cut + 1]
        found = ranking.advantage(better, worse, fresh)
        name, rival = (better, worse) if end == "best" else (worse, better)
        ends[end] = {
            "name": str(name),
            "against": str(rival),
            "ratio": found.record(),
            "confirmed": found.low > 1,
        }
        if not found.low > 1:
            cuts.discard(cut)
    return ranking.places(cuts), ends


def place_record(place: Place) -> dict[str, Any]:
    return {
        "name": str(place.name),
        "rank": place.rank,
        "beaten_by": place.beaten_by,
        **place.estimate.record(),
        "behind": place.behind.record() if place.behind else None,
    }
