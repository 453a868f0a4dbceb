<testsuite name="Mocha Tests" tests="8" failures="0" errors="3" skipped="1" timestamp="Wed, 30 Dec 2026 09:33:30 GMT" time="0.005">
<testcase classname="a" name="passes" file="/project/a.js" time="0"/>
<testcase classname="a" name="fails" file="/project/a.js" time="0"><failure>&#x1B;[31mred&#x1B;[0m
Error: &#x1B;[31mred&#x1B;[0m
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="a" name="flaky" file="/project/a.js" time="0"/>
<testcase classname="a" name="skipped" file="/project/a.js" time="0"><skipped/></testcase>
<testcase classname="a" name="todo" file="/project/a.js" time="0"><skipped/></testcase>
<testcase classname="a" name="twin" file="/project/a.js" time="0"><failure>x
Error: x
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="a" name="twin" file="/project/a.js" time="0"/>
<testcase classname="hooked" name="before the hook" file="/project/a.js" time="0"/>
<testcase classname="hooked" name="&#x22;after all&#x22; hook for &#x22;before the hook&#x22;" file="/project/a.js" time="0"><failure>hook
Error: hook
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
</testsuite>
