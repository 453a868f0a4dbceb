"""What `fusion doctor` foretells about a check that fails on the base is what the gate then does."""

import pytest

from fusion_cli.doctor.causes import Causes
from fusion_cli.doctor.diagnoses import of_gate
from fusion_cli.repository.repository import Repository
from support.gating import FIXED, QUICK, QUICK_CALC, Gate


@pytest.mark.parametrize(
    ("check", "advice", "status"),
    [(QUICK, "A red test is excused", "passed"), (QUICK["run"], "Every entry has to make it pass", "failed")],
)
def test_doctor_says_whether_a_red_test_can_be_excused(tmp_path, check, advice, status):
    gate = Gate(tmp_path, QUICK_CALC | {"tests/test_old.py": "def test_old():\n    assert 0\n"}, checks={"unit": check})
    causes = Causes(Repository.open(gate.repo), gate.contract.gate)
    assert advice in repr(next(of_gate(gate.on_base(), causes)))
    assert gate.excusing(gate.check({"calc.py": FIXED})).status == status
