# shellcheck shell=bash
# Refuses a system whose tools or libraries are too old, before anything is installed on it.

# Prints the version that apt would install, "none" if it has no such package, and nothing if apt
# cannot say.
apt_version() { # PACKAGE
  local lists
  command -v apt-cache >/dev/null || return 0
  lists=$(apt-get indextargets --format '$(FILENAME)' 2>/dev/null)
  [[ -n $lists ]] || return 0
  LC_ALL=C apt-cache policy "$1" 2>/dev/null |
    sed -nE 's/^ *Candidate: ([0-9]+:)?([0-9.]*[0-9]).*/\2/p' | grep . || echo none
}

compiler_version() {
  local compiler=${CXX:-c++}
  command -v "$compiler" >/dev/null || { apt_version g++ && return; }
  # Another compiler than GCC is left to CMake.
  "$compiler" --version | grep -qi clang || "$compiler" -dumpversion
}

cmake_version() {
  command -v cmake >/dev/null || { apt_version cmake && return; }
  cmake --version | sed -nE '1s/[^0-9]*([0-9.]+).*/\1/p'
}

library_version() { # PKG_CONFIG_NAME PACKAGE
  pkg-config --modversion "$1" 2>/dev/null || apt_version "$2"
}

require_recent_system() {
  local lacks=() name least found
  if [[ -z ${ENCODING_OFFLINE:-} && -z $(apt_version bash) ]]; then update_apt; fi
  while read -r name least found; do
    [[ -n $found ]] || continue
    if [[ $found == none ]] || ! printf '%s\n' "$least" "$found" | sort --check=quiet -V; then
      lacks+=("  $name $least or later (this system has $found)")
    fi
  done <<EOF
GCC 12 $(compiler_version)
CMake 3.25 $(cmake_version)
libtiff 4.5 $(library_version libtiff-4 libtiff-dev)
libspng 0.7 $(library_version spng libspng-dev)
EOF
  ((${#lacks[@]})) || return 0
  cat >&2 <<EOF
This system is too old, and nothing was installed. Encoding needs:
$(printf '%s\n' "${lacks[@]}")
Debian 12 and 13 have them all. From this checkout, a container gives you one:
  docker run -it -v "\$PWD:/encoding" -w /encoding debian:13 examples/demo.sh
Or install newer ones yourself, name them in CXX, PATH, PKG_CONFIG_PATH and CMAKE_PREFIX_PATH, and
run this again.
EOF
  return 1
}
