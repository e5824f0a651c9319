#!/bin/bash
# Runs the tests that drive the real agent CLIs, and installs those first if needed.
#
#   run.sh [FILTER]
#
# They are installed in $BULLSWARM_TEST_AGENTS, or else in target/agents.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
BULLSWARM_TEST_AGENTS=$(realpath -m "${BULLSWARM_TEST_AGENTS:-$here/../../target/agents}")
export BULLSWARM_TEST_AGENTS

# install.sh links these last.
if [[ ! -x $BULLSWARM_TEST_AGENTS/bin/opencode || ! -x $BULLSWARM_TEST_AGENTS/bin/grok ]]; then
  "$here/install.sh" "$BULLSWARM_TEST_AGENTS"
fi
cd "$here/../.."
skip=()
if [[ ! -x $BULLSWARM_TEST_AGENTS/bin/command-code ]]; then
  echo "Command Code needs Node.js 22, so its test is left out." >&2
  skip=(--skip command_code)
fi
exec cargo test --locked --test suite -- --ignored "${skip[@]}" "real::${1-}"
