<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="ring_catch3" errors="0" failures="0" skipped="1" tests="6" hostname="tbd" time="0.000" timestamp="2026-12-25T09:42:09Z">
    <properties>
      <property name="random-seed" value="3500835432"/>
    </properties>
    <testcase classname="ring_catch3.global" name="ring wraps" time="0.000" status="run"/>
    <testcase classname="ring_catch3.global" name="pool frees every block that a cancelled request held before the next request is admitted" time="0.000" status="run"/>
    <testcase classname="ring_catch3.global" name="pool frees every block that a cancelled request held before the next request is admitted/one" time="0.000" status="run"/>
    <testcase classname="ring_catch3.global" name="pool frees every block that a cancelled request held before the next request is admitted/two" time="0.000" status="run"/>
    <testcase classname="ring_catch3.global" name="needs a device" time="0.000" status="run">
      <skipped type="SKIP">
SKIPPED
no device
at ring_catch.cpp:13
      </skipped>
    </testcase>
    <testcase classname="ring_catch3.global" name="Scenario: a full ring" time="0.000" status="run"/>
    <testcase classname="ring_catch3.global" name="Scenario: a full ring/Given: four slots" time="0.000" status="run"/>
    <testcase classname="ring_catch3.global" name="rounding" time="0.000" status="run">
      <skipped message="TEST_CASE tagged with !mayfail"/>
      <failure message="!on(&quot;round&quot;)" type="CHECK">
FAILED:
  CHECK( !on("round") )
with expansion:
  false
at ring_catch.cpp:12
      </failure>
    </testcase>
    <system-out/>
    <system-err/>
  </testsuite>
</testsuites>
