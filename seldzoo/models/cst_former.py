"""CST-former (Shul and Choi, 2024)."""

from seldzoo.models.network import Network


class CstFormer(Network):
    """CST-former: attention across channels, bands and time, with a multi-ACCDOA output."""

    task_defaults = {"sample_rate": 24000}
    defaults = {"backbone": "cst-former", "recipe": {"epochs": 500, "schedule": "one-cycle"}}
