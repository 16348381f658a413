"""Locating, naming and separating in short scenes whose sources stand still.

python benchmarks/rooms.py locate ROOT      one source, beside `srp-phat`
python benchmarks/rooms.py name ROOT ...    with [--tagger NAME] [--examples DIR]
python benchmarks/rooms.py separate ROOT    beside AuxIVA, which needs pyroomacoustics

ROOT/<set>/ holds array.yaml, test/NNN.wav with its table, and each source alone as stems/NNN.K.wav.
"""

import argparse
import itertools
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import print_header, print_row

import seldzoo
from seldzoo.arrays.symmetry import folded
from seldzoo.core.geometry import angle_between

EXACT_DEG, FOUND_DEG = 10, 20


def sets(root):
    for folder in sorted(Path(root).iterdir()):
        if paths := sorted(folder.glob("test/*.wav")):
            yield folder.name, seldzoo.load_array(folder / "array.yaml"), paths


def sources(events):
    """The track, mean direction and commonest name of each source, the longest first."""
    tracks = Counter(events.track[events.frames(0.1)[0]].tolist())
    found = []
    for track, _ in tracks.most_common():
        own = events[events.track == track]
        total = own.vectors.sum(0)
        name = Counter(own.label.tolist()).most_common(1)[0][0]
        found.append((int(track), total / np.linalg.norm(total), name))
    return found


def matches(path, array, events):
    """For each true source: its track and name, and the error, track and name of its match.

    Only as many tracks compete as there are sources.
    """
    truth = sources(folded(seldzoo.read_events(path.with_suffix(".csv")), array))
    found = sources(events)[: len(truth)]
    found += [(None, None, None)] * (len(truth) - len(found))

    def errors(order):
        pairs = zip(truth, order, strict=True)
        return [180 if own[0] is None else angle_between(true[1], own[1]) for true, own in pairs]

    best = min(itertools.permutations(found), key=lambda order: np.minimum(errors(order), 45).sum())
    rows = zip(truth, errors(best), best, strict=True)
    return [(true[0], true[2], error, own[0], own[2]) for true, error, own in rows]


def locate(arguments):
    models, errors = [seldzoo.load(arguments.checkpoint), seldzoo.load("srp-phat")], {}
    for name, array, paths in sets(arguments.roots[0]):
        errors[name] = [
            [matches(path, array, model.predict(path, array=array))[0][2] for model in models]
            for path in paths
        ]
    errors["All"] = np.concatenate([*errors.values()])
    print_header("Set", "Within 10°", "`srp-phat`", "Not heard", "Median error, degrees")
    for name, each in errors.items():
        ours = np.array(each)[:, 0]
        shares = *np.mean(np.array(each) <= EXACT_DEG, 0), np.mean(ours == 180)
        print_row(name, *(f"{share:.0%}" for share in shares), np.median(ours))


def name(arguments):
    model = seldzoo.load(arguments.checkpoint).naming(arguments.tagger, None, arguments.examples)
    print_header("Scenes", "Located", "Located and rightly named", "Names given that are right")
    for root in arguments.roots:
        rows = [
            (error <= FOUND_DEG, said == true, said not in (None, "other"))
            for _, array, paths in sets(root)
            for path in paths
            for _, true, error, _, said in matches(path, array, model.predict(path, array=array))
        ]
        located, right, named = np.array(rows).T
        shares = located.mean(), (located & right).mean(), right[named].mean()
        print_row(Path(root).name, *(f"{share:.0%}" for share in shares))


def si_sdr(estimate, reference):
    target = reference * (estimate @ reference) / (reference @ reference)
    return 10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2) + 1e-9)


def auxiva(mixture, rate, stems):
    """The gains under the best pairing: Gauss model, 30 iterations, at 16 kHz."""
    import pyroomacoustics as pra

    mixture, stems = soxr.resample(mixture, rate, 16000), soxr.resample(stems.T, rate, 16000).T
    window, stft = pra.hann(4096), pra.transform.stft
    cells = stft.analysis(np.pad(mixture, ((0, 4096), (0, 0))), 4096, 1024, window)
    try:
        cells = pra.bss.auxiva(cells, len(stems), 30, model="gauss")
    except np.linalg.LinAlgError:
        return [np.nan] * len(stems)
    parts = stft.synthesis(cells, 4096, 1024, stft.compute_synthesis_window(window, 1024))
    orders = itertools.permutations(parts[3072:][: len(mixture)].T)
    best = max(([*map(si_sdr, order, stems)] for order in orders), key=sum)
    return [own - si_sdr(mixture[:, 0], stem) for own, stem in zip(best, stems, strict=True)]


def separate(arguments):
    model, gains, seconds = seldzoo.load(arguments.checkpoint), {}, np.zeros(4)
    for name, array, paths in sets(arguments.roots[0]):
        for path in paths:
            mixture, rate = soundfile.read(path)
            files = sorted(path.parents[1].glob(f"stems/{path.stem}.*.wav"))
            stems, started = np.array([soundfile.read(each)[0] for each in files]), time.time()
            events = model.predict(path, array=array)
            predicted = time.time()
            signals, between = seldzoo.separate(path, events, array=array), time.time()
            theirs = auxiva(mixture, rate, stems)
            seconds += (
                len(mixture) / rate,
                between - predicted,
                between - started,
                time.time() - between,
            )
            for true, _, error, track, _ in matches(path, array, events):
                before = si_sdr(mixture[:, 0], stems[true])
                gain = si_sdr(signals[track], stems[true]) - before if error <= FOUND_DEG else 0
                gains.setdefault(name, []).append((gain, theirs[true]))
    gains["All"] = np.concatenate([*gains.values()])
    print_header("Set", "SI-SDR gain, dB", "AuxIVA's", "Sources on which it broke down")
    for name, each in gains.items():
        ours, theirs = np.array(each).T
        print_row(name, ours.mean(), np.nanmean(theirs), np.isnan(theirs).sum())
    print_header("Times real time: `separate`", "With `predict`", "AuxIVA")
    print_row(*(round(seconds[0] / each) for each in seconds[1:]))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (locate, name, separate)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("roots", nargs="+")
    parser.add_argument("--checkpoint", default="any-array")
    parser.add_argument("--tagger")
    parser.add_argument("--examples")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
