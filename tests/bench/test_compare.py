"""`bench compare`: verdicts, causes and planted faults."""

import csv
import shutil

import pytest

from tests.bench.support import (
    ROUNDING,
    Bench,
    Page,
    assert_inert,
    factors,
    hostile_page,
    verdicts,
    workload,
)
from tests.support import ROOT, wheel
from tests.support.strict import libm_package


def test_the_same_bits_are_identical(bench):
    bench.run("a")
    bench.run("b", facts={"host": "node2", "cpu": "EPYC"})
    comparison = bench.compare("a b", "--json", "--require", "identical").json
    assert comparison["strict"]["verdict"] == comparison["native"]["verdict"] == "identical"
    assert [report["name"] for report in comparison["reports"]] == ["node1", "node2"]
    assert factors(comparison, "native") == []


def test_rounding_is_close_with_its_size_and_first_step(bench):
    bench.run("a")
    bench.run("b", native={"change": {"gelu": ROUNDING, "train-cnn": {**ROUNDING, "first": 1000}}})
    comparison = bench.compare("a b", "--json", "--require", "identical").json
    assert comparison["native"]["verdict"] == "close"
    assert list(verdicts(comparison, "native").values()) == ["identical", "close"] * 2
    finding = workload(comparison["native"], "gelu")["findings"][1]
    assert 3 <= finding["ulp"] <= 6
    assert finding["relative_error"] == pytest.approx(3e-7, rel=0.3)
    assert workload(comparison["native"], "train-cnn")["findings"][1]["first_step"] == 3
    done = bench.compare("a b")
    assert "from step 3" in done.stdout
    assert "ULP counts the steps" in done.stdout
    assert 'numerics = "strict"' in done.stderr


def test_require_identical_needs_an_identical_strict_mode(bench):
    bench.run("a")
    bench.run("b", change={"gelu": ROUNDING})
    bench.compare("a b")
    assert "only close" in bench.compare("a b", "--require", "identical", expect=1).stderr
    bench.run("c", "--mode", "native")
    bench.run("d", "--mode", "native")
    assert "was not run" in bench.compare("c d", "--require", "identical", expect=1).stderr
    assert "the workloads was not run in this mode" in bench.compare("a c", expect=1).stdout


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("gelu", {"factor": 1.01}, "misses the float64 reference in 3000 of 3000"),
        ("gelu", {"factor": 1.01, "first": 1, "count": 1}, "in 1 of 3000"),
        ("gelu", {"factor": "nan", "first": 1, "count": 1}, "NaN or infinite in 1 of"),
        ("train-cnn", {"factor": "inf", "first": 500}, "NaN or infinite in 2500 of"),
        ("exact-sum", ROUNDING, "misses the float64 reference"),
        ("gelu", {"drop": True}, "the runner left it out"),
        ("gelu", {"failure": "out of memory"}, "did not run: out of memory"),
    ],
)
def test_a_fault_in_the_run_is_never_close(bench, name, change, reason):
    bench.run("good")
    assert reason in bench.run("bad", change={name: change}, expect=1).stderr
    bench.edit("bad", "worse", lambda report: report.update(id="another run"))
    for order in ("good bad", "bad good", "bad worse"):
        comparison = bench.compare(order, "--json", expect=1).json
        for mode in ("strict", "native"):
            wrong = [each for each in verdicts(comparison, mode).items() if each[1] != "identical"]
            assert wrong == [(name, "different")]
    assert reason in bench.compare("good bad", expect=1).stdout


@pytest.mark.parametrize(
    "plant",
    [
        lambda mode, each: each.update(values=[value * 1.01 for value in each["values"]]),
        lambda mode, each: each["values"].__setitem__(7, each["values"][7] * 1.01),
        lambda mode, each: each["values"].__setitem__(7, each["values"][7] * (1 + 3e-7)),
        lambda mode, each: each["values"].__setitem__(7, "nan"),
        lambda mode, each: each.update(norm=each["norm"] * 1.01, sha256="1" * 64),
        lambda mode, each: each.update(shape=[500, 6]),
        lambda mode, each: mode["workloads"].remove(each),
    ],
)
def test_a_fault_in_the_report_is_never_close(bench, plant):
    bench.run("a")
    bench.edit(
        "a", "b", lambda r: plant(r["modes"]["strict"], workload(r["modes"]["strict"], "gelu"))
    )
    for order in ("a b", "b a"):
        assert (
            verdicts(bench.compare(order, "--json", expect=1).json, "strict")["gelu"] == "different"
        )
    assert "`gelu`" in bench.compare("a b", expect=1).stdout
    bench.compare("a b", "--only", "exact,train")


