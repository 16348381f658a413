"""A W&B workspace for seldzoo's runs: `python -m seldzoo.reports.workspace ENTITY PROJECT`."""

import argparse
from typing import Any

from seldzoo.core.errors import import_extra

STAGES = {"Training": "", "Stage one": "detector/", "Stage two": "localizer/"}
FIGURES = ("confusion", "precision_and_recall", "error_by_direction")


def workspace(entity: str, project: str) -> Any:
    spaces = import_extra("wandb_workspaces.workspaces", "workspace")
    panels = import_extra("wandb_workspaces.reports.v2", "workspace")

    def section(name: str, shown: list[Any]) -> Any:
        return spaces.Section(name=name, panels=shown, is_open=True)

    def media(*keys: str) -> list[Any]:
        return [panels.MediaBrowser(media_keys=[key]) for key in keys]

    results = [panels.BarPlot(metrics=[f"test/{key}"]) for key in ("f_score", "doa_error")]
    curves = [
        section(
            name,
            [
                panels.LinePlot(x=f"{at}epoch", y=[at + key])
                for key in ("train/loss", "val/f_score")
            ],
        )
        for name, at in STAGES.items()
    ]
    sections = [
        section("Results", [*results, panels.WeavePanelSummaryTable(table_name="tables/classes")]),
        *curves,
        section("Errors", media(*(f"figures/{name}" for name in FIGURES))),
        section(
            "Examples",
            media("figures/example_1", "audio/example_1", "figures/example_2", "audio/example_2"),
        ),
    ]
    return spaces.Workspace(entity=entity, project=project, name="seldzoo", sections=sections)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entity")
    parser.add_argument("project")
    print(workspace(**vars(parser.parse_args())).save().url)
