#!/usr/bin/env bash
# Usage: page_is_current.sh GENERATOR PAGE
set -euo pipefail

"$1" | diff "$2" - || {
  echo "$2 is out of date. Run: ./dev bazel run //tools/docs:$(basename "$1") >$2"
  exit 1
}
