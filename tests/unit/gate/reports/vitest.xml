<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="12" failures="5" errors="0" time="0.026009433">
    <testsuite name="a.test.js" timestamp="2026-12-30T09:33:29.795Z" hostname="vm" tests="11" failures="4" errors="0" skipped="2" time="0.026009433">
        <testcase classname="a.test.js" name="passes" time="0.002696479">
            <system-out>
[32mok[0m

            </system-out>
        </testcase>
        <testcase classname="a.test.js" name="fails" time="0.00961976">
            <failure message="[31mred[0m" type="Error">
Error: red
 ❯ a.test.js:2:87
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="flaky" time="0.002641437">
        </testcase>
        <testcase classname="a.test.js" name="fails each time" time="0.005464837">
            <failure message="expected 1 to be 2 // Object.is equality" type="AssertionError">
AssertionError: expected 1 to be 2 // Object.is equality

- Expected
+ Received

- 2
+ 1

 ❯ a.test.js:3:122
            </failure>
            <failure message="expected 1 to be 2 // Object.is equality" type="AssertionError">
AssertionError: expected 1 to be 2 // Object.is equality

- Expected
+ Received

- 2
+ 1

 ❯ a.test.js:3:122
            </failure>
            <failure message="expected 1 to be 2 // Object.is equality" type="AssertionError">
AssertionError: expected 1 to be 2 // Object.is equality

- Expected
+ Received

- 2
+ 1

 ❯ a.test.js:3:122
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="skipped" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="todo" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="expected to fail" time="0.00052963">
        </testcase>
        <testcase classname="a.test.js" name="twin" time="0.002066761">
            <failure message="x" type="Error">
Error: x
 ❯ a.test.js:5:28
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="twin" time="0.000218816">
        </testcase>
        <testcase classname="a.test.js" name="hooked &gt; before the hook" time="0.000298685">
        </testcase>
        <testcase classname="a.test.js" name="hooked" time="0.001042925">
            <failure message="hook" type="Error">
Error: hook
 ❯ a.test.js:6:51
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="c.test.js" timestamp="2026-12-30T09:33:29.835Z" hostname="vm" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="c.test.js" name="c.test.js" time="0">
            <failure message="Cannot find module &apos;./gone&apos; imported from &apos;/project/c.test.js&apos;" type="Error">
Error: Cannot find module &apos;./gone&apos; imported from &apos;/project/c.test.js&apos;
 ❯ c.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
Caused by: Error: Failed to load url ./gone (resolved id: ./gone) in /project/c.test.js. Does the file exist?
 ❯ loadAndTransform ../node_modules/vite/dist/node/chunks/config.js:22907:33
            </failure>
        </testcase>
    </testsuite>
</testsuites>
