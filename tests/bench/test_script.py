"""`bench --script` through the real runner, with a torch that only answers the runner's questions.

tests/real/test_trace.py has real torch and NumPy.
"""

import _ctypes
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.bench.support import factors, verdicts, workload
from tests.support import wheel

TORCH = """
import mmap, os
_library = open(os.path.dirname(__file__) + "/libtorch_cpu.so", "rb")
_mapped = mmap.mmap(_library.fileno(), 0, prot=mmap.PROT_READ)
def get_num_threads(): return 1
class __config__:
    def show(): return ""
"""
OBSERVER = '''"""Its own words."""
from __future__ import annotations
import json, multiprocessing, os, sys
import beside

def square(x): return x * x

if __name__ == "__main__":
    def late(x: undefined): ...
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        squares = pool.map(square, [1.0, 2.0])
    seen = {
        "argv": sys.argv, "path": sys.path, "folder": os.getcwd(), "file": __file__,
        "doc": __doc__, "names": sorted(globals()), "spec": __spec__,
        "torch": "torch" in sys.modules, "started": sys.orig_argv[1:], "squares": squares,
        "variables": {k: v for k, v in os.environ.items() if not k.startswith("LOCKSTEP_")},
    }
    with open("seen", "a") as file:
        print(json.dumps(seen), file=file)
    if os.fork():
        os.wait()
    sys.exit(0)
'''


@pytest.fixture
def user(project):
    library = Path(_ctypes.__file__).read_bytes()
    files = {"torch/__init__.py": TORCH, "torch/libtorch_cpu.so": library}
    project.pypi.add(wheel("torch", "2.9.0", files=files))
    project.manifest(pypi=["torch"], torch_backend="pypi", variables={"DATA": "${PREFIX}/data"})
    return project


def bench(user, source, *args, out="a", expect=0, **how):
    if source is not None:
        (user.root / "mine.py").write_bytes(source.encode() if isinstance(source, str) else source)
    options = ["--out", f"{out}.json", "--script", "mine.py"]
    return user.run("bench", *options, *args, expect=expect, **how)


def results(user, mode="strict", name="a"):
    return json.loads((user.root / f"{name}.json").read_text())["modes"][mode]


def test_a_script_sees_what_run_gives_it_and_runs_twice(user):
    here = user.root / "work"
    here.mkdir()
    (user.root / "mine.py").write_text(OBSERVER)
    (user.root / "beside.py").write_text("")
    (here / "link.py").symlink_to("../mine.py")
    arguments = ["--epochs", "1", "", "a b\né", "--", "compare", "--project", "-h", "--target"]
    user.run("run", "python", "./link.py", *arguments, cwd=here)
    options = ["--mode", "native", "--script", "./link.py", "--json"]
    done = user.run("bench", *options, "--", *arguments, cwd=here)
    by_run, *by_bench = map(json.loads, (here / "seen").read_text().splitlines())
    assert by_bench == [by_run, by_run]
    assert workload(done.json["modes"]["native"], "squares")["values"] == [1, 4]


def test_a_script_without_a_seed_is_named_and_the_remedy_settles_it(user):
    source = "import random\nfixed = [0.5]\nnoise = [random.random()]\n"
    done = bench(user, source)
    assert "`mine.py` differs from itself: two runs in strict mode" in done.stderr
    assert "Python's `random` without a fixed seed" in done.stderr
    assert re.search(r"noise +\w+ varies", done.stdout)
    assert [each["repeatable"] for each in results(user)["workloads"]] == [True, False]

    bench(user, None, out="b")
    comparison = user.run("bench", "compare", "a.json", "b.json", "--json", expect=1).json
    assert factors(comparison, "strict") == ["repeat", "repeat"]
    told = user.run("bench", "compare", "a.json", "b.json", expect=1).stdout
    remedy = re.search(r"write `(.*)` at the script's start", told)
    assert remedy
    assert "warning" not in bench(user, source.replace("\n", f"\n{remedy[1]}\n", 1)).stderr


def test_the_order_of_a_set_is_named_and_strict_mode_fixes_it(user):
    told = bench(user, "order = [float(word) for word in {str(n) for n in range(50)}]").stderr
    assert "two runs in native mode give other bits for `order`" in told
    assert "the order of a `set`" in told
    assert workload(results(user), "order")["repeatable"]


def test_a_time_is_told_how_to_stay_out(user):
    source = "import time\nloss = [1.0]\nstarted = time.time()\n"
    assert "to leave out a number such as a time" in bench(user, source, "--mode", "strict").stderr
    chosen = source + "results = {'loss': loss}"
    assert "warning" not in bench(user, chosen, "--mode", "strict").stderr


def test_reports_that_agree_by_chance_do_not_count_as_identical(user):
    source = "import os\nx = [float(os.path.exists('ran'))]\nopen('ran', 'w')"
    for name in "ab":
        (user.root / "ran").unlink(missing_ok=True)
        bench(user, source, "--mode", "strict", out=name)
    done = user.run("bench", "compare", "a.json", "b.json", "--require", "identical", expect=1)
    assert "differs from run to run" in done.stderr


def test_a_result_that_only_a_later_run_leaves_is_a_difference(user):
    source = "import os\nx = [1.0]\nif os.path.exists('ran'): resumed = [2.0]\nopen('ran', 'w')"
    for name in "ab":
        (user.root / "ran").unlink(missing_ok=True)
        told = bench(user, source, "--mode", "strict", out=name).stderr
        assert "differs from itself: two runs in strict mode leave results of other names" in told
    user.run("bench", "compare", "a.json", "b.json", "--require", "identical", expect=1)


