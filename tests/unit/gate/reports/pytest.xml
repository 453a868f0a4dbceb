<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="2" skipped="2" tests="7" time="0.065" timestamp="2026-12-30T09:32:45.974473+00:00" hostname="vm"><testcase classname="test_a" name="test_passes" time="0.001" /><testcase classname="test_a" name="test_fails" time="0.000"><failure message="AssertionError: #x1B[31mred#x1B[0m&#10;assert 0">&gt;   def test_fails(): assert 0, "\x1b[31mred\x1b[0m"
                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: #x1B[31mred#x1B[0m
E   assert 0

test_a.py:3: AssertionError</failure></testcase><testcase classname="test_a" name="test_flaky" time="0.000" /><testcase classname="test_a" name="test_flaky" time="0.000" /><testcase classname="test_a" name="test_fails_each_time" time="0.000" /><testcase classname="test_a" name="test_fails_each_time" time="0.000" /><testcase classname="test_a" name="test_fails_each_time" time="0.000"><failure message="assert 0">@pytest.mark.flaky(reruns=2)
&gt;   def test_fails_each_time(): assert 0
                                ^^^^^^^^
E   assert 0

test_a.py:9: AssertionError</failure></testcase><testcase classname="test_a" name="test_skipped" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/project/test_a.py:10: unconditional skip</skipped></testcase><testcase classname="test_a" name="test_expected_to_fail" time="0.000"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="test_a" name="test_unexpected_pass" time="0.000" /></testsuite></testsuites>