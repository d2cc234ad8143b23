# shellcheck shell=bash disable=SC2154
# The other MPI libraries of tests/cluster/test_mpi_libraries.py. Each gets a prefix of its own,
# since a second one from the system's packages would take over mpicc and mpirun.

# install_from_conda FOLDER PROGRAM PACKAGE...
install_from_conda() {
  local prefix=$deps/$1 program=$2
  shift 2
  [ ! -x "$prefix/bin/$program" ] || return 0
  conda_create "$prefix" "$@" || say "The tests with $1 are left out."
}

if [ -n "${PROFCONCAT_CLUSTER:-}" ]; then
  install_from_conda openmpi5 mpiexec openmpi=5.0.11
  install_from_conda mpich mpiexec mpich=5.0.2
fi
