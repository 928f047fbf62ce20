"""A site's modules, behind a stand-in for Lmod's program.

site = Site(project); site.add("mpi/4.1", 'export PATH="/opt/mpi/bin:$PATH"')
site.offer("login")    # how the `module` command is found: any of WAYS
"""

from pathlib import Path

from tests.support.project import Project

WAYS = ("LMOD_CMD", "MODULES_CMD", "MODULESHOME", "function", "login")

# A modulefile is shell code. A bare name stands for its last version.
_COMMAND = r"""#!/bin/bash
echo "$2 $3" >>"${0%/*}/calls"
file=${MODULEPATH%%:*}/$3
[[ ! -d $file ]] || file=$file/$(ls "$file" | tail -n 1)
name=${file#"${MODULEPATH%%:*}"/}
if [[ ! -f $file ]]; then
    echo "The following module(s) are unknown: $3" >&2
    echo false
elif [[ $2 == unload ]]; then
    echo unset LOADEDMODULES _LMFILES_ $(grep -oE '\bSITE_\w+' "$file")
else
    cat "$file"
    echo "export LOADEDMODULES=\${LOADEDMODULES:+\$LOADEDMODULES:}$name"
    echo "export _LMFILES_=\${_LMFILES_:+\$_LMFILES_:}$file"
fi
"""


class Site:
    """Unloading unsets only the variables that start with `SITE_`."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.root = project.home.parent / "site"
        self.command = self.root / "lmod"
        self.root.mkdir()
        self.command.write_text(_COMMAND)
        self.command.chmod(0o755)
        project.env["MODULEPATH"] = self.root / "modules"

    def add(self, name: str, code: str = "") -> None:
        self.file(f"modules/{name}", code + "\n")

    def file(self, path: str, text: str = "") -> Path:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
        return file

    def offer(self, way: str = "LMOD_CMD") -> "Site":
        body = f'() {{ eval "$({self.command} bash "$@")"; }}'
        if way == "function":
            self.project.env["BASH_FUNC_module%%"] = body
        elif way == "MODULESHOME":
            self.project.env[way] = self.file("init/bash", f"module{body}").parents[1]
        elif way == "login":
            # A real Lmod on this machine would define its own function through BASH_ENV.
            profile = f"unset BASH_ENV; echo Hi; export FROM_PROFILE=1 PATH=/bin; module{body}"
            (self.project.home / ".bash_profile").write_text(profile)
        else:
            self.project.env[way] = self.command
        return self

    def calls(self) -> list[str]:
        """What the module system was asked since the last call."""
        log = self.file("calls") if not (self.root / "calls").exists() else self.root / "calls"
        lines = log.read_text().splitlines()
        log.unlink()
        return lines
