# shellcheck shell=bash
# Finds Java, and settles the locale that it starts in. Sourced by the build and by every launcher.

# fail MESSAGE [STATUS]
fail() {
  printf 'headroom: %s\n' "$1" >&2
  exit "${2:-1}"
}

# find_java_home PROGRAM: prints the home of a Java of version 25 or later that has the program.
find_java_home() {
  local program=$1 on_path home version
  on_path=$(readlink -f "$(command -v "$program")" 2>/dev/null) || true
  for home in "${JAVA_HOME:-}" "${on_path%/bin/"$program"}" /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* \
    /opt/* /opt/java/* "${HOME:-}"/.sdkman/candidates/java/* "${HOME:-}"/.jdks/* \
    {,"${HOME:-}"}/Library/Java/JavaVirtualMachines/*/Contents/Home; do
    [[ -x $home/bin/$program && -r $home/release ]] || continue
    version=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$home/release")
    if ((${version:-0} >= 25)); then
      printf '%s\n' "$home"
      return
    fi
  done
  fail "No JDK 25 was found. Install one, such as Temurin from https://adoptium.net or your system's
openjdk-25-jdk package; if it is in an unusual place, set JAVA_HOME."
}

# Prints the absolute path of TORNADOVM_HOME if that is the SDK that backend-tornado needs.
find_tornado_sdk() {
  if [[ -n ${TORNADOVM_HOME:-} && -f $TORNADOVM_HOME/share/java/tornado/tornado-api-5.2.0-jdk25.jar ]]; then
    readlink -f "$TORNADOVM_HOME"
  fi
}

# Java decodes arguments and paths as the locale says, which in C means ASCII, and no flag changes
# that. The shell itself is asked about locales, since a container may lack the locale program.
# shellcheck disable=SC2030,SC2031 # The subshells only try a locale out.
replace_ascii_locale() {
  local variable name accented=$'\303\251'
  # One locale that is not installed leaves a program with C in every category.
  for variable in LC_{ALL,CTYPE,COLLATE,MESSAGES,MONETARY,NUMERIC,TIME} \
    LC_{ADDRESS,IDENTIFICATION,MEASUREMENT,NAME,PAPER,TELEPHONE} LANG; do
    name=${!variable:-}
    if [[ -n $name && -n $({ LC_ALL=$name; } 2>&1) ]]; then
      export "$variable=C"
    fi
  done

  name=${LC_ALL:-${LC_CTYPE:-${LANG:-C}}}
  [[ $name == C || $name == POSIX ]] || return 0
  variable=${LC_ALL:+LC_ALL}
  # macOS and older Linux systems have only the second.
  for name in C.UTF-8 en_US.UTF-8; do
    if (LC_ALL=$name && ((${#accented} == 1))) 2>/dev/null; then
      export "${variable:-LC_CTYPE}=$name"
      return
    fi
  done
}

replace_ascii_locale
