"""Time `import syntaxprobe` and `syntaxprobe --help`, each in a new process, beside bare Python."""

import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

REPEATS = 9
COMMANDS = {
    "python": [sys.executable, "-c", ""],
    "import syntaxprobe": [sys.executable, "-c", "import syntaxprobe"],
    "syntaxprobe --help": [str(Path(sys.executable).with_name("syntaxprobe")), "--help"],
}


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and CPU seconds."""
    start, cpu_start = time.perf_counter(), children_cpu()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, children_cpu() - cpu_start


def main() -> None:
    print(f"Medians of {REPEATS} runs; the target is half a second.")
    for name, command in COMMANDS.items():
        clock, cpu = map(statistics.median, zip(*(measure(command) for _ in range(REPEATS))))
        print(f"{name}: {clock:.3f} s, {cpu:.3f} CPU seconds")


if __name__ == "__main__":
    main()
