"""The evidence that the gate files."""

from typing import Literal

from msgspec import Struct

from fusion_contracts.names import Digest, Isolation, ObjectId
from fusion_contracts.settings.gate import Network

GateStatus = Literal["passed", "failed", "tampered", "error"]


class CheckResult(Struct, frozen=True):
    name: str
    tests: Literal["base", "own", "hidden"]  # whose tests the checkout held
    passed: bool
    exit_code: int | None  # None if a limit ended it; for hidden tests only 0 or 1
    judged_by: Literal["junit", "exit status"] = "exit status"
    network: Network = "loopback"  # what was in force, which may be wider than what was asked for
    problems: list[str] = []
    log: str = ""  # capped; always empty for hidden tests
    hidden_log: Digest | None = None
    cases: dict[str, Literal["passed", "failed", "skipped"]] = {}  # from JUnit; always empty for hidden tests
    seconds: float = 0.0
    excused: list[str] = []  # cases that failed, and do not count
    flaky: bool = False  # it failed, and then passed when it ran again
    symptoms: dict[str, list[str]] = {}  # by failed case: digests of how it failed, from strict to loose
    complaints: dict[str, int] = {}  # of a check in `known_failures`: how often it said each thing, by digest


class Evidence(Struct, frozen=True):
    """What the gate found. It holds for this commit, this contract and this job alone."""

    job: str
    contract: Digest
    commit: ObjectId
    status: GateStatus
    isolation: Isolation
    problems: list[str] = []  # why it is not `passed`
    notes: list[str] = []  # what the jury should know besides
    checks: list[CheckResult] = []
    changed_tests: list[str] = []
    hidden_passed: bool | None = None  # None without hidden tests, or if they were not seen to run
    broken: str | None = None  # on the base: why no entry could pass in this environment
    warnings: list[str] = []  # for the person, such as a `tests` pattern that matches nothing or an edited doctest
    format: int = 1
    refused_hosts: list[str] = []  # servers that `setup` was kept from
    excused: list[str] = []  # every case that failed and does not count
    flaky: list[str] = []  # the checks that passed only when they ran again
    # The base's failing cases are numbered from 0, in the order of its checks and their cases.
    fixed: list[int] = []  # those that this entry passes
    shared: list[int] = []  # those that it fails too, and that may yet be excused
    if_excused: Digest | None = None  # with `shared`: this evidence as it reads once they are
    unlock: list[str] = []  # set if its only fault is failing the base's version of these files, which it updated
    broken_tests: list[str] = []  # files whose tests pass on the base and fail here, and that it left alone
    excusable: list[str] = []  # the base's red checks that naming in `known_failures` would excuse


class CrossCases(Struct, frozen=True):
    """Cases of one file that pass on its writer, and that fared alike on the base and on each rival."""

    lines: dict[str, tuple[int, int]]  # by name: the first and last line in the file, or zeros if it was not found
    passes: dict[ObjectId, bool]
    on_base: bool = False  # whether they pass there


class CrossFailure(Struct, frozen=True):
    """The assertion at which a file, or one of its cases, failed on these commits."""

    commits: list[ObjectId]
    assertion: str
    case: str | None = None


class CrossTest(Struct, frozen=True):
    """One of a candidate's test files, run on the others."""

    path: str
    informative: bool  # it fails on the base and passes on its author
    passes: dict[ObjectId, bool] = {}  # by commit; a commit that the time cap cut off is absent
    unfinished: bool = False  # time ran out before it had run on its author and on the base
    cases: list[CrossCases] = []  # if the run wrote a JUnit report
    failures: list[CrossFailure] = []
