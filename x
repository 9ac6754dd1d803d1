#!/usr/bin/env bash
# Builds, tries and tests ork on a machine that has Rust, Node and a C compiler. It needs no root.
#
#   ./x demo          build, and run an example that needs no key
#   ./x test [ARGS]   run the tests
#   ./x install       put ork on your PATH
#   ./x cargo ARGS    any other cargo command, on the same engine
#
# The engine is V8 where its prebuilt archive can be had, and QuickJS otherwise.
# ORK_ENGINE=v8 or ORK_ENGINE=quickjs decides instead. ORK_FEATURES=local-models adds that feature.
set -euo pipefail
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-$PWD/target}

has_v8() {
  local version log=$target/v8-probe.log
  version=$(sed -n '/^name = "v8"$/{n;s/version = "\(.*\)"/\1/p;}' Cargo.lock)
  [[ -n ${RUSTY_V8_ARCHIVE:-}${RUSTY_V8_MIRROR:-} || -d ../shared/v8/v$version || -f $log ]] && return
  mkdir -p "$target"
  curl -sfLI --max-time 15 "https://github.com/denoland/rusty_v8/releases/tag/v$version" >"$log" 2>&1 && return
  rm -f "$log"
  return 1
}

prepare_quickjs() {
  mkdir -p "$target/tools"
  PATH=$PATH:$target/tools/cmake/data/bin
  command -v cmake >/dev/null || python3 -m pip install --quiet --target "$target/tools" cmake || {
    echo "QuickJS needs cmake, and pip could not fetch it. Install cmake, and run this again." >&2
    exit 1
  }
  export CMAKE_TOOLCHAIN_FILE=$PWD/.cargo/quickjs.cmake
  features=(--no-default-features --features "quickjs ${ORK_FEATURES:-}")
}

features=(--features "v8 ${ORK_FEATURES:-}")
if [[ ${ORK_ENGINE:-} == v8 ]] || { [[ -z ${ORK_ENGINE:-} ]] && has_v8; }; then
  echo "Engine: V8" >&2
else
  echo "Engine: QuickJS, as ${ORK_ENGINE:+ORK_ENGINE says so}$([[ -n ${ORK_ENGINE:-} ]] || echo "V8's archive cannot be had here")" >&2
  prepare_quickjs
fi

case ${1:-} in
  demo)
    cargo build --locked "${features[@]}"
    cd examples
    set -x
    "$target/debug/ork" --commands-dir commands --crews-dir crews --llm-replay standup.jsonl -p /standup
    ;;
  test)
    # Some tests run tsc.
    [[ -x node_modules/.bin/tsc ]] || npm ci --no-audit --no-fund
    cargo test --locked "${features[@]}" "${@:2}"
    ;;
  install) cargo install --locked --path . "${features[@]}" ;;
  cargo) cargo "$2" "${features[@]}" "${@:3}" ;;
  *) sed -n '2,/^set /s/^# \{0,1\}//p' x && exit 1 ;;
esac
