"""Chooses the generation that a starting Python belongs in, and starts it again there."""

import os
import sys

from . import is_generation, tree_of

_KERNEL_MODULES = ("ipykernel_launcher", "ipykernel")


def job_name() -> str:
    """As batch_job in batch_jobs.cpp."""
    variable = os.environ.get
    if variable("SLURM_JOB_ID"):
        name = f"slurm.{variable('SLURM_JOB_ID')}.{variable('SLURM_CLUSTER_NAME', '')}"
    else:
        name = f"pbs.{variable('PBS_JOBID')}"
    return name.replace("+", "-").replace("/", "-")


def go_to_generation(link: str, folder: str, state: str, job: str, torn: bool) -> None:
    """Returns only if this process is to stay in `folder`."""
    parents = os.environ.get("LOCKSTEP_ENVIRONMENT", "")
    is_child = is_generation(parents, link) and _is_kept(parents)
    aside = os.environ.get("LOCKSTEP_ASIDE", "") if is_child else ""
    words = command()
    if "-m" in words[:-1] and words[words.index("-m") + 1] in _KERNEL_MODULES:
        wanted = _current(link, state, aside)
    else:
        wanted = parents if is_child else folder
        first = _first_of_job(state, job, aside, wanted) if job else wanted
        if not is_child and _is_kept(first):
            wanted = first
    if torn or wanted != folder:
        restart(wanted, link)


def restart(folder: str, link: str) -> None:
    """Becomes the Python of that generation. Returns if it has none, or Python is embedded."""
    words = command()
    if not words:
        return
    python = f"{tree_of(folder)}/bin/python"
    for place, word in enumerate(words):
        # One of the environment's own scripts, such as `torchrun`.
        if [word] == getattr(sys, "argv", [])[:1] and word.endswith("/bin/" + _name(word)):
            own = f"{folder}/bin/{_name(word)}"
            if os.path.realpath(word).startswith(link + "-") and os.path.exists(own):
                words[place] = own
            break
    try:
        os.execve(python, [python, *words[1:]], {**os.environ, "LOCKSTEP_RESTARTED_IN": folder})
    except OSError:
        return


def _name(path: str) -> str:
    return os.path.basename(path)


def _is_kept(folder: str) -> bool:
    return os.path.isdir(folder) and not os.path.islink(folder)


def _current(link: str, state: str, aside: str) -> str:
    """As Prefix::current in prefix.cpp, for the groups that `run` chose."""
    try:
        with open(f"{state}/aside/{aside}", "rb") as file:
            folder = link + "-" + file.readline().decode().strip()
    except OSError:
        folder = ""
    return folder if _is_kept(folder) else os.path.realpath(link)


def command() -> "list[str]":
    """Empty if another program has embedded Python, and so cannot be started again."""
    try:
        if not _name(os.readlink("/proc/self/exe")).startswith(("python", "platform-python")):
            return []
        with open("/proc/self/cmdline", "rb") as file:
            return os.fsdecode(file.read()).split("\0")[:-1]
    except OSError:
        return []


def _aside_name(state: str) -> str:
    """As Prefix::aside_name in prefix.cpp, for the groups that the prefix holds."""
    from .sources import sha256

    try:
        with open(f"{state}/groups", "rb") as file:
            options = file.read()
    except OSError:
        options = b""
    return str(sha256(options).hexdigest()[:12])


def _first_of_job(state: str, job: str, aside: str, folder: str) -> str:
    """The generation that the job used first, which is `folder` if it has used none."""
    pin = f"{state}/uses/job{aside}+{os.geteuid()}+{job}"
    if not aside and not os.path.islink(pin):
        folder = _first_of_job(state, job, _aside_name(state), folder)
    link, _, generation = folder.rpartition("-")
    try:
        if not os.path.islink(pin):
            os.symlink(f"../made/{generation}", pin)
            return folder
    except OSError:
        pass
    try:
        if os.lstat(pin).st_uid == os.geteuid():
            return f"{link}-{_name(os.readlink(pin))}"
    except OSError:
        pass
    return folder
