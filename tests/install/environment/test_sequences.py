"""Random sequences of all that people do to an environment, 200 in all."""

import random
import shutil

import pytest

from tests.support import PYTHON, wheel
from tests.support.environments import generations
from tests.support.programs import WAYS
from tests.support.shim import shim

SEQUENCES_PER_TEST = 20
STEPS = 10
PLACES = ("", "nltk_data/corpora", "bin", f"lib/python{PYTHON}/site-packages/app")


class Sequence:
    def __init__(self, lab, seed):
        self.lab, self.project = lab, lab.project
        self.random = random.Random(seed)
        self.story = [f"seed {seed}"]
        self.programs, self.saved, self.interpreters = [], set(), set()
        shutil.rmtree(self.project.root / ".lockstep", ignore_errors=True)
        lab.install(1)

    def lockstep(self, *words):
        kill = self.random.choice([0, 0, self.random.randrange(1, 130)])
        self.story.append(f"{' '.join(words)}, killed at {kill}")
        result = self.project.run(*words, env=shim(signal_at=kill), expect=None)
        assert result.code in ((0, -9) if kill else (0,)), (self.story, result.stderr)
        if result.code and words[0] == "add":
            # The manifest may be ahead of the lock.
            self.project.run("lock")

    def add(self):
        self.lockstep("add", self.random.choice(["app==1", "app==2", "app==3", "app==4", "more"]))

    def sync(self):
        self.lockstep("sync", *self.random.choice([[], ["--clean"]]))

    def repair(self):
        self.lockstep("verify", "--repair")

    def prune(self):
        self.lockstep("cache", "prune")

    def start(self):
        way = self.random.choice(WAYS)
        self.story.append(f"start by {way}")
        self.programs.append(self.lab.start(way))

    def end(self):
        if self.programs:
            self.story.append("end a program")
            program = self.programs.pop(self.random.randrange(len(self.programs)))
            self.check(program)
            program.end()

    def save(self):
        tree = self.random.choice([self.lab.prefix, *generations(self.lab.prefix)])
        file = tree / self.random.choice(PLACES) / f"saved-{len(self.saved)}"
        self.story.append(f"save {file}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(file.name)
        self.saved.add(file.name)

    def check(self, program, children=True):
        assert program.versions(children) == {program.version}, self.story

    def run(self):
        steps = [self.add] * 4 + [self.start, self.save] * 2
        steps += [self.sync, self.repair, self.prune, self.end]
        for _ in range(STEPS):
            self.random.choice(steps)()
            for program in self.programs:
                self.check(program, children=False)
            self.interpreters.add(self.lab.prefix.resolve() / "bin/python")
            assert all(python.exists() for python in self.interpreters), self.story
        while self.programs:
            self.end()
        self.project.run("sync")
        left = generations(self.lab.prefix)
        assert len(left) <= 2, self.story
        places = [*left, self.lab.prefix.with_name("kept")]
        found = {file.read_text() for place in places for file in place.rglob("saved-*")}
        assert found == self.saved, self.story
        kept = [file.name for file in places[-1].rglob("*") if file.is_file()]
        assert set(kept) <= self.saved, self.story
        state = self.lab.prefix.with_name(".cpu.lockstep")
        assert [*state.glob("work/*"), *state.glob("leaving/*")] == [], self.story


@pytest.mark.parametrize("batch", range(5))
def test_no_file_is_lost_no_program_is_mixed_and_nothing_piles_up(lab, batch):
    lab.project.pypi.add(wheel("more"))
    for number in range(SEQUENCES_PER_TEST):
        Sequence(lab, f"{lab.settings['interpreter']}-{batch}-{number}").run()