@pytest.mark.parametrize(
    "call",
    [
        "if __name__ == '__main__': main()",
        "main()\nprint('done')",
        "try: main()\nexcept KeyboardInterrupt: pass",
        "status = main()",
    ],
)
def test_the_variables_of_main_count_beside_the_top_level_however_it_is_called(user, call):
    constant = """
import sys, types
class Array:
    dtype = types.SimpleNamespace(kind="f", name="float32")
    itemsize, shape = 4, (1,)
    def astype(self, _): return self
    def tobytes(self): return bytes(4)
sys.modules["numpy"] = types.SimpleNamespace(ndarray=Array, asarray=lambda array: array)
MEAN = Array()
"""
    bench(user, f"{constant}def main():\n    losses = [0.5, 0.25]\n{call}", "--mode", "strict")
    assert [each["name"] for each in results(user)["workloads"]] == ["MEAN", "losses"]


def test_whole_numbers_among_named_results_count_and_what_cannot_is_told(user):
    source = "import sys\nresults = {'loss': [0.5], 'labels': [1, int(sys.argv[1])], 'text': 'hi'}"
    for name, label in (("a", "2"), ("b", "3")):
        told = bench(user, source, "--mode", "strict", "--", label, out=name).stderr
        assert "the report leaves out `text`" in told
    comparison = user.run("bench", "compare", "a.json", "b.json", "--json", expect=1).json
    assert verdicts(comparison, "strict") == {"loss": "identical", "labels": "different"}
    assert "`list(text.encode())`" in told
    mended = source.replace("'hi'", "list('hi'.encode())")
    assert "warning" not in bench(user, mended, "--mode", "strict", "--", "2").stderr
    assert workload(results(user), "text")["values"] == list(b"hi")


def test_a_script_that_leaves_only_its_settings_is_told_so(user):
    source = "RATE = 0.5\ndef train():\n    losses = [RATE]\ntrain()"
    assert bench(user, source).stderr.count("leaves only single numbers") == 1


def test_no_argument_reaches_the_report_and_others_are_a_cause(user):
    source = "import sys\nx = [float(sys.argv[1])]"
    for name, number, secret in (
        ("a", "1", "s3cretA"),
        ("b", "1", "s3cretB"),
        ("c", "2", "s3cretA"),
    ):
        words = ["--hf-token", secret, f"--password={secret}", f"https://me:{secret}@host.example"]
        done = bench(
            user, source, "-v", "--mode", "strict", "--", number, *words, "plain", out=name
        )
        shown = (user.root / f"{name}.json").read_text() + done.stderr
        assert not re.search(f"{secret}|{secret.encode().hex()}|plain", shown)
    digests = [results(user, name=name)["facts"]["arguments"] for name in "abc"]
    assert digests[0] == digests[1] != digests[2]
    comparison = user.run("bench", "compare", "a.json", "c.json", "--json", expect=1).json
    assert factors(comparison, "strict") == ["arguments"]
    assert "--trace" in user.run("bench", "compare", "a.json", "c.json", expect=1).stdout


@pytest.mark.parametrize(
    "source",
    [
        "x = [float(ord('é'))]\r\n".encode("utf-8-sig"),
        "x = [float(ord('é'))]".encode("utf-16"),
        "# coding: latin-1\nx = [float(ord('é'))]".encode("latin-1"),
    ],
)
def test_a_script_is_read_as_it_was_saved(user, source):
    bench(user, source, "--mode", "native")
    assert workload(results(user, "native"), "x")["values"] == [233]


@pytest.mark.parametrize(
    ("source", "args", "message"),
    [
        ("x = 1.0\n1 / 0", [], 'mine.py", line 2'),
        ("x = (", [], "SyntaxError"),
        ("raise SystemExit('no data')", [], "no data"),
        ("import os\nx = 1.0\nos.mkdir('out')", [], "it is run twice in each mode"),
        ("print(1)", [], "leaves no tensor"),
        ("x = 1.0", ["--only", "y"], "no workload is called `y`"),
        ("x = 1.0", ["--epochs", "1"], "a script's own arguments go last, after `--`"),
        ("x = 1.0", ["data.csv"], "a script's own arguments go last, after `--`"),
    ],
)
def test_a_failure_is_explained_and_writes_no_report(user, source, args, message):
    told = bench(user, source, *args, expect=2).stderr
    assert message in told
    assert "<lockstep" not in told
    assert not (user.root / "a.json").exists()


@pytest.mark.parametrize("args", [["--trace"], ["--", "--epochs"]])
def test_a_trace_and_arguments_need_a_script(project, args):
    assert "write `--script train.py" in project.run("bench", *args, expect=2).stderr


def test_speed_refuses_a_launcher_that_holds_only_the_first_process(user):
    """The loader, started by its name, is to its program what an emulator is."""
    loader = re.findall(r"/\S*/ld-\S*", Path("/proc/self/maps").read_text())[0]
    # The made-up environment's `python` is a shell script, which the loader cannot start.
    start = "sys.path += glob.glob(sys.argv[1].replace('bin/python', 'lib/*/site-packages'))"
    code = f"import glob, sys; {start}; exec(sys.stdin.read())"
    launcher = shlex.join([loader, sys.executable, "-c", code])
    told = user.run("bench", "speed", "--launcher", launcher, "--out", "a.json", expect=2).stderr
    assert f"cannot time what runs inside `{Path(loader).name}`" in told
    assert not (user.root / "a.json").exists()


def test_a_job_gets_the_trace_and_the_arguments(user):
    (user.root / "mine.py").write_text("")
    user.run("lock")
    options = ["--dry-run", "--bench", "--script", "mine.py", "--trace"]
    job = user.run("submit", *options, "--", "--name", "a b").stdout
    assert "--script mine.py --trace -- --name 'a b' >" in job
