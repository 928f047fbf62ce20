"""`sync --slim`, and the bytes and inodes that `sync --dry-run` foresees."""

import csv
import hashlib
import json
import os

import pytest

from tests.support import PLACEHOLDER, PYTHON, File, Symlink, conda, wheel

SITE = f"lib/python{PYTHON}/site-packages"
NATIVE_KEPT = {
    "lib/libnative.so": "code",
    "include/python3/pyconfig.h": "",
    "share/native/tests/test_data.py": "",
    "etc/native.conf": File(f"root={PLACEHOLDER}\n", prefix="text"),
}
NATIVE_GONE = {
    "include/native.h": "",
    "include/Eigen/Dense": "",
    "lib/libnative.a": "",
    "share/terminfo/x/xterm": "",
    "lib/terminfo": Symlink("../share/terminfo"),
    "share/native/headers": Symlink("../../include/Eigen"),
}
APP_KEPT = {
    "app/__init__.py": "import app.testing, app.test, app.include",
    "app/testing/test_helpers.py": "",
    "app/test/client.py": "",
    "app/include/__init__.py": "",
    "app/template.h": "",
}
APP_GONE = {
    "app/tests/test_app.py": "from app.core.tests import test_core",
    "app/tests/data/big.csv": "",
    "app/core/tests/test_core.py": "",
    "app/include/app/api.hpp": "",
}


@pytest.fixture
def stack(project):
    info = "site-packages/pure-1.0.dist-info"
    pure = {
        "site-packages/pure/__init__.py": "",
        "site-packages/pure/tests/test_a,b.py": "",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: pure\nVersion: 1.0\n",
        f"{info}/RECORD": 'pure/__init__.py,,\r\n"pure/tests/test_a,b.py",,\r\n'
        "../../../include/pure.h,,\r\npure-1.0.dist-info/RECORD,,\r\n",
        "include/pure.h": "",
    }
    project.conda_forge.add(
        conda("native", files=NATIVE_KEPT | NATIVE_GONE),
        conda("pure", files=pure, noarch="python", depends=["python"]),
    )
    project.pypi.add(wheel("app", files=APP_KEPT | APP_GONE, data={"headers/app.h": ""}))
    project.manifest(pypi=["app"], conda=["native", "pure"])
    return project


def paths(prefix):
    return {
        os.path.relpath(os.path.join(folder, name), prefix)
        for folder, folders, files in os.walk(prefix)
        for name in folders + files
    }


def test_slim_leaves_out_what_running_does_not_need(stack):
    stack.run("sync", "--slim", "--compile")
    found = paths(stack.prefix())
    assert found >= {*NATIVE_KEPT, *(f"{SITE}/{path}" for path in APP_KEPT)}
    assert not found & {*NATIVE_GONE, *(f"{SITE}/{path}" for path in APP_GONE)}
    assert not found & {"share/terminfo", f"{SITE}/app/tests", f"{SITE}/pure/tests"}
    stack.python("import app, pure")
    stack.run("verify")

    stack.run("sync", "--compile")
    assert paths(stack.prefix()) >= {*NATIVE_GONE, f"{SITE}/app/tests/__pycache__"}


def test_the_records_agree_with_the_disk(stack):
    stack.run("sync", "--slim")
    records = list(stack.site_packages().glob("*.dist-info/RECORD"))
    assert len(records) == 2
    for record in records:
        rows = list(csv.reader(record.read_text().splitlines()))
        assert len(rows) > 1 and all((stack.site_packages() / row[0]).exists() for row in rows)
    for name in ("native", "pure"):
        record = json.loads(next(stack.prefix().glob(f"conda-meta/{name}-*.json")).read_text())
        assert record["files"] == [each["_path"] for each in record["paths_data"]["paths"]]
        for each in record["paths_data"]["paths"]:
            data = (stack.prefix() / each["_path"]).read_bytes()
            assert "file_mode" in each or hashlib.sha256(data).hexdigest() == each["sha256"]


