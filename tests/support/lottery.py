"""Tournaments on the rules alone, in which every answer is drawn at random."""

import random

from fusion_contracts.artifacts.briefs import Disposition
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Vote
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Usage
from fusion_lead.rules.counting import criteria
from support.table import Table, cite, spec_for


class Lottery(Table):
    """Each job has one answer, drawn from the seed and the job alone, so that only its delivery can vary."""

    def __init__(self, seed, *, budget, **settings):
        draw = random.Random(seed)
        spec = spec_for(
            candidates=draw.choices("abc", k=draw.randint(1, 4)),
            judges=draw.randint(1, 4),
            integrators=draw.choices("xy", k=draw.randint(0, 3)),
            seats={"integrate": draw.choice(["cited", "cited", "always", "never"]), "repairs": draw.randint(0, 2)},
            budget=Budget(usd=draw.choice([None, None, 2, 5]) if budget else None),
            jobs=draw.choice([None, 1, 2]),
            junit=draw.random() < 0.5,
            cross=draw.random() < 0.5,
            **settings,
        )
        super().__init__(spec, secret=str(seed).encode())
        self.seed = seed

    def answer(self, order):
        self.draw = random.Random(f"{self.seed}/{order.job}")
        return super().answer(order)

    def submission(self, turn, seat):
        draw = self.draw
        if draw.random() < 0.15:
            return ev.Submission(status=draw.choice(["failed", "declined", "error"]), reason="no")
        said = ["preserved"] * 8 + ["modified", "rejected"]
        claims = [Disposition(graft.id, draw.choice(said), "why") for graft in self.run.grafts if draw.random() < 0.95]
        tree = draw.choice(["base", *"pqrstuvw"])
        return self.produced(tree, changed_lines=ord(tree[0]) % 3, dispositions=claims, usage=Usage(usd=1))

    def outcome(self, turn, entry):
        if entry is None:
            return super().outcome(turn, entry)
        status = self.draw.choices(["passed", "failed", "tampered", "error"], [16, 3, 1, 1])[0]
        commit = self.run.entries[entry].snapshot.commit
        return ev.GateOutcome(status=status, commit=commit, changed_tests=["t"] * self.draw.randint(0, 1))

    def vote(self, turn, seat):
        draw = self.draw
        if draw.random() < 0.08:
            return None
        ranking = draw.sample(turn.seated, len(turn.seated))
        asked = criteria.asked(self.run, turn.stage)
        met = {entry: [one for one in asked if draw.random() < 0.88] for entry in ranking}
        cited = [cite(entry, draw.randint(0, 1)) for entry in ranking if draw.random() < 0.4]
        return Vote(met, ranking, "ship", draw.choice(ranking), strengths=cited)