@pytest.mark.parametrize(
    ("facts", "native", "strict"),
    [
        ({"cpu": "EPYC"}, ["cpu-kernels"], ["cpu-kernels"]),
        ({"cpu": "EPYC", "threads": "64"}, ["threads", "cpu-kernels"], ["threads"]),
        ({"blas_kernels": "Zen"}, ["cpu-kernels"], ["cpu-kernels"]),
        ({"openblas": "OpenBLAS 0.3.30 DYNAMIC_ARCH", "blas_kernels": "Zen"}, ["blas"], ["blas"]),
        ({"libc": "glibc 2.17"}, ["libm"], ["libm"]),
        ({"host": "node2", "system": "Linux 4"}, ["unknown"], ["unknown"]),
    ],
)
def test_only_facts_that_can_cause_a_difference_are_named(bench, facts, native, strict):
    bench.run("a")
    bench.run("b", facts=facts, change={"gelu": ROUNDING})
    comparison = bench.compare("a b", "--json").json
    assert (factors(comparison, "native"), factors(comparison, "strict")) == (native, strict)


@pytest.mark.parametrize(
    ("name", "facts", "native", "strict"),
    [
        ("gelu", {"cores": "128"}, ["cores"], ["cores"]),
        ("gelu", {"cores": "128", "libc": "glibc 2.17"}, ["cores", "libm"], ["libm"]),
        ("gelu", {"numpy_kernels": "X86_V4", "hash_order": "seed 1"}, ["unknown"], ["unknown"]),
        ("numpy-sort", {"numpy_kernels": "X86_V4"}, ["numpy"], ["numpy"]),
        ("numpy-sort", {"numpy_kernels": ""}, ["unknown"], ["unknown"]),
        ("libm-python", {"libc": "glibc 2.17", "threads": "8"}, ["libm"], ["libm"]),
        ("hash-order", {"hash_order": "random", "libc": "glibc 2.17"}, [], ["hash-order"]),
    ],
)
def test_facts_outside_torch_are_named_where_they_count(project, name, facts, native, strict):
    bench = Bench(project, numpy=True)
    usual = {"cores": "2", "numpy_kernels": "X86_V3", "hash_order": "seed 0", "libc": "glibc 2.28"}
    only = ["--only", f"exact-sum,{name}"]
    bench.run("a", *only, facts=usual)
    bench.run("b", *only, facts=usual | facts, change={name: ROUNDING})
    comparison = bench.compare("a b", "--json").json
    assert (factors(comparison, "native"), factors(comparison, "strict")) == (native, strict)


def test_the_hosts_libm_is_a_cause_until_one_is_locked(bench):
    def compare():
        bench.run("a", facts={"libc": "glibc 2.28"})
        bench.run("b", facts={"libc": "glibc 2.41"}, change={"gelu": ROUNDING})
        return factors(bench.compare("a b", "--json").json, "strict")

    assert compare() == ["libm"]
    assert "run `lockstep lock --upgrade-package libm`" in bench.compare("a b").stderr
    project = bench.project
    project.conda_forge.add(libm_package())
    project.manifest_path.write_text('numerics = "strict"\n' + project.manifest_path.read_text())
    project.run("lock", "--upgrade-package", "libm")
    assert compare() == ["unknown"]
    modes = bench.read("a")["modes"]
    assert [modes[mode]["facts"].get("libm") for mode in modes] == ["the locked libm 2.39", None]


def test_two_random_hash_orders_are_a_cause(bench):
    how = {"facts": {"hash_order": "random"}}
    bench.run("a", "--only", "hash-order", **how)
    bench.run("b", "--only", "hash-order", change={"*": ROUNDING}, **how)
    comparison = bench.compare("a b", "--json").json
    assert (factors(comparison, "strict"), comparison["native"]) == (["hash-order"], None)


