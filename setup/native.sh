# shellcheck shell=bash disable=SC2154
# The Fortran modules of the MPICH in setup/hosts.sh can be read only by a compiler as new as theirs.

if [ -x "$deps/mpich/bin/mpif90" ] && [ ! -d "$deps/gfortran/bin" ]; then
  conda_create "$deps/gfortran" "gfortran_impl_linux-$(uname -m | sed s/x86_64/64/)=15" ||
    say "The test of Fortran with MPICH is left out."
fi
