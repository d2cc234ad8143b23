# shellcheck shell=bash disable=SC2154
# The real torchrun, for tests/cluster/test_torchrun.py. install_from_conda is that of hosts.sh.

[ -z "${PROFCONCAT_CLUSTER:-}" ] || install_from_conda pytorch torchrun pytorch-cpu=2.14.1 python=3.13