IMPORTS = {
    "from .tests import helper": True,
    "from . import tests": True,
    "from . import (\n    os,  # (sic\n    tests,\n)": True,
    "from . import os, \\\n    tests": True,
    "from ..NAME.tests.helper import x": True,
    "import os, outer.NAME.tests.helper as h": True,
    "def f():\n    from outer.NAME import tests": True,
    "if x: from .tests import *": True,
    "importlib.import_module('.tests', __name__)": True,
    "__import__('outer.NAME.tests')": True,
    "from .testing import tests_of": False,
    "from other.tests import helper": False,
    "# from .tests import helper": False,
    "import os\ntests = 1": False,
}


def test_a_suite_stays_if_it_is_imported(project):
    files = {"outer/chain/tests/test_it.py": "", "outer/tool/tests/test_it.py": ""}
    for number, code in enumerate(IMPORTS):
        files[f"outer/p{number}/__init__.py"] = code.replace("NAME", f"p{number}")
        files[f"outer/p{number}/tests/test_it.py"] = ""
    files["outer/p0/tests/helper.py"] = "import outer.chain.tests"
    files["outer/shared/tests/test_it.py"] = ""
    project.pypi.add(
        wheel("outer", files=files, scripts={"tool": "outer.tool.tests.test_it:main"}),
        wheel("user", files={"user.py": "from outer.shared.tests import test_it"}),
    )
    project.manifest(pypi=["outer", "user"])
    project.run("sync", "--slim")
    outer = project.site_packages() / "outer"
    assert {code: (outer / f"p{n}/tests").exists() for n, code in enumerate(IMPORTS)} == IMPORTS
    assert all((outer / name / "tests").exists() for name in ("chain", "tool", "shared"))


def test_run_and_repair_keep_the_choice(stack):
    stack.run("sync", "--slim")
    stack.manifest(pypi=["app"], conda=["native"])
    stack.run("lock")
    stack.python("import app")
    before = stack.prefix().resolve()
    (stack.prefix() / ".lockstep-generation").unlink()
    stack.run("verify", "--repair")
    assert stack.prefix().resolve() == before
    assert not paths(stack.prefix()) & {"include/native.h", f"{SITE}/pure"}


def test_options_that_are_not_used_are_no_part_of_a_generation(stack):
    stack.run("sync")
    record = json.loads((stack.prefix() / ".lockstep-generation").read_text())
    assert record["options"] == {"compile": False}


@pytest.mark.parametrize("options", [[], ["--slim"]])
def test_a_dry_run_counts_bytes_and_inodes_exactly(stack, options):
    stack.run("fetch")
    foreseen = stack.run("sync", "--dry-run", "--json", *options)
    stack.run("sync", "--link-mode", "hardlink", *options)
    found = {path: (stack.prefix() / path).lstat() for path in paths(stack.prefix())}
    files = [
        status
        for path, status in found.items()
        if status.st_mode >> 12 != 0o04 and "lockstep" not in path
    ]
    assert foreseen.json["footprint"] == {
        "bytes": sum(status.st_size for status in files),
        "inodes": len(found) + 1,
        "own_inodes": len(found) + 1 - sum(status.st_nlink > 1 for status in files),
        "uncounted_packages": 0,
    }
    assert f"in {len(found) + 1} inodes" in foreseen.stderr


def test_a_dry_run_says_what_it_cannot_count(stack):
    result = stack.run("sync", "--dry-run")
    assert "of 4 packages are not known" in result.stderr and " inodes," not in result.stderr
    stack.run("sync")
    stack.pypi.add(wheel("more"))
    stack.manifest(pypi=["app", "more"])
    stack.run("lock")
    result = stack.run("sync", "--dry-run")
    assert "at least" in result.stderr and "of 1 package are not known" in result.stderr
