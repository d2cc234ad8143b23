"""Runs the fuzzers that were built with the command: run.py [SECONDS] [NAME...]."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import seeds
import support

FOLDER = support.BINARY.parent / "tests" / "fuzz"
COMMON = ["-max_len=4096", "-malloc_limit_mb=256", "-print_funcs=0"]
# Comparisons are not traced, since some are of addresses, which differ between runs.
BRIEF = ["-seed=1", "-runs=4000", "-timeout=300", "-reload=0", "-use_cmp=0"]


def fuzz(name, seconds):
    """A timed run goes on from the inputs that earlier ones found; a brief one starts afresh."""
    program = FOLDER / f"fuzz_{name}"
    corpus = FOLDER / ("corpus" if seconds else "brief") / name
    if not seconds and corpus.exists():
        shutil.rmtree(corpus)
    corpus.mkdir(parents=True, exist_ok=True)
    planted = {corpus / f"seed{number}": seed for number, seed in enumerate(seeds.of(name))}
    for path, seed in planted.items():
        path.write_bytes(seed)
    # A target names on standard output what no input has reached.
    if unreached := subprocess.run([program, *planted], capture_output=True).stdout:
        print(f"{unreached.decode()}{name} FAILED: its seeds are out of date", flush=True)
        return False
    flags = [f"-max_total_time={seconds}", "-timeout=60"] if seconds else BRIEF
    done = subprocess.run(
        [program, *COMMON, *flags, f"-artifact_prefix={FOLDER}/{name}-", corpus],
        env={"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ},
        stderr=subprocess.PIPE,
        errors="replace",
    )
    if done.returncode:
        report = re.sub(r"^#\d+\t.*\n", "", done.stderr, flags=re.M)
        print(f"{report}{name} FAILED; to see it again: {program} INPUT", flush=True)
    else:
        runs, edges = re.search(r"#(\d+)\s+DONE +cov: (\d+)", done.stderr).groups()
        print(f"{name}: {runs} inputs, {edges} edges covered", flush=True)
    return done.returncode == 0


def main(words):
    seconds = int(words.pop(0)) if words and words[0].isdigit() else 0
    if not set(words) <= set(seeds.MAKERS):
        sys.exit(f"the fuzzers are: {' '.join(seeds.MAKERS)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(name, seconds), words or seeds.MAKERS))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
