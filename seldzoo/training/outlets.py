"""Where a run is shown: `report.html`, and W&B if asked. Both are imported only on use."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seldzoo.data import Data
from seldzoo.io.checkpoints import MODEL_FILE
from seldzoo.io.files import read_text
from seldzoo.io.runs import CONFIG_FILE, REPORT_FILE
from seldzoo.training.callbacks import Row
from seldzoo.training.evaluation import Evaluation
from seldzoo.training.folder import is_first_process

if TYPE_CHECKING:
    from seldzoo.reports.dashboard import Dashboard
    from seldzoo.reports.summary import Summary


@dataclass(frozen=True)
class Publisher:
    folder: Path
    report: bool
    dashboard: "Dashboard | None" = None

    def loggers(self, stage: str) -> list[Any]:
        return [self.dashboard.logger(stage)] if self.dashboard else []

    def run(self, model: Any, result: Evaluation, history: list[Row], data: Data) -> None:
        if self.report or self.dashboard:
            from seldzoo.reports.summary import Summary

            splits = data.recordings("test"), data.recordings("val") if history else ()
            summary = Summary.of_run(model, result.scores, history, *splits, result.confusion)
            self._publish(self.folder.resolve().name, summary, self.folder / MODEL_FILE)

    def pooled(self, name: str, result: Evaluation) -> None:
        if self.report or self.dashboard:
            from seldzoo.reports.summary import Summary

            summary = Summary.of_scores(result.scores, result.confusion)
            self._publish(f"{name}, pooled over folds", summary, None)

    def _publish(self, title: str, summary: "Summary", model_file: Path | None) -> None:
        from seldzoo.reports.page import write_page

        if self.report:
            write_page(
                self.folder / REPORT_FILE, title, summary, read_text(self.folder / CONFIG_FILE)
            )
        if self.dashboard:
            self.dashboard.add_summary(summary, model_file)


@dataclass(frozen=True)
class Outlets:
    project: str | None = None
    report: bool = True
    group: str | None = None

    def __post_init__(self) -> None:
        if self.project and is_first_process():
            from seldzoo.reports.dashboard import check_login

            check_login()

    def grouped(self, folder: Path) -> "Outlets":
        """For runs that belong together, as the folds in `folder` do."""
        if not (self.project and is_first_process()):
            return self
        from seldzoo.reports.dashboard import run_id

        return dataclasses.replace(self, group=f"{folder.name}-{run_id(folder)}")

    def of_folds(self) -> "Outlets":
        """A sweep's trial is one W&B run whatever id is asked for. It gets the pooled scores."""
        if not (self.project and is_first_process()):
            return self
        from seldzoo.reports.dashboard import is_in_sweep

        return dataclasses.replace(self, project=None) if is_in_sweep() else self

    @contextmanager
    def opened(self, folder: Path, config: dict[str, Any]) -> Iterator[Publisher]:
        if not (self.project and is_first_process()):
            yield Publisher(folder, self.report and is_first_process())
            return
        from seldzoo.reports.dashboard import dashboard

        with dashboard(self.project, folder, config, self.group) as board:
            yield Publisher(folder, self.report, board)
