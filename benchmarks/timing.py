import os
import platform
import re
import time
from importlib.metadata import version
from pathlib import Path


def best_of(*calls, seconds=2.0, least=3):
    """Each call's shortest time and its last answer.

    The calls take turns, so a busy machine slows them alike.
    """
    times, answers = [float("inf")] * len(calls), [None] * len(calls)
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < least or time.perf_counter() < deadline:
        for index, call in enumerate(calls):
            start = time.perf_counter()
            answers[index] = call()
            times[index] = min(times[index], time.perf_counter() - start)
        rounds += 1
    return times, answers


def shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def machine():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "pandas", "scikit-learn", "rapidstats")
    )
    processor = found[1] if found else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, {packages}"
