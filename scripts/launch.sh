# shellcheck shell=bash
# Starts the JVM. Sourced, after java.sh, by the checkout's launcher and by the archives'.

# private_folder CANDIDATE...: prints the first that is, or can be made, the user's alone.
private_folder() {
  local folder
  for folder; do
    mkdir -m 700 "$folder" 2>/dev/null || true
    if [[ -O $folder && ! -L $folder && -w $folder ]]; then
      printf '%s\n' "$folder"
      return
    fi
  done
  mktemp -d
}

# plugin_path HOME: prints the class path of HOME/plugins and of HEADROOM_PLUGINS.
plugin_path() {
  local entries entry jar path=
  IFS=: read -r -a entries <<<"${HEADROOM_PLUGINS:-}"
  [[ ! -d $1/plugins ]] || entries=(${entries[@]+"${entries[@]}"} "$1/plugins")
  for entry in ${entries[@]+"${entries[@]}"}; do
    if [[ -d $entry ]]; then
      for jar in "$entry"/*.[jJ][aA][rR]; do
        [[ ! -f $jar ]] || path+=:$jar
      done
    elif [[ -f $entry ]]; then
      path+=:$entry
    elif [[ -n $entry ]]; then
      fail "HEADROOM_PLUGINS names $entry, which does not exist. List jars or folders of jars, with colons between them." 2
    fi
  done
  printf '%s\n' "${path#:}"
}

# tornado_options SDK: prints the SDK's JVM flags, a word a line. It reads their template, since the
# argfile beside that may hold the paths of the machine that built it, and breaks on spaces.
tornado_options() {
  local flag value word
  while read -r flag value; do
    case $flag in
    '' | '#'* | -XX:+Use*GC | --module-path) continue ;; # The last two are the launcher's.
    esac
    for word in "$flag" ${value:+"$value"}; do
      # Within double quotes, bash 3 would keep the inner ones.
      word=${word//\$\{TORNADOVM_HOME\}/"$1"}
      printf '%s\n' "$word"
    done
  done <"$1/tornado-argfile.template"
  printf '%s\n' -Dtornado.recover.bailout=false
}

# ranks_compute_in_java ARGUMENT...: whether several ranks will run on the host backend.
ranks_compute_in_java() {
  local words=" ${*//=/ } " launched=${PMI_RANK:-}${PMIX_RANK:-}${OMPI_COMM_WORLD_RANK:-}${PALS_RANKID:-}${ALPS_APP_PE:-}
  [[ $words == *' --threads '* || $words == *' --link-rate '* || $words == *' --backend host '* ||
    $words == ' benchmark '*'ranks '* ]] &&
    [[ -n $launched || ($words == *' --devices '* && $words != *' --devices 1 '*) ]]
}

# launch JAVA HOME LIB BENCHMARK_LIB ARGUMENT...
launch() {
  local java=$1 home=$2 lib=$3 benchmark_lib=$4
  shift 4
  [[ $lib != *:* ]] || fail "Java cannot run from a path with a colon; move or rename $home"

  # JCuda and JOCL load whatever file has their library's name in the temporary folder.
  local temporary plugins
  temporary=$(private_folder "$lib/../tmp-$UID" "${TMPDIR:-/tmp}/headroom-$UID")
  plugins=$(plugin_path "$home")

  # MPICH's launcher leaves many descriptors open, and one of them is its line to this rank.
  local stderr=199
  while [[ -e /dev/fd/$stderr ]]; do
    stderr=$((stderr + 1))
  done

  # Tensors live off the heap, and a small one saves the process 170 MiB.
  local options=(-XX:+UseSerialGC -Xms32m -XX:-UsePerfData --add-modules "jdk.incubator.vector"
    "-Djava.io.tmpdir=$temporary" "-Dheadroom.stderr=$stderr")
  # A heap may take a quarter of the machine, so those of four ranks would leave it no budget.
  local ranks=${MPI_LOCALNRANKS:-${OMPI_COMM_WORLD_LOCAL_SIZE:-${PALS_LOCAL_SIZE:-${SLURM_STEP_TASKS_PER_NODE:-}}}}
  if [[ $ranks =~ ^([1-9][0-9]{0,3}) ]] && ((BASH_REMATCH[1] > 2)); then
    local hundredths=$((5000 / BASH_REMATCH[1])) share
    printf -v share '%d.%02d' $((hundredths / 100)) $((hundredths % 100))
    options+=("-XX:MaxRAMPercentage=$share")
  fi
  local directives=${BASH_SOURCE[0]%/*}/compile-kernels.json
  if ranks_compute_in_java "$@"; then
    # Their kernels leave the optimising compiler no core, and the runtime's code would busy it for
    # a quarter of the first half minute.
    options+=(-XX:+UnlockDiagnosticVMOptions -XX:+DisplayVMOutputToStderr
      "-XX:CompilerDirectivesFile=$directives")
  fi
  local extra preload=
  read -r -a extra <<<"${HEADROOM_JAVA_OPTIONS:-}"
  options+=(${extra[@]+"${extra[@]}"})

  if [[ ${1:-} == benchmark ]]; then
    [[ -d $benchmark_lib ]] || fail "This archive has no benchmarks; the checkout and the portable bundle have." 2
    shift
    options+=(--enable-native-access=ALL-UNNAMED "-Dheadroom.home=$home" "-Dheadroom.directives=$directives"
      -cp "$lib/*:$benchmark_lib/*${plugins:+:$plugins}" dev.headroom.benchmarks.Main)
  else
    local native=dev.headroom.cli,dev.headroom.backend.host,dev.headroom.backend.opencl,jocl
    native+=,dev.headroom.backend.cuda,jcuda,com.github.luben.zstd_jni,dev.headroom.mpi
    if [[ -n $plugins ]]; then
      # On the module path, one broken jar would keep the JVM from starting.
      options+=(--class-path "$plugins" --add-modules ALL-DEFAULT -Dheadroom.plugins=true)
      native+=,ALL-UNNAMED
    fi
    local modules=$lib backend=("$lib"/headroom-backend-tornado-*.jar) sdk word
    sdk=$(find_tornado_sdk)
    if [[ -n $sdk && -f ${backend[0]} ]]; then
      [[ -f $sdk/tornado-argfile.template ]] || fail "$sdk lacks tornado-argfile.template; install the SDK again, or unset TORNADOVM_HOME." 2
      while IFS= read -r word; do
        options+=("$word")
      done < <(tornado_options "$sdk")
      modules+=:$sdk/share/java/tornado
      native+=,dev.headroom.backend.tornado
      # TornadoVM starts the OpenCL drivers itself, and PoCL would take signals that the JVM needs.
      # The loader splits its list at spaces and colons.
      local chaining=${java%/bin/java}/lib/libjsig.so
      if [[ -f $chaining && $chaining != *[\ :]* ]]; then
        preload=$chaining${LD_PRELOAD:+:$LD_PRELOAD}
      fi
    fi
    options+=("--enable-native-access=$native"
      --module-path "$modules" --module dev.headroom.cli/dev.headroom.cli.Main)
  fi

  # The program takes that descriptor back as its standard error once the JVM has started.
  eval "exec $stderr>&2"
  [[ -z $preload ]] || export LD_PRELOAD=$preload
  exec "$java" "${options[@]}" "$@" 2> >(grep -avE '^(WARNING: Using incubator modules|[0-9]+ compiler directives added)' >&2)
}
