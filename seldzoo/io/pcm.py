"""Interleaved PCM as it arrives, from a pipe or a live input."""

import queue
import threading
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from seldzoo.core.errors import UserError, import_extra, suggest
from seldzoo.core.progress import log

LONGEST_BACKLOG_S = 60
FILE_SIGNATURES = (b"RIFF", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"caff", b".snd")
# By ALSA's names, and FFmpeg's. ALSA's S24_LE has three bytes of sound in four.
SAMPLE_BYTES = {"S16_LE": 2, "S24_3LE": 3, "S24_LE": 4, "S32_LE": 4, "FLOAT_LE": 4}
OTHER_NAMES = {"S16LE": "S16_LE", "S24LE": "S24_3LE", "S32LE": "S32_LE", "F32LE": "FLOAT_LE"}


def encoding_named(name: str) -> str:
    if (encoding := OTHER_NAMES.get(name.upper(), name.upper())) not in SAMPLE_BYTES:
        raise UserError(f"--encoding cannot be {name!r}. {suggest('', SAMPLE_BYTES)}")
    return encoding


def decode(block: bytes, encoding: str, channels: int) -> np.ndarray:
    """Float32 samples (channel, sample) of the whole frames in `block`."""
    width = SAMPLE_BYTES[encoding]
    raw = np.frombuffer(block, np.uint8, len(block) - len(block) % (width * channels))
    if encoding == "FLOAT_LE":
        return raw.view("<f4").reshape(-1, channels).T
    used = 3 if encoding == "S24_LE" else width
    words = np.zeros((len(raw) // width, 4), np.uint8)
    words[:, 4 - used :] = raw.reshape(-1, width)[:, :used]
    return (words.view("<i4") * np.float32(2**-31)).astype(np.float32).reshape(-1, channels).T


def piped(pipe: BinaryIO, encoding: str, frames: int, channels: int) -> Iterator[np.ndarray]:
    """Blocks of that many samples a channel."""
    size = SAMPLE_BYTES[encoding] * channels * frames
    block = pipe.read(size)
    if block.startswith(FILE_SIGNATURES):  # its header would shift the channels
        raise UserError(
            "stdin holds an audio file, not raw PCM. Send it without a header, as `arecord -t raw` "
            "does, or give the file to `seldzoo predict`."
        )
    while block:
        yield decode(block, encoding, channels)
        block = pipe.read(size)


def live(device: str, rate: int, frames: int, channels: int) -> Iterator[np.ndarray]:
    """Blocks of an input, which a thread of its own reads so that a slow step loses none."""
    sounddevice = import_extra("sounddevice", "live")
    waiting = queue.SimpleQueue[np.ndarray | BaseException]()
    stopped = threading.Event()

    def listen() -> None:
        chosen, heard, lag_s = int(device) if device.isdecimal() else device, 0, 0.0
        try:
            with sounddevice.RawInputStream(
                rate, device=chosen, channels=channels, dtype="float32"
            ) as source:
                while not stopped.is_set():
                    block, overflowed = source.read(frames)
                    # How far the clock is ahead of the audio. It jumps by what an overflow loses.
                    before_s, lag_s = lag_s, source.time - (heard + source.read_available) / rate
                    if overflowed and heard:
                        lost = round(min(max(lag_s - before_s, 0), LONGEST_BACKLOG_S) * rate)
                        log.warning(
                            "%s: %.2f s of audio were lost at %.2f s, and count as silence.",
                            *(device, lost / rate, heard / rate),
                        )
                        waiting.put(np.zeros((channels, lost), np.float32))
                        heard, lag_s = heard + lost, lag_s - lost / rate
                    if waiting.qsize() * frames / rate > LONGEST_BACKLOG_S:
                        raise UserError(
                            f"the model is {LONGEST_BACKLOG_S} s behind. Give a longer --latency"
                        )
                    waiting.put(decode(bytes(block), "FLOAT_LE", channels))
                    heard += frames
        except UserError as error:
            waiting.put(UserError(f"{device}: {error}."))
        except (sounddevice.PortAudioError, ValueError) as error:
            waiting.put(UserError(f"{device}: {error}. `python -m sounddevice` lists the inputs."))
        except BaseException as error:
            waiting.put(error)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while not isinstance(block := waiting.get(), BaseException):
            yield block
        raise block
    finally:
        stopped.set()
