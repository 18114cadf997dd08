"""Install a wheel or a git URL in a new environment, and use it there as a newcomer would.

Nothing of the checkout is in reach, and no extra is installed. Only Hugging Face's cache is shared.
"""

import csv
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
CONSTRAINTS, USER_SCRIPT = ROOT / "constraints.txt", ROOT / "testkit" / "user_script.py"
SENTENCE = "The old otter has eaten fish."
LOAD_ALL = "import syntaxprobe as sp; [getattr(sp, n) for n in sp.__all__]; print(sp.__file__)"


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: expected {wanted!r}, but got {found!r}")


def check(requirement: str, home: Path) -> None:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "SYNTAXPROBE"))}
    variables["SYNTAXPROBE_CACHE"] = str(home / "cache")

    def run(program: str, *arguments: str) -> str:
        print("$", program, *arguments, flush=True)
        command = [str(home / "env" / "bin" / program), *arguments]
        output = subprocess.check_output(command, cwd=home, env=variables, encoding="utf-8")
        print(output, flush=True)
        return output

    venv.create(home / "env", with_pip=True, symlinks=True)
    # Compiling all of PyTorch would take longer than the rest of the installation.
    run("pip", "install", "--quiet", "--no-compile", "--constraint", str(CONSTRAINTS), requirement)
    location = Path(run("python", "-c", LOAD_ALL).strip())
    expect("the package is the installed one", location.is_relative_to(home), True)

    script, python = shutil.copy(USER_SCRIPT, home), home / "env" / "bin" / "python"
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, script]
    subprocess.run(mypy, cwd=home, env=variables, check=True)

    chunks = run("syntaxprobe", "chunk", SENTENCE)
    expect("chunk", chunks, "[NP The old otter] [VP has eaten] [NP fish] .\n")

    rows = run("syntaxprobe", "parse", SENTENCE, "--format", "conllu").splitlines()
    heads = [int(row.split("\t")[6]) for row in rows if row[:1].isdigit()]
    expect("parse", heads, [3, 3, 5, 5, 0, 5, 5])

    run("syntaxprobe", "demo")
    with (home / "runs" / "demo" / "results.csv").open(encoding="utf-8") as file:
        scores = [r for r in csv.DictReader(file) if (r["metric"], r["split"]) == ("uuas", "dev")]
    expect("the demo's scores, for 13 layers and LINEAR", len(scores), 14)
    best = max(scores, key=lambda row: float(row["value"]))
    expect("the demo's best layer is a middle one", 4 <= float(best["layer"] or 0) <= 9, True)


def main(source: str) -> None:
    requirement = source if "://" in source else str(Path(source).resolve())
    with TemporaryDirectory() as home:
        try:
            check(requirement, Path(home).resolve())
        except subprocess.CalledProcessError as error:
            sys.exit(str(error))
    print(f"{source} installs, its types check, and demo, parse and chunk run.")


if __name__ == "__main__":
    main(sys.argv[1])
