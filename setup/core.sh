# shellcheck shell=bash disable=SC2154
# The peers and checkers of the tests that do not come from pip or npm.

install_flame_graph_peers() {
  local script
  mkdir -p "$deps/bin"
  if script=$(flamegraph 2>/dev/null); then ln -sf "$script" "$deps/bin/flamegraph.pl"; fi
  if [ -x "$deps/bin/inferno-collapse-perf" ] || command -v inferno-collapse-perf >/dev/null; then return; fi
  say "Installing with cargo into $deps/bin: inferno"
  cargo install --quiet --locked --force --root "$deps" --bin inferno-flamegraph \
    --bin inferno-collapse-perf inferno@0.12.3 ||
    say "inferno needs a current Rust toolchain; the tests that use it are left out."
}

install_flame_graph_peers
unpack_program prometheus usr/bin/promtool
