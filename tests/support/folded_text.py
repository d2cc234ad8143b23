"""Converts profiles to folded stacks, and parses those."""

from collections import Counter
from decimal import Decimal

import support


def parse(text):
    stacks = Counter()
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        stacks[stack] += Decimal(count)
    return stacks


def fold(*args, **options):
    return support.run("--format", "folded", "-o", "-", *args, **options)
