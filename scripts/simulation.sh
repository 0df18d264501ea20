# shellcheck shell=bash
# Builds the runtime and the simulation. Sourced by the scripts that run it, which set $root.

# shellcheck source=scripts/build.sh
source "${root:?}/scripts/build.sh"

jdk=$(find_jdk)
build "$jdk" tools/cli
scratch=$(mktemp -d -t headroom-simulation.XXXXXX)
trap 'rm -rf "$scratch"' EXIT

# Classes in $scratch/planted take the place of the runtime's own.
class_path="$scratch/planted:$scratch/classes:$(jars_of tools/cli)/*"

compile() {
  "$jdk/bin/javac" -J-XX:TieredStopAtLevel=1 -proc:none -cp "$class_path" "$@"
}

# shellcheck disable=SC2034 # The scripts use it.
simulation=("$jdk/bin/java" -XX:+UseSerialGC -cp "$class_path" dev.headroom.it.simulation.Simulation)

sources=$root/integration-tests/src/test/java
compile -d "$scratch/classes" -sourcepath "$sources" "$sources/dev/headroom/it/simulation/Simulation.java"
