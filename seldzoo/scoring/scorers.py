"""A scorer turns recordings into counts that add up, and counts into figures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.scoring.counting import FIELDS, count
from seldzoo.scoring.editions import Edition
from seldzoo.scoring.results import Figures, Scores, defined_mean, jackknife, ratio

RECALLS = ("localization_recall", "localization_f_score", "frame_recall")


class Scorer(ABC):
    def __init__(self, name: str, labels: Sequence[str], average: str) -> None:
        if average not in ("macro", "micro"):
            raise UserError(f"The average is macro or micro, not {average!r}.")
        self.name, self.labels, self.average = name, tuple(labels), average

    @abstractmethod
    def count(self, references: Sequence[Events], predictions: Sequence[Events]) -> np.ndarray:
        """Counts (recording, ...)."""

    @abstractmethod
    def overall(self, counts: np.ndarray) -> Figures:
        """Figures averaged over classes. Leading axes of `counts` are kept."""

    @abstractmethod
    def by_class(self, counts: np.ndarray) -> Figures:
        """Figures with a last axis of classes."""

    def false_alarms(self, counts: np.ndarray) -> np.ndarray | None:
        """For each label, those that the average leaves out because it has no reference."""
        return None

    def is_error(self, key: str) -> bool:
        """Whether less is better of a figure such as `doa_error` or `f_score/error_beep`."""
        return "error" in key.partition("/")[0].split("_")

    def scores(self, counts: np.ndarray, intervals: bool = False) -> Scores:
        """The result for counts (recording, ...)."""
        total = counts.sum(0)
        overall, by_class = self.overall(total), self.by_class(total)
        scores = Scores.of(self.name, self.average, overall, by_class, self.labels)
        if self.average == "macro" and (alarms := self.false_alarms(total)) is not None:
            pairs = zip(self.labels, alarms.tolist(), strict=True)
            scores["false_alarms"] = {label: round(n) for label, n in pairs if n}
        if intervals:
            scores["intervals"] = jackknife(counts, self.overall)
        return scores


class EditionScorer(Scorer):
    """Detection and localization together, by the rules of an edition."""

    def __init__(
        self,
        edition: Edition,
        labels: Sequence[str],
        average: str | None = None,
        threshold_deg: float = 20.0,
    ) -> None:
        super().__init__(edition.name, labels, average or edition.average)
        if not 0 <= threshold_deg <= 180:
            raise UserError(f"The angle threshold is {threshold_deg}. Give 0 to 180 degrees.")
        self.edition, self.threshold_deg = edition, threshold_deg

    def count(self, references: Sequence[Events], predictions: Sequence[Events]) -> np.ndarray:
        return count(references, predictions, self.labels, self.edition, self.threshold_deg)

    def overall(self, counts: np.ndarray) -> Figures:
        pooled = counts.sum(-2, keepdims=True) if self.average == "micro" else counts
        counted = (pooled[..., FIELDS.index("references")] > 0) | (not self.edition.skips_absent)
        return {
            key: defined_mean(np.where(counted, values, np.nan))
            for key, values in self._figures(pooled).items()
        }

    def false_alarms(self, counts: np.ndarray) -> np.ndarray | None:
        references, alarms = (counts[:, FIELDS.index(n)] for n in ("references", "false_alarms"))
        return alarms * (references == 0) if self.edition.skips_absent else None

    def by_class(self, counts: np.ndarray) -> Figures:
        pooled_only = ("error_rate", "frame_recall")
        return {key: each for key, each in self._figures(counts).items() if key not in pooled_only}

    def _figures(self, counts: np.ndarray) -> Figures:
        """Figures (..., class) of counts (..., class, field)."""
        edition, n = self.edition, dict(zip(FIELDS, np.moveaxis(counts, -1, 0), strict=True))
        absent = np.nan if edition.skips_absent else 0.0
        unmatched_deg = np.nan if edition.unmatched_deg is None else edition.unmatched_deg
        matches, sides = n["hits"] + n["too_far"], n["references"] + n["predictions"]
        faults = edition.too_far_weight * n["too_far"] + (n["false_alarms"] + n["misses"]) / 2

        def pooled(numerator: str, denominator: str) -> np.ndarray:
            sums = (n[name].sum(-1, keepdims=True) for name in (numerator, denominator))
            return np.broadcast_to(ratio(*sums), matches.shape)

        figures = {
            "f_score": ratio(
                n["hits"], sides / 2 if edition.counts == "classes" else n["hits"] + faults, absent
            ),
            "onscreen_f_score": ratio(n["onscreen_hits"], n["hits"] + faults, absent),
            "error_rate": pooled("errors", "references"),
            "doa_error": ratio(n["angle_sum"], n["angles"], unmatched_deg),
            "localization_recall": ratio(matches, matches + n["misses"], absent),
            "localization_f_score": ratio(2 * matches, sides, absent),
            "frame_recall": pooled("frames_right", "frames"),
            "distance_error": ratio(n["distance_sum"], n["distances"]),
            "relative_distance_error": ratio(n["relative_sum"], n["distances"]),
            "onscreen_accuracy": ratio(n["onscreen_right"], matches),
        }
        terms = [1 - figures["f_score"], figures["doa_error"] / 180]
        if edition.needs_distance:
            terms += [figures["relative_distance_error"]]
        else:
            recall = next(key for key in RECALLS if key in edition.keys)
            terms += [figures["error_rate"], 1 - figures[recall]]
        scored = ~np.isnan(figures["f_score"])
        figures["seld_error"] = np.where(scored, defined_mean(np.array(terms), 0), np.nan)
        return {key: figures[key] for key in edition.keys}
