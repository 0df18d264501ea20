# shellcheck shell=bash
# Builds the runtime, and runs the long tests of integration-tests on it. Sourced by their scripts,
# which set $root.

# shellcheck source=scripts/build.sh
source "${root:?}/scripts/build.sh"

jdk=$(find_jdk)
build "$jdk" tools/cli
# Not in /tmp, which is often in memory: the tests spill and save there.
scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/headroom-test.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# Classes in $scratch/planted take the place of the runtime's own.
class_path="$scratch/planted:$scratch/classes:$(jars_of tools/cli)/*"

compile() {
  "$jdk/bin/javac" -J-XX:TieredStopAtLevel=1 -proc:none -cp "$class_path" "$@"
}

# run_test PACKAGE/CLASS JAVA_ARGUMENT...: compiles that class if need be, and starts the JVM.
run_test() {
  local sources=$root/integration-tests/src/test/java class=dev/headroom/it/$1
  shift
  [[ -e $scratch/classes/$class.class ]] ||
    compile -d "$scratch/classes" -sourcepath "$sources" "$sources/$class.java" || exit
  "$jdk/bin/java" -XX:+UseSerialGC --enable-native-access=ALL-UNNAMED -cp "$class_path" "$@"
}

new_folder() {
  mktemp -d "$scratch/work.XXXXXX"
}

simulation() {
  # The optimising JIT takes minutes, which only ten million operations or more win back.
  local level=1
  [[ ! ${1:-} =~ ^[0-9]{8} ]] || level=4
  run_test simulation/Simulation -XX:TieredStopAtLevel=$level -Xmn128m \
    dev.headroom.it.simulation.Simulation "$@"
}

# kills COUNT SEED
kills() {
  run_test kill/Kills -XX:TieredStopAtLevel=1 --add-modules jdk.incubator.vector \
    dev.headroom.it.kill.Kills "$(new_folder)" "$root/data/text/shakespeare.txt" "$@"
}

# soak MINUTES [LEAK...]
soak() {
  run_test soak/Soak "@$root/integration-tests/src/test/soak.options" \
    dev.headroom.it.soak.Soak "$(new_folder)" "$@"
}
