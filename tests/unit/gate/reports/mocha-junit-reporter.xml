<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="Mocha Tests" time="0.012" tests="8" failures="3" skipped="2">
  <testsuite name="Root Suite" timestamp="2026-12-30T09:33:30" tests="0" time="0.000" failures="0">
  </testsuite>
  <testsuite name="a" timestamp="2026-12-30T09:33:30" tests="7" file="/project/a.js" time="0.006" failures="2">
    <testcase name="a passes" time="0.000" classname="passes">
    </testcase>
    <testcase name="a fails" time="0.000" classname="fails">
      <failure message="[31mred[0m" type="Error"><![CDATA[Error: [31mred[0m
    at Context.<anonymous> (a.js:2:51)
    at process.processImmediate (node:internal/timers:483:21)]]></failure>
    </testcase>
    <testcase name="a flaky" time="0.000" classname="flaky">
    </testcase>
    <testcase name="a twin" time="0.000" classname="twin">
      <failure message="x" type="Error"><![CDATA[Error: x
    at Context.<anonymous> (a.js:4:26)
    at process.processImmediate (node:internal/timers:483:21)]]></failure>
    </testcase>
    <testcase name="a twin" time="0.000" classname="twin">
    </testcase>
  </testsuite>
  <testsuite name="hooked" timestamp="2026-12-30T09:33:30" tests="1" file="/project/a.js" time="0.000" failures="1">
    <testcase name="hooked before the hook" time="0.000" classname="before the hook">
    </testcase>
    <testcase name="hooked &quot;after all&quot; hook for &quot;before the hook&quot;" time="0.000" classname="&quot;after all&quot; hook for &quot;before the hook&quot;">
      <failure message="hook" type="Error"><![CDATA[Error: hook
    at Context.<anonymous> (a.js:5:48)
    at process.processImmediate (node:internal/timers:483:21)]]></failure>
    </testcase>
  </testsuite>
</testsuites>