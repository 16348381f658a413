"""Results on stdout: tables for people, or one JSON object."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seldzoo.scoring import Scores


def show_scores(scores: "Scores", as_json: bool) -> None:
    if as_json:
        from seldzoo.scoring.results import jsonable

        print(json.dumps(jsonable({**scores, **scores.flat()})))
    else:
        from seldzoo.reports.tables import print_scores

        print_scores(scores)


def rounded(value: Any) -> Any:
    """JSON-like values, with three decimals."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(rounded, value)]
    return round(value, 3) if isinstance(value, float) else value
