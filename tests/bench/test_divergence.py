"""How `bench compare` reads two traces, which stand_in.py sends."""

import pytest

from tests.bench.support import HOSTILE, ROUNDING, Page


def traced(bench, name, calls, differs=False, left_out=0, **place):
    """`calls` has words `OPERATOR:LINE:INPUTS:OUTPUTS`."""
    fields = [word.split(":") for word in calls.split()]
    places = [{"operator": op, "file": "mine.py", "line": int(n), **place} for op, n, *_ in fields]
    digits = "".join(f"{i:04x}{int(a):08x}{int(b):08x}" for i, (*_, a, b) in enumerate(fields))
    (bench.project.root / "mine.py").write_text("")
    return bench.run(
        name,
        *("--script", "mine.py", "--mode", "strict", "--trace"),
        tensors={"w": ["f", 9, ROUNDING if differs else {}]},
        trace={"places": places, "calls": digits, "left_out": left_out},
    )


CLEAN = "mm:1:1:2 add:2:2:3 sum:3:3:4"


@pytest.mark.parametrize(
    ("calls", "differs", "wanted"),
    [
        (CLEAN, False, None),
        ("mm:1:1:2 add:2:2:9 sum:3:9:8", True, ("add", 2, True)),
        ("mm:1:1:2 add:2:7:9 sum:3:9:8", True, ("add", 2, False)),
        ("mm:1:7:2 add:2:2:3 sum:3:3:8", True, ("sum", 3, True)),
        ("mm:1:1:2 mean:9:2:5 add:2:2:3 sum:3:3:4 mean:9:4:6", False, None),
        ("mm:1:1:2 mean:9:2:5 add:2:2:3 sum:3:3:8", True, ("sum", 3, True)),
        ("mm:1:1:2 add:9:2:5 add:2:5:6 sum:3:6:8", True, ("add", 9, False)),
        ("mm:1:1:2 sub:2:2:5 sum:3:5:8", True, ("sub", 2, True)),
        ("mm:1:1:2 sum:3:2:8", True, ("add", 2, False)),
        (CLEAN + " neg:4:4:5", True, ("neg", 4, False)),
        ("", True, ("mm", 1, False)),
    ],
)
def test_the_first_operator_that_matters_is_named(bench, calls, differs, wanted):
    traced(bench, "a", CLEAN)
    traced(bench, "b", calls, differs)
    found = bench.compare("a b", "--json").json["divergence"]
    assert (found and (found["operator"], found["line"], found["same_inputs"])) == wanted
    assert bench.read("b")["version"] == 1


def test_logging_at_other_steps_of_a_loop_is_no_divergence(bench):
    traced(bench, "a", "cos:1:1:2 abs:2:2:7 sum:2:7:8 cos:1:2:3 cos:1:3:4")
    traced(bench, "b", "cos:1:1:2 cos:1:2:3 abs:2:3:5 sum:2:5:6 cos:1:3:4")
    assert bench.compare("a b", "--json").json["divergence"] is None


def test_text_and_page_name_the_operator_and_show_markup_as_text(bench):
    place = {"file": HOSTILE[0], "within": "lib/model.py:7", "backward": True}
    traced(bench, "a", CLEAN, **place)
    traced(bench, "b", "mm:1:1:9", True, **place)
    told = bench.compare("a b", "--html", "page.html").stdout
    where = f" at {HOSTILE[0]}:1 (in lib/model.py:7), in the backward pass"
    assert f"between `a` and `b` in strict mode is `mm`{where}" in told
    assert "its inputs were the same" in told
    page = Page((bench.project.root / "page.html").read_text())
    assert "script" not in page.tags
    assert {"Where the runs part", "mm", where + "."} <= set(page.texts)


def test_the_end_of_a_cut_trace_is_no_divergence(bench):
    traced(bench, "a", CLEAN)
    assert "only the first 1 of 3 operators" in traced(bench, "b", "mm:1:1:2", True, 2).stderr
    assert bench.compare("a b", "--json").json["divergence"] is None
    assert "the results part after the trace's end" in bench.compare("a b").stdout


@pytest.mark.parametrize(("left_out", "status"), [(0, 0), (1, 2)])
def test_only_a_whole_trace_stands_for_a_result(bench, left_out, status):
    (bench.project.root / "mine.py").write_text("")
    places = [{"operator": "mm", "file": "mine.py", "line": 1}]
    trace = {"places": places, "calls": "0" * 20, "left_out": left_out}
    told = bench.run("a", "--script", "mine.py", "--trace", trace=trace, expect=status).stderr
    assert ("only the first 1 of 2 operators" in told) == bool(status)
    assert (bench.project.root / "a.json").exists() != bool(status)


@pytest.mark.parametrize("calls", ["0000", "0003" + "0" * 16, "x" * 20])
def test_a_damaged_trace_is_refused(bench, calls):
    traced(bench, "a", CLEAN)
    bench.edit("a", "b", lambda report: report["modes"]["strict"]["trace"].update(calls=calls))
    assert "its trace is damaged" in bench.compare("a b", expect=2).stderr
