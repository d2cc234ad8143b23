#!/bin/bash
# Merges what a killed profile.sbatch left on shared storage: its dumps, and the partials of any
# epilogue. It needs no root. Submit it from the same directory, or run it there with bash.
#
#     job=$(sbatch --parsable profile.sbatch ./solver)
#     sbatch --dependency=afterany:$job follow-up.sbatch $job
#
# Of several launches or attempts it takes the last, or the one that a second argument names.
#
#SBATCH --ntasks=1
#SBATCH --time=10
set -u
shopt -s extglob nullglob

job=${1:?usage: sbatch --dependency=afterany:JOB follow-up.sbatch JOB [LAUNCH]}
job=${job%;*} # --parsable may add the cluster's name
wanted=${2:-}

# An epilogue that was stopped may have merged dumps and not yet removed them. This finishes that,
# but only for the nodes that have claimed dumps here: others may have theirs on their own disks.
finish_removals() {
  local node journal
  find "$dumps" -maxdepth 1 -name '.*.claim' -printf '%l\n' 2>/dev/null | sort -u | while read -r node; do
    for journal in "$results"/partials/*/".$node.pcprof.journal"; do
      [ ! -e "$journal" ] ||
        profconcat --append --remove @/dev/null -o "${journal%/*}/$node.pcprof" 2>/dev/null
    done
  done
}

# The input that stands for this very path.
literal() { sed 's/[[*?\]/\\&/g; s/%/%%/g' <<<"$1"; }

# Prints the launch that began last. Other profilers' dumps are of no launch, and count as the oldest.
last_launch() {
  local folder launch found=()
  for folder in "$results"/partials/*/; do found+=("$(literal "$folder")"); done
  for _ in "$dumps"/prof.*; do found+=("$(literal "$dumps")/prof.%d") && break; done
  launch=$(profconcat ranks --csv --job latest "${found[@]}" 2>/dev/null | sed -n 2p | cut -d , -f 4)
  for folder in "$results"/partials/*.other/; do
    [[ $launch == *.* || -d $results/partials/${launch:-.other} ]] || launch=$(basename "$folder")
  done
  printf '%s' "$launch"
}

# Saves where the ranks were, if the job was killed and so left stacks.
save_where() {
  local text
  text=$(profconcat where --no-mpi -n 100 "$1" 2>/dev/null)
  [[ $text != *$'\n\n'* ]] || printf '%s\n' "$text" >"$2"
}

merge_job() {
  local results=$1 scratch dumps files launch folder inputs=() status
  scratch=$(readlink "$results/.scratch") || scratch=${PROFCONCAT_SCRATCH:-.}
  dumps=$scratch/$results/dumps
  local name=$results/${wanted:-job}.pcprof page=$results/${wanted:-report}.html
  local where=$results/${wanted:+$wanted.}where.txt
  # Has the sum of a profile that this script made with ranks missing. No other is ever replaced.
  local incomplete=$results/.${wanted:-job}.incomplete

  if [[ -e $name && $(cksum <"$name") != "$(cat "$incomplete" 2>/dev/null)" ]]; then
    echo "$name is there already. Move it away to merge again."
    [ -e "$where" ] || save_where "$name" "$where"
    [ -e "$page" ] || profconcat "$name" -o "$page"
    return
  fi

  finish_removals
  files=("$results"/partials/*/*.pcprof "$dumps"/prof.*)
  if [ ${#files[@]} = 0 ]; then
    echo "There is nothing in $results/partials or $dumps. If this site's epilogue pushes," \
      "the profile is in its daemon's runs." >&2
    return 1
  fi
  launch=${wanted:-$(last_launch)}
  for folder in "$results"/partials/*/; do
    files=("$folder"*.pcprof)
    if [ ${#files[@]} = 0 ]; then
      continue
    elif [ "$folder" = "$results/partials/$launch/" ]; then
      inputs+=("$folder")
    else
      echo "Left out $folder, which is from another launch or attempt than $launch." >&2
    fi
  done
  for _ in "$dumps"/prof.*; do inputs+=("$(literal "$dumps")/prof.%d") && break; done
  [ ${#inputs[@]} != 0 ] || { echo "There is nothing of the launch $launch." >&2 && return 1; }

  mkdir -p "$results"
  profconcat ${launch:+--job "$launch"} "${inputs[@]}" -o "$name" -o "$page"
  status=$?
  case $status in
  0) rm -f "$incomplete" ;;
  3) cksum <"$name" >"$incomplete" ;;
  esac
  [ ! -e "$name" ] || save_where "$name" "$where"
  return $status
}

# Each task of an array is a job of its own, to whose folder profile.sbatch has made a link.
folders=("profconcat-$job"_+([0-9]))
[ ${#folders[@]} != 0 ] || folders=("profconcat-$job")
status=0
for folder in "${folders[@]}"; do
  merge_job "$(readlink "$folder" || echo "$folder")" || status=$?
done
exit $status
