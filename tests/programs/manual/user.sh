# shellcheck shell=bash
# What surrounds each of the manual's commands: a user who waits, and one machine for a cluster.

# shellcheck disable=SC2034
SLURM_JOB_ID=1234 # the job of the dumps in inputs.sh
export no_proxy=127.0.0.1

ssh() {
  while [ "$1" != login ]; do shift; done
  sh -c "${*:2}"
}

srun() {
  while [[ $1 = -* ]]; do shift; done
  "$@"
}

# Waits for a condition, while the last job in the background lives.
await() {
  background+=($!)
  until "$@"; do
    kill -0 $!
    sleep 0.05
  done
}

has_daemon() {
  compgen -G "${PROFCONCAT_CONNECTION_FILE:-$HOME/.profconcat/*.json}" >/dev/null
}

stop_daemon() {
  local job
  if has_daemon; then profconcat query stop 2>/dev/null || true; fi # it may be ending already
  for job in "${background[@]}"; do wait "$job"; done
  background=()
}

# Builds a program with this command and libprofconcat, and runs it.
count_flops() {
  # shellcheck disable=SC2046
  "$@" $(pkg-config --cflags --libs profconcat)
  ./a.out
  profconcat total --metric flops prof.0
}

background=()
trap 'kill "${background[@]}" 2>/dev/null || true' EXIT
