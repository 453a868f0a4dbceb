"""Where messages and artifacts go."""

from typing import Literal

from fusion_contracts.names import Role

CONTROL = "fusion.v1.control"
"""The lead's broadcasts to every worker. They are not stored."""


def work(role: Role, pool: str) -> str:
    return f"fusion.v1.work.{role}.{pool}"


def result(role: Role) -> str:
    return f"fusion.v1.result.{role}"


def run_log(run: str) -> str:
    return f"fusion.v1.run.{run}"


# Buckets are divided by who may read them.
Bucket = Literal[
    "contracts",  # dod.lock.md and prompt overrides: every service
    "trees",  # base packs, entry packs and patches: all but the judge
    "hidden",  # hidden tests and their output: the gate
    "evidence",  # what the gate found, and the probes that it is to run: the gate
    "packets",  # the judge
    "briefs",  # the integrator
    "verdicts",  # the lead; judges only write
    "transcripts",  # agents' output: the lead; agents' runners only write
    "results",  # finished jobs under ROLE/JOB: each role its own
    "records",  # diffs and the catalogue of runs: the lead
]
