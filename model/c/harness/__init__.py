"""The C program that stands in for the code around a region when it is verified or timed."""

from pathlib import Path

RUNTIME = Path(__file__).with_name("runtime.c")
EDGE = Path(__file__).with_name("edge.c")
PROBE = Path(__file__).with_name("probe.c")
SAMPLER = Path(__file__).with_name("sampler.c")
FENCE = Path(__file__).with_name("fence.c")
GIVEN = Path(__file__).with_name("given.c")
