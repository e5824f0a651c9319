#!/bin/sh
# shellcheck source=/dev/null
. ./parse.sh && . ./format.sh
expect() {
  if [ "$($1 "$2")" = "$3" ]; then echo "ok: $1 $2"; else echo "FAILED: $1 $2 is $($1 "$2"), not $3" && exit 1; fi
}
expect format 2000 2s
expect parse 250ms 250
expect parse 1.5s 1500
