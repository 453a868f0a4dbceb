<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="HookTest" time="0.009" tests="2" errors="1" skipped="0" failures="0">
  
  <testcase name="beforeTheHook" classname="HookTest" time="0.002"/>
  <testcase name="beforeTheHook" classname="HookTest" time="0.004"/>
  <testcase name="beforeTheHook" classname="HookTest" time="0.001"/>
  <testcase name="" classname="HookTest" time="0.02">
    <error message="hook" type="java.lang.RuntimeException"><![CDATA[java.lang.RuntimeException: hook
]]></error>
    <rerunError message="hook" type="java.lang.RuntimeException">
      <stackTrace><![CDATA[java.lang.RuntimeException: hook
]]></stackTrace>
    </rerunError>
    <rerunError message="hook" type="java.lang.RuntimeException">
      <stackTrace><![CDATA[java.lang.RuntimeException: hook
]]></stackTrace>
    </rerunError>
  </testcase>
</testsuite>