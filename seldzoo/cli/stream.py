"""Report sounds as they happen: raw PCM on stdin or a live input, JSON lines out."""

import json
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from seldzoo.cli.output import rounded
from seldzoo.cli.parsing import add_trust_array
from seldzoo.cli.saved import add_model_arguments, add_naming_arguments, load_named
from seldzoo.core import limits
from seldzoo.core.errors import UserError

if TYPE_CHECKING:
    from seldzoo.events import Events

TREES = ("model", "tagger")


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_naming_arguments(parser)
    add = parser.add_argument
    add("--rate", type=int, metavar="HZ", help="of the input")
    add("--channels", type=int, metavar="N", help="of the input; default: the device's own")
    add("--latency", type=float, default=0.5, metavar="S", help="default: 0.5")
    add("--device", metavar="NAME", help="a live input's name or number, instead of stdin")
    add(
        "--encoding",
        default="S16_LE",
        metavar="E",
        help="of stdin: S16_LE (default), S24_3LE, S24_LE, S32_LE or FLOAT_LE",
    )
    add_trust_array(parser)


def _print(events: "Events") -> None:
    for row in events:
        print(json.dumps(rounded(row)), flush=True)


def run(arguments: Namespace) -> None:
    if not arguments.rate or not 0 < arguments.latency <= 60:
        raise UserError("Give the input's --rate in hertz, and a --latency of up to 60 s.")
    if not 0 <= (arguments.channels or 0) <= limits.CHANNELS:
        raise UserError(f"--channels is {arguments.channels}. Give 1 to {limits.CHANNELS}.")
    from seldzoo.core.progress import log
    from seldzoo.io import pcm
    from seldzoo.models.running import Stream

    encoding, rate = pcm.encoding_named(arguments.encoding), arguments.rate
    model, wanted = load_named(arguments)
    stream = Stream(model, rate, arguments.array, arguments.latency, arguments.trust_array)
    channels = arguments.channels or stream.array.file_channels
    log.info("Listening to %d channels, with a latency of %.2f s", channels, stream.latency_s)
    if arguments.device:
        blocks = pcm.live(arguments.device, rate, channels)
    else:
        blocks = pcm.piped(sys.stdin.buffer, encoding, rate, channels)
    for block in blocks:
        _print(wanted(stream.push(block)))
    _print(wanted(stream.close()))
