# shellcheck shell=sh
# The fake agent. It runs the first line of its task that starts with "sh: ", and replies with what
# that prints. $task is the task file.
task=$1
script=$(sed -n '/^sh: /{s/^sh: //p;q;}' "$task")
eval "${script:-echo The task named no script.}"