def test_a_released_report_is_compared_on_the_workloads_that_its_suite_had(bench):
    shutil.copy(ROOT / "tests/compatibility/0.1.0/report.json", bench.project.root / "old.json")
    bench.run("new", "--only", "exact-sum,adamw,hash-order")
    for order in ("old new", "new old"):
        comparison = bench.compare(order, "--json", "--require", "identical").json
        assert verdicts(comparison, "strict") == {"exact-sum": "identical"}
    assert "leaves out 2 workloads, because `stored` ran an" in bench.compare("old new").stderr
    assert "share none" in bench.compare("old new", "--only", "adamw", expect=2).stderr
    bench.run("more", "--only", "exact-sum,gelu")
    assert "`gelu` is missing" in bench.compare("old more", expect=1).stdout


def test_an_earlier_report_hides_no_difference_or_fault_of_the_others(bench):
    shutil.copy(ROOT / "tests/compatibility/0.1.0/report.json", bench.project.root / "old.json")
    only = ["--only", "exact-sum,adamw"]
    bench.run("a", *only)
    bench.run("b", *only, change={"adamw": ROUNDING})
    forms = ["--json", "--require", "identical", "--csv", "t.csv", "--html", "t.html"]
    comparison = bench.compare("old a b", *forms, expect=1).json
    assert verdicts(comparison, "strict") == {"exact-sum": "identical", "adamw": "close"}
    findings = workload(comparison["strict"], "adamw")["findings"]
    assert [each["report"] for each in findings] == ["a", "b"]
    assert "adamw,stored" not in (bench.project.root / "t.csv").read_text()
    assert comparison["left_out"] == [
        "only the others count in 1 workload, because `stored` ran an earlier suite"
    ]
    bench.run("wrong", *only, change={"adamw": {"factor": 2}}, expect=1)
    assert "`adamw` misses the float64 reference" in bench.compare("old wrong", expect=1).stdout


def test_a_report_may_come_through_a_pipe(bench):
    bench.run("a")
    bench.run("b")
    text = (bench.project.root / "b.json").read_text()
    done = bench.project.run("bench", "compare", "a.json", "/dev/stdin", input=text)
    assert "strict: identical" in done.stdout


def test_numpy_is_compared_only_if_two_environments_have_it(bench):
    only = ["--only", "*float64"]
    bench.run("without", *only)
    bench.project.pypi.add(wheel("numpy", "2.5.0"))
    bench.project.run("add", "numpy")
    bench.run("with", *only)
    bench.run("again", *only)
    assert bench.read("with")["modes"]["strict"]["facts"]["numpy"] == "2.5.0"
    assert "numpy-float64" in verdicts(bench.compare("with again", "--json").json, "strict")
    done = bench.compare("with without", "--require", "identical")
    assert "leaves out 1 workload, because `without` has no NumPy" in done.stderr


def test_a_gpu_is_named_and_tf32_only_where_it_applies(bench):
    bench.run("a")
    facts = {"accelerator": "A100 (8.0)", "tf32": "conv", "cpu": "EPYC"}
    change = {"gelu": ROUNDING, "convolution": {**ROUNDING, "once": True}}
    bench.run("b", "--device", "cuda", facts=facts, change=change)
    native = bench.compare("a b", "--json").json["native"]
    named = {
        name: [cause["factor"] for cause in workload(native, name)["findings"][1]["causes"]]
        for name in change
    }
    assert named == {"gelu": ["device"], "convolution": ["repeat", "device", "tf32"]}


def test_the_odd_node_is_named_wherever_it_stands(bench):
    bench.run("odd", facts={"host": "node9"}, change={"gelu": ROUNDING})
    bench.run("a")
    bench.run("b", facts={"host": "node2"})
    for order in ("odd a b", "a odd b", "a b odd"):
        reports = bench.compare(order, "--json").json["strict"]["reports"]
        assert [each["name"] for each in reports if each["verdict"] != "identical"] == ["node9"]


def test_different_suites_are_named(bench):
    bench.run("a")
    bench.edit("a", "b", lambda report: report["suite"].update(digest="2" * 64))
    assert "the suites differ" in bench.compare("a b", expect=1).stdout
    assert bench.compare("a b", "--json", expect=1).json["strict"]["verdict"] == "different"


