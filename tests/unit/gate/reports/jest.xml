<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="9" failures="2" errors="1" time="0.642">
  <testsuite name="undefined" errors="0" failures="2" skipped="1" timestamp="2026-12-30T09:33:27" time="0.458" tests="8">
    <testcase classname=" passes" name=" passes" time="0.001">
    </testcase>
    <testcase classname=" fails" name=" fails" time="0">
      <failure>Error: red
    at runTest (/project/node_modules/jest-runner/build/runTest.js:444:34)</failure>
    </testcase>
    <testcase classname=" flaky" name=" flaky" time="0.001">
    </testcase>
    <testcase classname=" skipped" name=" skipped" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" todo" name=" todo" time="0">
    </testcase>
    <testcase classname=" expected to fail" name=" expected to fail" time="0">
    </testcase>
    <testcase classname=" twin" name=" twin" time="0.001">
      <failure>Error: x
    at runTest (/project/node_modules/jest-runner/build/runTest.js:444:34)</failure>
    </testcase>
    <testcase classname=" twin" name=" twin" time="0">
    </testcase>
    <testcase classname=" instant" name=" instant" time="0">
    </testcase>
  </testsuite>
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-30T09:33:28" time="0.079" tests="1">
    <testcase classname=" before the hook" name=" before the hook" time="0.001">
    </testcase>
    <testcase classname=" Test execution failure: could be caused by test hooks like &apos;afterAll&apos;." name=" Test execution failure: could be caused by test hooks like &apos;afterAll&apos;." time="0">
      <failure>{&quot;message&quot;:&quot;&quot;,&quot;stack&quot;:&quot;Error: hook&lt;anonymous&gt; (/project/b.test.js:1:24)&lt;anonymous&gt;)&quot;}</failure>
    </testcase>
  </testsuite>
  <testsuite name="c.test.js" errors="1" failures="0" skipped="0" timestamp="1970-01-01T00:00:00" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="c.test.js" time="0">
      <error>  ● Test suite failed to run

    Cannot find module &apos;./gone&apos; from &apos;c.test.js&apos;

    &gt; 1 | require(&apos;./gone&apos;)
        |                  ^
      2 |
</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="c.test.js" time="0">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;&quot;,&quot;requireStack&quot;:[&quot;/project/c.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:false,&quot;moduleName&quot;:&quot;./gone&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;./gone&apos; from &apos;c.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>