#!/bin/sh
# Compiles and runs the test. JUNIT is a class path with JUnit 5 and its console launcher; the default is Debian's.
set -eu
cd "$(dirname "$0")"
: "${JUNIT:=$(printf '%s:' /usr/share/java/junit-jupiter-api.jar /usr/share/java/junit-jupiter-engine.jar \
    /usr/share/java/junit-platform-*[a-z].jar /usr/share/java/opentest4j*[a-z].jar /usr/share/java/opentest4j.jar \
    /usr/share/java/apiguardian-api.jar /usr/share/java/picocli.jar)}"
javac -d classes -cp "$JUNIT" ./*.java
java -cp "classes:$JUNIT" org.junit.platform.console.ConsoleLauncher --disable-banner --fail-if-no-tests --select-class TakeoverTest
