<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="13" failures="7" errors="0" time="2.397937">
	<testsuite tests="13" failures="7" time="0.003000" name="a" timestamp="2026-12-30T09:34:11Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="a" name="TestFailsEachTime" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFailsEachTime&#xA;    a_test.go:4: �[31mred�[0m&#xA;--- FAIL: TestFailsEachTime (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestFlaky" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFlaky&#xA;    a_test.go:5: x&#xA;--- FAIL: TestFlaky (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestParent" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestParent&#xA;=== CONT  TestParent&#xA;    a_test.go:7: x&#xA;--- FAIL: TestParent (0.00s)&#xA;=== RUN   TestParent/child&#xA;    --- PASS: TestParent/child (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestFailsEachTime" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFailsEachTime&#xA;    a_test.go:4: �[31mred�[0m&#xA;--- FAIL: TestFailsEachTime (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestParent" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestParent&#xA;=== CONT  TestParent&#xA;    a_test.go:7: x&#xA;--- FAIL: TestParent (0.00s)&#xA;=== RUN   TestParent/child&#xA;    --- PASS: TestParent/child (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestFailsEachTime" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFailsEachTime&#xA;    a_test.go:4: �[31mred�[0m&#xA;--- FAIL: TestFailsEachTime (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestParent" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestParent&#xA;=== CONT  TestParent&#xA;    a_test.go:7: x&#xA;--- FAIL: TestParent (0.00s)&#xA;=== RUN   TestParent/child&#xA;    --- PASS: TestParent/child (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="a" name="TestSkipped" time="0.000000">
			<skipped message="=== RUN   TestSkipped&#xA;    a_test.go:6: &#xA;--- SKIP: TestSkipped (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="a" name="TestPasses" time="0.000000"></testcase>
		<testcase classname="a" name="TestParent/child" time="0.000000"></testcase>
		<testcase classname="a" name="TestFlaky" time="0.000000"></testcase>
		<testcase classname="a" name="TestParent/child" time="0.000000"></testcase>
		<testcase classname="a" name="TestParent/child" time="0.000000"></testcase>
	</testsuite>
</testsuites>