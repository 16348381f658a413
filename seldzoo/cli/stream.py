"""Report sounds as they happen: raw PCM on stdin or a live input, JSON lines out."""

import json
import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from seldzoo.cli.output import rounded
from seldzoo.cli.parsing import add_trust_array
from seldzoo.cli.saved import add_model_arguments, add_naming_arguments, add_runtime, load_named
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
    add("--events", action="store_true", help="print each sound at its start and its end only")
    add("--separate", action="store_true", help="record each source to DIR/track<N>.flac")
    add("--out", type=Path, metavar="DIR", help="for --separate")
    add_runtime(parser)
    add_trust_array(parser)


def run(arguments: Namespace) -> None:
    if not arguments.rate or not 0 < arguments.latency <= 60:
        raise UserError("Give the input's --rate in hertz, and a --latency of up to 60 s.")
    if not 0 <= (arguments.channels or 0) <= limits.CHANNELS:
        raise UserError(f"--channels is {arguments.channels}. Give 1 to {limits.CHANNELS}.")
    if arguments.separate != bool(arguments.out):
        raise UserError("--separate writes files. Give it together with --out DIR.")
    from seldzoo.core.progress import log
    from seldzoo.inference.track_files import recording_tracks
    from seldzoo.io import pcm
    from seldzoo.serving import Stream

    encoding, rate = pcm.encoding_named(arguments.encoding), arguments.rate
    model, kept = load_named(arguments)
    settings = (arguments.array, arguments.latency, arguments.trust_array, arguments.separate)
    stream = Stream(model, rate, *settings)
    channels = arguments.channels or stream.array.file_channels
    frames = math.gcd(rate, round(rate * stream.block_s))
    frames = frames if frames >= rate // 100 else rate // 100
    if arguments.device:
        blocks = pcm.live(arguments.device, rate, frames, channels)
    else:
        blocks = pcm.piped(sys.stdin.buffer, encoding, frames, channels)
    with recording_tracks(arguments.out, stream.task.sample_rate) as record:

        def report(events: "Events") -> None:
            rows = stream.changes if arguments.events else events if len(events) else ()
            lines = (json.dumps(rounded(row)) for row in rows if not kept or row["label"] in kept)
            if text := "\n".join(lines):
                print(text, flush=True)
            record(stream.signals, stream.reported_s)

        log.info("Listening to %d channels, with a latency of %.2f s", channels, stream.latency_s)
        for block in blocks:
            report(stream.push(block))
        report(stream.close())
