# shellcheck shell=sh
# format 2000 prints 2s.
format() {
  case $1 in
    *000) echo "${1%000}s" ;;
    *) echo "$1ms" ;;
  esac
}
