<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="4" failures="1" errors="0" uuid="730d3387-d761-4111-9995-d20e4d24ab40" timestamp="2026-12-30T09:33:56.204+00:00" time="1.692">
    <testsuite name="a" tests="4" disabled="0" errors="0" failures="1">
        <testcase name="expected_to_fail" classname="a" timestamp="2026-12-30T09:33:56.204+00:00" time="0.550">
        </testcase>
        <testcase name="flaky" classname="a" timestamp="2026-12-30T09:33:57.307+00:00" time="0.043">
            <flakyFailure timestamp="2026-12-30T09:33:56.755+00:00" time="0.550" message="thread &apos;flaky&apos; (4654) panicked at src/lib.rs:3:22" type="test failure with exit code 101">thread &apos;flaky&apos; (4654) panicked at src/lib.rs:3:22:
assertion failed: std::env::var(&quot;NEXTEST_ATTEMPT&quot;).map_or(std::fs::create_dir(&quot;seen&quot;).is_err(),
    |n| n != &quot;1&quot;)
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: core::panicking::panic
   3: a::flaky
   4: a::flaky::{{closure}}
   5: core::ops::function::FnOnce::call_once
   6: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
                <system-out>
running 1 test
test flaky ... FAILED

failures:

failures:
    flaky

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 4 filtered out; finished in 0.50s

</system-out>
                <system-err>
thread &apos;flaky&apos; (4654) panicked at src/lib.rs:3:22:
assertion failed: std::env::var(&quot;NEXTEST_ATTEMPT&quot;).map_or(std::fs::create_dir(&quot;seen&quot;).is_err(),
    |n| n != &quot;1&quot;)
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: core::panicking::panic
   3: a::flaky
   4: a::flaky::{{closure}}
   5: core::ops::function::FnOnce::call_once
   6: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
</system-err>
            </flakyFailure>
        </testcase>
        <testcase name="passes" classname="a" timestamp="2026-12-30T09:33:57.350+00:00" time="0.041">
        </testcase>
        <testcase name="fails_each_time" classname="a" timestamp="2026-12-30T09:33:56.204+00:00" time="0.572">
            <failure message="thread &apos;fails_each_time&apos; (4648) panicked at src/lib.rs:2:32" type="test failure with exit code 101">thread &apos;fails_each_time&apos; (4648) panicked at src/lib.rs:2:32:
red
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: a::fails_each_time
   3: a::fails_each_time::{{closure}}
   4: core::ops::function::FnOnce::call_once
   5: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.</failure>
            <rerunFailure timestamp="2026-12-30T09:33:56.780+00:00" time="0.559" message="thread &apos;fails_each_time&apos; (4655) panicked at src/lib.rs:2:32" type="test failure with exit code 101">thread &apos;fails_each_time&apos; (4655) panicked at src/lib.rs:2:32:
red
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: a::fails_each_time
   3: a::fails_each_time::{{closure}}
   4: core::ops::function::FnOnce::call_once
   5: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
                <system-out>
running 1 test
test fails_each_time ... FAILED

failures:

failures:
    fails_each_time

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 4 filtered out; finished in 0.50s

</system-out>
                <system-err>
thread &apos;fails_each_time&apos; (4655) panicked at src/lib.rs:2:32:
red
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: a::fails_each_time
   3: a::fails_each_time::{{closure}}
   4: core::ops::function::FnOnce::call_once
   5: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
</system-err>
            </rerunFailure>
            <rerunFailure timestamp="2026-12-30T09:33:57.340+00:00" time="0.554" message="thread &apos;fails_each_time&apos; (4660) panicked at src/lib.rs:2:32" type="test failure with exit code 101">thread &apos;fails_each_time&apos; (4660) panicked at src/lib.rs:2:32:
red
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: a::fails_each_time
   3: a::fails_each_time::{{closure}}
   4: core::ops::function::FnOnce::call_once
   5: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
                <system-out>
running 1 test
test fails_each_time ... FAILED

failures:

failures:
    fails_each_time

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 4 filtered out; finished in 0.49s

</system-out>
                <system-err>
thread &apos;fails_each_time&apos; (4660) panicked at src/lib.rs:2:32:
red
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: a::fails_each_time
   3: a::fails_each_time::{{closure}}
   4: core::ops::function::FnOnce::call_once
   5: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test fails_each_time ... FAILED

failures:

failures:
    fails_each_time

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 4 filtered out; finished in 0.50s

</system-out>
            <system-err>
thread &apos;fails_each_time&apos; (4648) panicked at src/lib.rs:2:32:
red
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: a::fails_each_time
   3: a::fails_each_time::{{closure}}
   4: core::ops::function::FnOnce::call_once
   5: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
</system-err>
        </testcase>
    </testsuite>
</testsuites>
