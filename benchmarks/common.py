"""Timing, running the command line, and printing Markdown tables."""

import json
import os
import subprocess
import sys
import time


def seconds(work, repeats=3):
    """The shortest of several runs, after which caches are warm on both sides."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(line, *more):
    """Run `seldzoo` in a new process; gives its stdout, as an object with --json."""
    words = [sys.executable, "-m", "seldzoo", *line.split(), *map(str, more)]
    out = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(out) if "--json" in words else out


def print_row(*cells):
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def measured(line, stdin=None):
    """The seconds and the peak megabytes that a command takes, reading the file `stdin`."""
    # A child's peak starts at its parent's size, so a small process stands in between.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", watcher, sys.executable, "-m", "seldzoo", *line.split()]
    with open(stdin or os.devnull, "rb") as source:
        taken_s, peak_kb = subprocess.check_output(words, stdin=source).split()
    return float(taken_s), int(peak_kb) // 1024
