# shellcheck shell=bash disable=SC2154
# The Python versions that the trace engine is tested on, as links in $deps/pythons.

# Prints an interpreter's real path, if it runs and has its headers.
usable_python() {
  "$1" -c 'import os, sys, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(os.path.realpath(sys.executable))' 2>/dev/null
}

find_python() {
  local candidate
  for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python \
    "$deps/conda/python$1/bin/python"; do
    usable_python "$candidate" && return
  done
  return 1
}

link_python() {
  local link=$deps/pythons/python$1 package=python found
  [ ! -x "$link" ] || return 0
  if ! found=$(find_python "$1"); then
    [ "$1" = "${1%t}" ] || package=python-freethreading
    conda_create "$deps/conda/python$1" "$package=${1%t}" || true
    found=$(find_python "$1") || true
  fi
  if [ -n "$found" ]; then
    mkdir -p "$deps/pythons" && ln -sf "$found" "$link"
  else
    say "Python $1 is not on PATH or in pyenv; the tests on it are left out."
  fi
}

for python_version in 3.9 3.10 3.11 3.12 3.13 3.14t 3.15; do link_python "$python_version"; done
