<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="passes" time="0.001747" classname="test"/>
	<testcase name="fails" time="0.000542" classname="test" failure="[31mred[0m">
		<failure type="testCodeFailure" message="[31mred[0m">
[Error [ERR_TEST_FAILURE]: [31mred[0m] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: [31mred[0m
}
		</failure>
	</testcase>
	<testcase name="skipped" time="0.000224" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testcase name="todo" time="0.000101" classname="test">
		<skipped type="todo" message="true"/>
	</testcase>
	<testcase name="expected to fail" time="0.000137" classname="test" failure="x">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="x">
[Error [ERR_TEST_FAILURE]: x] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: x
}
		</failure>
	</testcase>
	<testcase name="twin" time="0.000136" classname="test" failure="x">
		<failure type="testCodeFailure" message="x">
[Error [ERR_TEST_FAILURE]: x] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: x
}
		</failure>
	</testcase>
	<testcase name="twin" time="0.000113" classname="test"/>
	<testsuite name="parent" time="0.000573" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="vm">
		<testcase name="child" time="0.000154" classname="test"/>
	</testsuite>
	<!-- tests 9 -->
	<!-- suites 0 -->
	<!-- pass 3 -->
	<!-- fail 3 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 2 -->
	<!-- duration_ms 603.394119 -->
</testsuites>
