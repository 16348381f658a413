"""The default checkpoint on recordings and on the yardstick, and its speed.

python benchmarks/any_array.py scores ROOT[=ARRAY] ...   labelled folders; --stream adds that
python benchmarks/any_array.py talkers DIR               with array.yaml and directions.txt
python benchmarks/any_array.py meeting DIR               those takes, shuffled, for five minutes
python benchmarks/any_array.py misfits DIR               those takes on wrongly stated arrays
python benchmarks/any_array.py nothing AUDIO=ARRAY ...   with no source, and with faults added
python benchmarks/any_array.py point AUDIO=ARRAY ... --towards AZIMUTH ELEVATION
python benchmarks/any_array.py pairs SPEECH              a folder of clips, on simulated stereo
python benchmarks/any_array.py speed
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from common import command, measured, print_header, print_row

import seldzoo
from seldzoo.arrays.calibration import calibrate
from seldzoo.core.geometry import angle_between, to_vectors, wrap
from seldzoo.io.audio_files import AudioFile
from seldzoo.scenes.acoustics import Acoustics
from seldzoo.scenes.rooms import Room

NEAR_DEG, FEWEST_FRAMES = 10, 5


def streamed(model, path, array):
    audio = AudioFile(path)
    stream = seldzoo.Stream(model, 16000, array, latency_s=0.3)
    return seldzoo.Events.concatenate([stream.push(audio.at_rate(16000).read()), stream.close()])


def scores(arguments):
    print_header("Folder", "F", "DOA error", "False alarms an hour", "F with `other`", "Streamed")
    for source in arguments.sources:
        root, _, array = source.partition("=")
        array = array or f"{root}/array.yaml"
        line = f"--data.root {root}/test --data.array {array}"
        line = f"test --checkpoint {arguments.checkpoint} --json {line}"
        result, model, further = command(line), seldzoo.load(arguments.checkpoint), ["", ""]
        if hasattr(model, "naming"):
            model = model.naming(classes=[*result["classes"]])
            further[0] = command(f"{line} --classes {','.join(result['classes'])}")["f_score"]
        if arguments.stream:
            paths = sorted(Path(root).glob("test/*.wav"))
            references = [seldzoo.read_events(path.with_suffix(".csv")) for path in paths]
            heard = [streamed(model, path, array) for path in paths]
            further[1] = seldzoo.score(references, heard, array=array)["f_score"]
        alarms = round(result["false_alarms_per_hour"])
        print_row(Path(root).name, result["f_score"], result["doa_error"], alarms, *further)


def takes(folder):
    """Each take's audio, and its talkers' azimuths."""
    azimuths = defaultdict(list)
    with open(Path(folder, "directions.txt")) as file:
        for row in csv.DictReader(file):
            azimuths[row["file"]].append(float(row["azimuth"]))
    return [(AudioFile(Path(folder, name)), truth) for name, truth in azimuths.items()]


def near(events, azimuths):
    return np.abs(wrap(events.azimuth[:, None] - azimuths)) <= NEAR_DEG


def found(events, azimuths):
    return [len(set(events.start[each])) >= FEWEST_FRAMES for each in near(events, azimuths).T]


def talkers(arguments):
    print_header("Model", "Talkers found", "Rows elsewhere", "Rows named `speech`")
    for name in (arguments.checkpoint, "swift-any-array", "srp-phat"):
        model = seldzoo.load(name)
        heard = [(model.predict(audio), truth) for audio, truth in takes(arguments.sources[0])]
        hits = [each for pair in heard for each in found(*pair)]
        elsewhere = 1 - np.concatenate([near(*pair).any(1) for pair in heard]).mean()
        named = np.concatenate([events.label == "speech" for events, _ in heard]).mean()
        print_row(name, f"{sum(hits)} of {len(hits)}", f"{elsewhere:.1%}", f"{named:.1%}")


def meeting(arguments):
    folder, model = Path(arguments.sources[0]), seldzoo.load(arguments.checkpoint)
    clips = [audio.at_rate(16000).read() for audio, _ in takes(folder)]
    print_header("Shuffle", "Seconds", "Tracks", "Rows in the longest three", "Their azimuths")
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(6 * len(clips)) % len(clips)
        events = model.predict(np.hstack([clips[at] for at in order]), 16000, folder / "array.yaml")
        sources = events.sources()
        share = np.isin(events.track, [each["track"] for each in sources[:3]]).mean()
        angles = sorted(round(each["azimuth"]) for each in sources[:3])
        print_row(seed, round(events.duration_s), len(sources), f"{share:.1%}", angles)


def misfits(arguments):
    """A take counts as changed if the same talkers are not found with the fault trusted."""
    folder, model = Path(arguments.sources[0]), seldzoo.load(arguments.checkpoint)
    array, recorded = seldzoo.load_array(folder / "array.yaml"), takes(folder)
    same, count = np.eye(array.channels), array.channels
    faults = {
        "Scaled by 0.7": [
            (same, seldzoo.load_array({"microphones": (0.7 * array.positions).tolist()}))
        ],
        "Neighbours swapped": [
            (same[np.roll(np.r_[1, 0, 2:count] + at, at) % count], array) for at in range(count)
        ],
        "One inverted": [(same * (1 - 2 * same[at]), array) for at in range(count)],
    }
    before = [found(model.predict(audio), truth) for audio, truth in recorded]
    columns = (
        "Takes",
        "Refused",
        "Changed and not refused",
        "Found after `calibrate`",
        "With a known take",
    )
    print_header("Fault", *columns)
    for name, cases in faults.items():
        refused, missed, mended = 0, 0, [[], []]
        for mixing, stated in cases:
            faulty = [(audio.mixed(mixing), truth) for audio, truth in recorded]
            for (audio, truth), right in zip(faulty, before, strict=True):
                try:
                    missed += found(model.predict(audio, array=stated), truth) != right
                except seldzoo.UserError:
                    refused += 1
            for counts, known in zip(mended, ({}, {0: recorded[0][1][0]}), strict=True):
                fitted = calibrate([audio for audio, _ in faulty], stated, known).array
                heard = (
                    (model.predict(audio, array=fitted, trust_array=True), truth)
                    for audio, truth in faulty
                )
                counts.append(sum(sum(found(*pair)) for pair in heard))
        print_row(name, len(cases) * len(recorded), refused, missed, *mended)


def nothing(arguments):
    models = [seldzoo.load(name) for name in (arguments.checkpoint, "swift-any-array")]
    print_header("Recording", "Added", "Frames with a source", "`swift-any-array`")
    for source in arguments.sources:
        path, _, array = source.partition("=")
        audio = AudioFile(path).at_rate(16000).read()
        time_s, rng = np.arange(audio.shape[1]) / 16000, np.random.default_rng(0)
        hum = sum(np.sin(2 * np.pi * 50 * order * time_s) / order for order in range(1, 8))
        added = {"nothing": 0, "an offset": 30, "hum": 3 * hum}
        added["common noise"] = 2 * rng.standard_normal(len(time_s))
        for name, fault in added.items():
            faulty = audio + audio.std(1).mean() * fault
            heard = (model.predict(faulty, 16000, array, trust_array=True) for model in models)
            shares = (len(set(each.start)) / (10 * each.duration_s) for each in heard)
            print_row(Path(path).stem, name, *(f"{share:.0%}" for share in shares))


def pairs(arguments):
    """Talkers 1 to 2 m away in simulated rooms, every 10 degrees within 60 of the front."""
    model, clips = seldzoo.load(arguments.checkpoint), sorted(Path(arguments.sources[0]).iterdir())
    print_header("Pair", "Within 10°", "Median error, degrees")
    for name in ("xy", "ortf", "ms", "binaural"):
        acoustics, rng, errors = (
            Acoustics(seldzoo.load_array(name), 16000),
            np.random.default_rng(0),
            [],
        )
        for number, azimuth in enumerate([*range(-60, 61, 10)] * 3):
            voice = AudioFile(clips[number % len(clips)]).at_rate(16000).read()[0]
            room = Room(
                np.array([7, 6, 3.0]),
                np.array([3.2, 2.7, 1.4]),
                rng.uniform(0.2, 0.6),
                0.1,
                rng.uniform(0, 360),
            )
            audio = acoustics.hear(voice, room, to_vectors([azimuth], 0) * rng.uniform(1, 2), rng)
            audio += rng.normal(0, 0.03 * audio.std(), audio.shape)
            sources = model.predict(audio, 16000, name).sources()
            errors.append(abs(sources[0]["azimuth"] - azimuth) if sources else 180)
        print_row(f"`{name}`", f"{np.mean(np.less_equal(errors, NEAR_DEG)):.0%}", np.median(errors))


def point(arguments):
    model = seldzoo.load(arguments.checkpoint)
    print_header("Array", "Frames", "Labels", "Largest error, degrees")
    for source in arguments.sources:
        path, _, array = source.partition("=")
        events = model.predict(path, array=array)
        errors = angle_between(events.vectors, to_vectors(*arguments.towards))
        labels = ", ".join(sorted(set(events.label)))
        print_row(array, len(events), labels, errors.max() if len(errors) else "none found")


def speed(arguments):
    with tempfile.TemporaryDirectory() as work:
        command(f"simulate --array foa --minutes 5 --sample-rate 48000 --out {work}/scenes")
        paths = sorted(Path(work).glob("scenes/*/*.wav"))
        scenes = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])
        print_header("48 kHz FOA", "Seconds", "Times real time", "Peak memory, MB")
        for minutes in (10, 120):
            with soundfile.SoundFile(f"{work}/long.wav", "w", 48000, 4, format="RF64") as file:
                for _ in range(minutes // 5):
                    file.write(scenes)
            line = f"predict {work}/long.wav --array foa --checkpoint {arguments.checkpoint}"
            taken_s, peak_mb = measured(f"{line} --out {work}/out{minutes}")
            print_row(
                f"`predict`, {minutes} minutes", taken_s, round(60 * minutes / taken_s), peak_mb
            )


if __name__ == "__main__":
    jobs = {
        job.__name__: job
        for job in (scores, talkers, meeting, misfits, nothing, point, pairs, speed)
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--towards", nargs=2, type=float)
    parser.add_argument("--checkpoint", default="any-array")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
