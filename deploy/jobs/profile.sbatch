#!/bin/bash
# Profiles an MPI program, serves its live totals, and merges the dumps as the job's last step.
#
#     sbatch -N 4 -n 256 -t 60 profile.sbatch ./solver ARGS
#     sbatch -N 4 -n 256 -t 60 profile.sbatch python app.py ARGS
#
# The results are job.pcprof and report.html in profconcat-JOB/. Two minutes before the time limit,
# the program is stopped so that there is time to merge, and where.txt tells where its ranks were:
#SBATCH --signal=B:USR1@120
set -u

launcher=${PROFCONCAT_LAUNCHER:-srun} # or mpirun
scratch=${PROFCONCAT_SCRATCH:-$PWD}   # for the dumps; may be each node's own disk
every=${PROFCONCAT_EVERY:-30}         # seconds between dumps
grace=${PROFCONCAT_GRACE:-30}         # seconds that the program has to end, once it is told to

results=profconcat-$SLURM_JOB_ID
dumps=${scratch//%/%%}/$results/dumps/prof.%d
# shellcheck disable=SC2001 # before bash 5.2 a replacement cannot name what it matched
dumps_as_input=$(sed 's/[[*?\]/\\&/g' <<<"$dumps") # where these would be wildcards
connection=$HOME/.profconcat/$SLURM_JOB_ID.json # where `profconcat query` looks

case $launcher in
srun)
  on_all_ranks=(srun --mpi=pmix)
  # Without --wait, the others would wait an hour for a process that has died.
  on_each_node=(srun --mpi=pmix --wait=60 --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1)
  ;;
mpirun) # Open MPI's; MPICH's takes -ppn 1
  on_all_ranks=(mpirun)
  on_each_node=(mpirun -n "$SLURM_JOB_NUM_NODES" --map-by ppr:1:node)
  ;;
*) echo "PROFCONCAT_LAUNCHER is srun or mpirun, not $launcher" >&2 && exit 2 ;;
esac
[ $# -gt 0 ] || { echo "usage: sbatch profile.sbatch PROGRAM [ARGS]" >&2 && exit 2; }
mkdir -p "$results" || exit

# A requeued job keeps its id, and must not replace the profile of an attempt that had one.
if [ -e "$results/job.pcprof" ]; then
  mv "$results/job.pcprof" "$results/before-restart-${SLURM_RESTART_COUNT:-0}.pcprof"
  rm -f "$results/report.html"
fi
rm -f "$results/where.txt"
# For follow-up.sbatch: where the dumps are, and which job an array's task is.
ln -sfn "$(realpath -m "$scratch")" "$results/.scratch"
[ -z "${SLURM_ARRAY_JOB_ID:-}" ] || ln -sfn "$results" "profconcat-${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"

# Saves what a `where` command prints, if it shows any stack.
save_where() {
  local text
  text=$(timeout 20 "$@" -n 100 2>/dev/null)
  [[ $text != *$'\n\n'* ]] || printf '%s\n' "$text" >"$results/where.txt"
}

time_is_short=false
trap 'time_is_short=true' USR1

# The ranks push to the daemon, so it needs no sight of their disks. The job runs without it too.
(umask 077 && mkdir -p "${connection%/*}")
profconcat serve --listen cluster --connection-file "$connection" >/dev/null & # it prints its token
daemon=$!
for _ in {1..100}; do
  if [ -e "$connection" ] || ! kill -0 "$daemon" 2>/dev/null; then break; fi
  sleep 0.1
done

writer=(-o "$dumps" --every "$every" --push "$connection")
case ${1##*/} in
python*)
  python=("$1") && shift
  while [[ ${1:-} == -[!mc-]* ]]; do # the interpreter's own options, such as -u
    if [[ $1 =~ ^(-[^WXmc]+)([mc].*)$ ]]; then # as in -um
      python+=("${BASH_REMATCH[1]}") && shift
      set -- "-${BASH_REMATCH[2]}" "$@"
      break
    fi
    [[ $1 != -[WX] ]] || { python+=("$1") && shift; }
    python+=("${1:-}") && shift
  done
  profiled=("${python[@]}" -m profconcat "${writer[@]}" "$@")
  ;;
*) profiled=(profconcat run "${writer[@]}" -- "$@") ;;
esac

# In the background, since the shell takes no signal while a command runs in the foreground.
# There it would read /dev/null, unless told otherwise.
"${on_all_ranks[@]}" "${profiled[@]}" <&0 &
program=$!
$time_is_short || wait "$program"
status=$?
if $time_is_short; then
  echo "The time limit is near: stopping the program to merge its profile." >&2
  # A program that ends in good order on SIGTERM leaves no stacks, so ask the daemon first.
  save_where profconcat query --connection-file "$connection" where
  # The ranks dump once more on SIGTERM. mpirun passes that on; srun would kill them outright.
  if [ "$launcher" = srun ]; then scancel --signal=TERM "$SLURM_JOB_ID"; else kill "$program"; fi
  timeout "$grace" tail --pid="$program" -f /dev/null || kill "$program"
  wait "$program"
  status=$?
fi
trap '' USR1

kill "$daemon" 2>/dev/null
"${on_each_node[@]}" profconcat --remove "$dumps_as_input" -o "$results/job.pcprof" -o "$results/report.html"
merged=$?
if $time_is_short; then
  save_where profconcat where --no-mpi "$results/job.pcprof"
  [ ! -e "$results/where.txt" ] || head -n 1 "$results/where.txt" >&2
fi
wait
rmdir "$results/dumps" 2>/dev/null
[ ! -e "$results/job.pcprof" ] || rm -f "$results/.scratch"

# The program's failure comes first. A profile that lacks some ranks (3) does not fail the job.
[ "$status" != 0 ] || [ "$merged" = 3 ] || status=$merged
exit "$status"
