<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="ATest" time="0.007" tests="1" errors="0" skipped="0" failures="1">
  
  <testcase name="passes" classname="ATest" time="0.058"/>
  <testcase name="assumed" classname="ATest" time="0.0">
    <skipped type="org.opentest4j.TestAbortedException"><![CDATA[org.opentest4j.TestAbortedException: Assumption failed: assumption is not true
]]></skipped>
  </testcase>
  <testcase name="flaky" classname="ATest" time="0.003">
    <flakyFailure message="expected: &lt;true&gt; but was: &lt;false&gt;" type="org.opentest4j.AssertionFailedError">
      <stackTrace><![CDATA[org.opentest4j.AssertionFailedError: expected: <true> but was: <false>
]]></stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="disabled" classname="ATest" time="0.0">
    <skipped message="void ATest.disabled() is @Disabled"/>
  </testcase>
  <testcase name="failsEachTime" classname="ATest" time="0.003">
    <failure message="&amp;#27;[31mred&amp;#27;[0m" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: &amp#27;[31mred&amp#27;[0m
]]></failure>
    <rerunFailure message="&amp;#27;[31mred&amp;#27;[0m" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: &amp#27;[31mred&amp#27;[0m
]]></stackTrace>
    </rerunFailure>
    <rerunFailure message="&amp;#27;[31mred&amp;#27;[0m" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: &amp#27;[31mred&amp#27;[0m
]]></stackTrace>
    </rerunFailure>
  </testcase>
</testsuite>