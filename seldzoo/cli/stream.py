"""Report sounds as they happen: 16-bit PCM on stdin or a live input, JSON lines out."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from seldzoo.cli.saved import TREES, add_model_arguments, load_model
from seldzoo.core import limits
from seldzoo.core.errors import UserError, import_extra

if TYPE_CHECKING:
    from seldzoo.events import Events

__all__ = ["TREES", "add_arguments", "run"]
BLOCK_S = 0.01
FILE_SIGNATURES = (b"RIFF", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"caff", b".snd")


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--rate", type=int, metavar="HZ", help="of the input")
    add("--channels", type=int, metavar="N", help="of the input; default: the device's own")
    add("--latency", type=float, default=0.5, metavar="S", help="default: 0.5")
    add("--device", metavar="NAME", help="a live input's name or number, instead of stdin")


def _stdin(size: int) -> Iterator[bytes]:
    block = sys.stdin.buffer.read(size)
    if block.startswith(FILE_SIGNATURES):  # its header would shift the channels
        raise UserError(
            "stdin holds an audio file, not raw PCM. Send it without a header, as `arecord -t raw` "
            "does, or give the file to `seldzoo predict`."
        )
    while block:
        yield block
        block = sys.stdin.buffer.read(size)


def _live(device: str, rate: int, channels: int, frames: int) -> Iterator[bytes]:
    sounddevice = import_extra("sounddevice", "live")
    chosen = int(device) if device.isdecimal() else device
    try:
        with sounddevice.RawInputStream(
            rate, device=chosen, channels=channels, dtype="int16"
        ) as source:
            while True:
                yield bytes(source.read(frames)[0])
    except (sounddevice.PortAudioError, ValueError) as error:
        raise UserError(f"{device}: {error}. `python -m sounddevice` lists the inputs.") from None


def _print(events: "Events") -> None:
    for row in events:
        rounded = {
            key: round(cell, 3) if isinstance(cell, float) else cell for key, cell in row.items()
        }
        print(
            json.dumps(rounded | ({"track": int(row["track"])} if "track" in row else {})),
            flush=True,
        )


def run(arguments: Namespace) -> None:
    if not arguments.rate or not 0 < arguments.latency <= 60:
        raise UserError("Give the input's --rate in hertz, and a --latency of up to 60 s.")
    if not 0 <= (arguments.channels or 0) <= limits.CHANNELS:
        raise UserError(f"--channels is {arguments.channels}. Give 1 to {limits.CHANNELS}.")
    import numpy as np

    from seldzoo.core.progress import log
    from seldzoo.deploy.stream import Stream

    stream = Stream(load_model(arguments), arguments.rate, arguments.array, arguments.latency)
    channels = arguments.channels or stream.array.file_channels
    frames = round(BLOCK_S * arguments.rate)
    log.info("Listening to %d channels, with a latency of %.2f s", channels, stream.latency_s)
    blocks = _stdin(2 * channels * frames)
    if arguments.device:
        blocks = _live(arguments.device, arguments.rate, channels, frames)
    for block in blocks:
        samples = np.frombuffer(block, "<i2", len(block) // (2 * channels) * channels)
        _print(stream.push(samples.reshape(-1, channels).T))
    _print(stream.close())
