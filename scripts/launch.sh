# shellcheck shell=bash
# Starts the JVM. Sourced by the checkout's launcher and by the portable bundle's.

# launch JAVA HOME LIB BENCHMARK_LIB ARGUMENT...
launch() {
  local java=$1 home=$2 lib=$3 benchmark_lib=$4
  shift 4

  # JCuda and JOCL load whatever file has their library's name in the temporary folder.
  local temporary=$lib/../tmp-$UID
  mkdir -m 700 "$temporary" 2>/dev/null || true
  if [[ ! -O $temporary || -L $temporary || ! -w $temporary ]]; then
    temporary=$(mktemp -d)
  fi

  # Tensors live off the heap, and a small one saves the process 170 MiB.
  local options=(-XX:+UseSerialGC -Xms32m -XX:-UsePerfData --add-modules "jdk.incubator.vector"
    "-Djava.io.tmpdir=$temporary" -Dheadroom.stderr=199)
  local extra
  read -r -a extra <<<"${HEADROOM_JAVA_OPTIONS:-}"
  options+=(${extra[@]+"${extra[@]}"})

  if [[ ${1:-} == benchmark ]]; then
    shift
    options+=(--enable-native-access=ALL-UNNAMED "-Dheadroom.home=$home"
      -cp "$lib/*:$benchmark_lib/*" dev.headroom.benchmarks.Main)
  else
    local native=dev.headroom.cli,dev.headroom.backend.host,dev.headroom.backend.opencl,jocl
    native+=,dev.headroom.backend.cuda,jcuda,com.github.luben.zstd_jni
    options+=("--enable-native-access=$native"
      --module-path "$lib" --module dev.headroom.cli/dev.headroom.cli.Main)
  fi

  # The program takes descriptor 199 back as its standard error once the JVM has started.
  exec 199>&2
  exec "$java" "${options[@]}" "$@" 2> >(grep -v '^WARNING: Using incubator modules' >&2)
}