@pytest.mark.parametrize(
    ("code", "size", "change", "verdict"),
    [
        ("f", 100, {"factor": 1 + 1e-5}, "close"),
        ("d", 100, {"factor": 1 + 1e-5}, "different"),
        ("f", 100, {"factor": 1.01, "first": 9, "count": 1}, "different"),
        ("e", 100, {"factor": 1.001}, "close"),
        ("e", 100, {"factor": 1.01}, "different"),
        ("f", 60000, {"factor": "nan", "first": 1, "count": 1}, "different"),
    ],
)
def test_a_scripts_tensors_are_compared_by_their_type(bench, code, size, change, verdict):
    (bench.project.root / "mine.py").write_text("")
    for name, how in (("a", {}), ("b", change)):
        bench.run(name, "--script", "mine.py", "--mode", "strict", tensors={"w": [code, size, how]})
    comparison = bench.compare("a b", "--json", expect=int(verdict == "different")).json
    assert verdicts(comparison, "strict") == {"w": verdict}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cannot read the report `b.json`"),
        (lambda text: "[]", "not written by `lockstep bench`"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "a newer lockstep"),
        (lambda text: text.replace('"tolerances":[0,', '"tolerances":['), "`exact-sum` is damaged"),
        (lambda text: text.replace('"name":"gelu"', '"name":"exact-sum"'), "there twice"),
    ],
)
def test_a_damaged_report_is_refused(bench, damage, message):
    bench.run("a")
    root = bench.project.root
    (root / "b.json").write_text(damage((root / "a.json").read_text()))
    assert message in bench.compare("a b", expect=2).stderr


def test_one_report_is_not_compared_with_itself(bench):
    bench.run("a")
    bench.run("b")
    bench.edit("a", "copy", lambda report: report.update(label="elsewhere"))
    assert "`a.json` is given twice" in bench.compare("a a", expect=2).stderr
    assert "`a.json` and `copy.json` are the same" in bench.compare("a b copy", expect=2).stderr
    bench.compare("b copy", "--require", "identical")
    bench.edit("a", "early", lambda report: report.pop("id"))
    assert "are the same report" in bench.compare("early ./early", expect=2).stderr


def test_edited_tolerances_make_no_fault_close(bench):
    bench.run("a")
    bench.run("b", change={"gelu": {"factor": 1.01}}, expect=1)

    def widen(report, keep_digest=True):
        for mode in report["modes"].values():
            each = workload(mode, "gelu")
            each.update(tolerances=[1e9] * len(each["values"]), norm_tolerance=1e9)
            each["reference"].update(outside=0, tolerance_used=0.5)
            if not keep_digest:
                del each["tolerances_sha256"]

    bench.edit("a", "wide-a", widen)
    bench.edit("b", "wide-b", widen)
    bench.edit("b", "bare-b", lambda report: widen(report, keep_digest=False))
    for names in ("a wide-b", "wide-a wide-b"):
        assert "tolerances that were edited" in bench.compare(names, expect=1).stdout
    for names in ("a bare-b", "bare-b a"):
        assert "beyond the tolerance" in bench.compare(names, expect=1).stdout


def test_a_forgotten_file_name_overwrites_no_report(bench):
    bench.run("a")
    assert "two reports" in bench.compare("a", expect=2).stderr
    assert "looks like a report" in bench.compare("a a", "--html", "a.json", expect=2).stderr
    assert bench.read("a")["version"] == 1


def test_the_csv_has_a_row_for_each_result_and_no_formula(bench):
    bench.run("a")
    bench.run("b", "--label", '=1+2,"x"', change={"gelu": ROUNDING})
    bench.compare("a b", "--csv", "table.csv")
    with (bench.project.root / "table.csv").open(newline="") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert len(rows) == 2 * 4 * 2
    assert (rows[3]["workload"], rows[3]["verdict"]) == ("gelu", "close")
    assert (rows[3]["report"], rows[3]["spread_seconds"]) == ('\'=1+2,"x"', "0.002")


def test_the_page_shows_hostile_names_as_text(bench):
    assert_inert(Page(hostile_page(bench).read_text()))
