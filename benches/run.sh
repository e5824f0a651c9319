#!/bin/bash
# Measures Bullswarm beside its peers, and prints Markdown tables.
#
#   benches/run.sh [CASE...]      the cases are listed in benches/main.py
#
# Needs Linux, Python 3.11, npm, make, jq, tmux, GNU time and iproute2. The peers are installed
# under target/peers, or $PEERS. Everything runs with a cleared environment, a scratch HOME and a
# loopback-only network, where the only agent on PATH is benches/agent.sh.
set -euo pipefail

benches=$(dirname "$(realpath "$0")")
peers=${PEERS:-$benches/../target/peers}
binary=${BINARY:-$benches/../target/release/bullswarm}

if [[ -z ${BINARY-} ]]; then cargo build --release --locked --manifest-path "$benches/../Cargo.toml" >&2; fi
if [[ ! -d $peers/node_modules/ralph-tui ]]; then
  npm install --prefix "$peers" --ignore-scripts --no-audit --no-fund --loglevel=error \
    ralph-tui@0.11.0 bun@1.5.0 mprocs@0.9.6 >&2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work"/{bin,home,tmp}
ln -s "$benches/agent.sh" "$work/bin/claude"
ln -s "$(realpath "$binary")" "$work/bin/bullswarm"
for tool in sh bash cat env git jq make sleep time tmux true which; do
  ln -s "$(type -P "$tool")" "$work/bin/$tool"
done

isolate=("$(type -P unshare)" --net)
if ((EUID != 0)); then isolate+=(--map-current-user --keep-caps); fi
# shellcheck disable=SC2016  # The inner shell expands these.
env -i PEERS="$(realpath "$peers")" WORK="$work" HOME="$work/home" TMPDIR="$work/tmp" PATH="$work/bin" \
  LANG=C.UTF-8 TERM=xterm-256color SHELL=/bin/sh DO_NOT_TRACK=1 NO_UPDATE_NOTIFIER=1 \
  "${isolate[@]}" sh -c '"$0" link set lo up && exec "$@"' "$(PATH=$PATH:/usr/sbin type -P ip)" \
  "$(python3 -c 'import sys; print(sys.executable)')" -B "$benches/main.py" "$@"
