# shellcheck shell=bash
# Completion of profconcat for bash. It works with and without the package bash-completion.

_profconcat_add() {
  local candidate
  while IFS= read -r candidate; do COMPREPLY+=("$candidate"); done < <(compgen "$@" -- "$current")
}

_profconcat_add_paths() {
  compopt -o filenames
  _profconcat_add "$1"
}

_profconcat_add_names() {
  local rows=("$@")
  _profconcat_add -W "${rows[*]%%:*}"
}

_profconcat() {
  local current=$2 rows wanted offer start words=() places=() i
  COMPREPLY=()
  # bash splits words at these signs. Join them again, but leave an option apart from its value.
  for ((i = 1; i <= COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == = && ${COMP_WORDS[i - 1]} == --?* ]]; then
      if ((i == COMP_CWORD)); then words+=(''); fi
    elif ((i > 1)) && [[ ${COMP_WORDS[i]} == [=:] ||
      (${COMP_WORDS[i - 1]} == [=:] && ${COMP_WORDS[i - 2]} != --?*) ]]; then
      words[${#words[@]} - 1]+=${COMP_WORDS[i]}
    else
      words+=("${COMP_WORDS[i]}") places+=("$i")
    fi
  done
  _profconcat_context "${words[@]:0:${#words[@]}-1}"

  if [[ $wanted == value ]]; then
    case $offer in
    FILE) _profconcat_add_paths -f ;;
    DIR) _profconcat_add_paths -d ;;
    -) ;;
    *) _profconcat_add -W "$offer" ;;
    esac
  elif [[ $current == -* && ${#rows[@]} -gt 0 ]]; then
    _profconcat_add_names "${rows[@]}"
  elif [[ $wanted == program ]] && declare -F _command_offset >/dev/null; then
    _command_offset "${places[start]}"
  elif [[ $wanted == program && ${places[start]} == "$COMP_CWORD" ]]; then
    _profconcat_add_paths -c
  else
    if [[ $wanted == commands || $wanted == questions || $wanted == topics ]]; then
      rows=()
      _profconcat_rows "$wanted"
      _profconcat_add_names "${rows[@]}"
    fi
    [[ $wanted == questions || $wanted == topics ]] || _profconcat_add_paths -f
  fi
}

complete -F _profconcat profconcat
