"""Sizes beyond which input is refused at once. Each lies well above real use."""

from seldzoo.core.errors import UserError

CHANNELS = 128
CLASSES = 1000
SECTORS = 72
SAMPLE_RATES_HZ = (4000, 384_000)
RECORDING_S = 7 * 24 * 3600
REPORT_S = 4 * 3600
LABEL_FRAMES = 50_000_000  # source-frames in one recording
YAML_VALUES = 1_000_000
CHECKPOINT_BYTES = 4 * 2**30


def check_sample_rate(rate_hz: float) -> None:
    lowest, highest = SAMPLE_RATES_HZ
    if not lowest <= rate_hz <= highest:
        raise UserError(f"a sample rate of {rate_hz} Hz is outside {lowest} to {highest} Hz.")
