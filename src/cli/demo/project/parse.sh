# shellcheck shell=sh
# parse 2s prints 2000.
parse() {
  case $1 in
    *ms) echo "${1%ms}" ;;
    *s) echo "${1%s}000" ;;
  esac
}
