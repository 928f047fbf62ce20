"""Locks with every kind of source, for exports and mirrors."""

from typing import Any

from tests.support.conda_packages import conda
from tests.support.project import Project
from tests.support.repositories import commit
from tests.support.source_projects import source_package, write_project
from tests.support.wheels import wheel


def lock_mixed(project: Project, **settings: Any) -> None:
    """Each source has an address in the manifest, on the project's server, and no mirror."""
    project.pypi.add(
        wheel("app", requires=["Lib_Two[fast]>=1", "geo", "winonly; sys_platform == 'win32'"]),
        wheel("lib-two", "2.0", extras={"fast": ["speed"]}, requires_python=">=3.8"),
        wheel("speed", "0.1"),
    )
    project.pypi.add(wheel("withdrawn"), yanked='a "bad" <build>', uploaded=None)
    accel = project.index("accel").add(wheel("flame", "2.0+cpu"), wheel("lib-two", "0.1"))
    project.conda_forge.add(
        conda(
            "geo", noarch="python", depends=["python >=3", "python <4"], entry_points=["g=geo:x"]
        ),
        conda("aaa", depends=["zlib 1.*", "python"], constrains=["mpi >=4"], track_features="slow"),
        conda("zlib", "1.10", format="tar.bz2"),
    )
    lab = project.channel("lab").add(conda("codec", "1!2", depends=["zlib"]))
    wheel("vendored").write(project.root / "wheels")
    near = wheel("near").write(project.root / "dist")
    direct = wheel("direct")
    project.server.files[f"/other/{direct.filename}"] = direct.data
    sources = {
        "pypi": project.pypi.url,
        "accel": accel.url,
        "conda-forge": project.conda_forge.url,
        "lab": lab.url,
    }
    for name in sources:
        del project.mirrors[name]
    requests = ["app", "flame", "vendored", "withdrawn==1.0", f"near @ ./dist/{near.name}"]
    requests.append(f"direct @ {project.server.url}/other/{direct.filename}")
    defaults = {
        "pypi": requests,
        "conda": ["geo", "aaa", "lab::codec"],
        "find_links": ["./wheels"],
        "package_index": {"flame": "accel"},
        "sources": sources,
    }
    project.manifest(**{**defaults, **settings})
    project.run("lock")


def lock_source_packages(project: Project, *others: str) -> str:
    """Locks `fast`, an sdist whose build tool is one too; `packed`, an archive's URL; `pinned`, a
    git commit, which is returned; and the requests in `others`, such as the folder `./local`."""
    project.pypi.add(
        source_package("fast", build_requires=["tool"], requires=["lib"]),
        source_package("tool", build_requires=["base"]),
        wheel("base"),
        wheel("lib"),
    )
    packed = source_package("packed")
    project.server.files["/archive/v1.0.tar.gz"] = packed.data
    repository = write_project(project.home / "pinned", "pinned")
    pinned = commit(repository)
    write_project(project.root / "local", "local")
    sources = {"pypi": project.pypi.url, "conda-forge": project.conda_forge.url}
    for name in sources:
        del project.mirrors[name]
    requests = ["fast", f"packed @ {project.server.url}/archive/v1.0.tar.gz", *others]
    requests.append(f"pinned @ git+{repository.as_uri()}@main")
    build = {"local": {"editable": True}} if "local @ ./local" in others else None
    project.manifest(pypi=requests, sources=sources, build=build)
    project.run("lock")
    return pinned
