# shellcheck shell=bash disable=SC2034

# Takes the words before the cursor, less the program's name, and sets:
#   rows    the options that apply there
#   wanted  commands, questions, topics, program (that of `run`), operand or value
#   offer   for a value, what completes it
#   start   for a program, how many words come before it
_profconcat_context() {
  local command=merge word row
  rows=() wanted=operand offer='' start=0
  if (($# == 0)); then
    wanted=commands
  else
    _profconcat_rows options "$1"
    if ((${#rows[@]})); then command=$1 start=1 && shift; fi
  fi
  if [[ $start == 0 ]]; then
    rows=('--version::name the release and the MPI library')
    _profconcat_rows options merge
  fi
  case $command in
  query) wanted=questions ;;
  describe) wanted=topics ;;
  run) wanted=program ;;
  esac

  for word; do
    if [[ -n $offer ]]; then
      offer=''
    elif [[ $word == -- ]]; then
      rows=()
      [[ $wanted == program ]] || wanted=operand
    elif [[ $word == -?* ]]; then
      for row in ${rows[@]+"${rows[@]}"}; do
        if [[ $row == "$word":* ]]; then offer=${row#*:} && offer=${offer%%:*}; fi
      done
    elif [[ $wanted == program ]]; then
      rows=()
      return
    elif [[ $wanted == questions ]]; then
      wanted=operand
      _profconcat_rows options "$word"
    fi
    start=$((start + 1))
  done
  [[ -z $offer ]] || wanted=value
}
