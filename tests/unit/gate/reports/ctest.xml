<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="9"
	failures="2"
	disabled="1"
	skipped="3"
	hostname=""
	time="0"
	timestamp="2026-12-30T09:32:47"
	>
	<testcase name="passes" classname="passes" time="0.0216455" status="run">
		<system-out>[NON-XML-CHAR-0x1B][32mok[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="fails" classname="fails" time="0.00741845" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="flaky" classname="flaky" time="0.0285301" status="run">
		<system-out>mkdir: cannot create directory ‘seen’: File exists
</system-out>
	</testcase>
	<testcase name="disabled" classname="disabled" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="skipped" classname="skipped" time="0.0109366" status="notrun">
		<skipped message="SKIP_RETURN_CODE=7"/>
		<system-out></system-out>
	</testcase>
	<testcase name="no_program" classname="no_program" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<system-out>Unable to find executable: gone</system-out>
	</testcase>
	<testcase name="expected_to_fail" classname="expected_to_fail" time="0.0150957" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="fixture" classname="fixture" time="0.0117386" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="needs_fixture" classname="needs_fixture" time="0" status="notrun">
		<skipped message="Fixture dependency failed"/>
		<system-out>Failed test dependencies: fixture</system-out>
	</testcase>
</testsuite>
