"""Makes reports through the real program, with stand_in.py in the place of torch."""

import json
import shlex
import sys
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from tests.support import Project, Result, wheel

HERE = Path(__file__).parent
ROUNDING = {"factor": 1 + 3e-7}
HOSTILE = [
    "<script>document.title='owned'</script>",
    '"><img src=x onerror=alert(1)>',
    "</style></table><h1>`<b>`&amp;'",
]


class Bench:
    def __init__(
        self, project: Project, torch: str = "", numpy: bool = False, **manifest: Any
    ) -> None:
        self.project = project
        project.pypi.add(wheel("torch", "2.9.0", files={"torch/__init__.py": torch}))
        if numpy:
            project.pypi.add(wheel("numpy", "2.5.0"))
        project.manifest(pypi=["torch", *["numpy"] * numpy], torch_backend="pypi", **manifest)

    def run(self, name: str, *args: str, expect: int = 0, **how: Any) -> Result:
        """Writes NAME.json. `how` holds `facts`, `change` (by workload or `*`: `factor`, `first`,
        `count`, `once`, `drop`, `failure`), `tensors`, `lose`, `copies` or `signal`, and under
        `strict` or `native` the same for one mode."""
        launcher = shlex.join([sys.executable, "-S", str(HERE / "stand_in.py"), json.dumps(how)])
        if "--script" not in args and "--only" not in args:
            args += ("--only", "exact-sum,gelu,convolution,train-cnn")
        return self.project.run(
            "bench", "--launcher", launcher, "--out", f"{name}.json", *args, expect=expect
        )

    def read(self, name: str) -> Any:
        return json.loads((self.project.root / f"{name}.json").read_text())

    def edit(self, name: str, new_name: str, change: Callable[[Any], object]) -> None:
        report = self.read(name)
        change(report)
        (self.project.root / f"{new_name}.json").write_text(json.dumps(report))

    def compare(self, names: str, *args: str, expect: int = 0) -> Result:
        files = [f"{name}.json" for name in names.split()]
        return self.project.run("bench", "compare", *files, *args, expect=expect)


def verdicts(comparison: Any, mode: str) -> dict[str, str]:
    return {each["name"]: each["verdict"] for each in comparison[mode]["workloads"]}


def factors(comparison: Any, mode: str, report: int = 1) -> list[str]:
    return [cause["factor"] for cause in comparison[mode]["reports"][report]["causes"]]


def workload(holder: Any, name: str) -> Any:
    """Finds one in a mode of a report or of a comparison."""
    return next(each for each in holder["workloads"] if each["name"] == name)


class Page(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.texts: list[str] = []
        self.feed(markup)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


def hostile_page(bench: Bench) -> Path:
    """A comparison of machines whose names and facts are all markup."""
    for i, name in enumerate(HOSTILE):
        change = {"gelu": ROUNDING, "convolution": {"failure": name}} if i else {}
        facts = {"host": name, "cpu": name, "blas_kernels": name}
        bench.run(str(i), facts=facts, change=change, expect=1 if i else 0)
    bench.compare("0 1 2", "--html", "page.html", expect=1)
    return bench.project.root / "page.html"


def assert_inert(page: Page) -> None:
    assert not {"script", "img", "b", "link", "iframe"} & set(page.tags)
    assert page.tags.count("h1") == page.tags.count("style") == 1
    assert not {"src", "href", "onerror"} & page.attributes
    assert set(HOSTILE) <= set(page.texts)
