#!/bin/sh
# Runs the client scenarios of the official MCP conformance suite on ork. It needs Node 26 or later.
# Usage: tests/mcp/conformance.sh ORK [the suite's options, such as --scenario tools_call]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
ORK=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
export ORK
shift
suite=${MCP_SUITE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ork-mcp-conformance}
conformance=$suite/node_modules/.bin/conformance
[ -x "$conformance" ] || npm install --prefix "$suite" @modelcontextprotocol/conformance@0.2.0-alpha.12

run() {
  "$conformance" client --command "python3 $here/conformance_client.py" --timeout 120000 \
    --expected-failures "$here/expected-failures.yml" "$@"
}

cd "$suite"
if [ $# -gt 0 ]; then
  run "$@"
  exit
fi
status=0
for revision in 2025-03-26 2025-06-18 2025-11-25 2026-07-28; do
  run --suite all --spec-version $revision || status=1
done
run --suite extensions || status=1
exit $status
