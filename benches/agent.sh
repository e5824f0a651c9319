#!/bin/sh
# The agent of every benchmark: it counts its call and prints a result in Claude Code's format.
# A question about its version or its quota is not a step.
case " $* " in *" --version "* | *" --input-format "*) echo 2.1.0 && exit ;; esac
echo x >>"$WORK/calls"
case ${AGENT-} in
  write) echo $$ >>src/0/0.txt ;;
  replay) cat "$WORK/stream.jsonl" ;;
  hold) exec sleep 600 ;;
  busy)
    call=0
    while [ $((call += 1)) -le 600 ]; do
      echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t'$call'","name":"Bash","input":{"command":"cargo test case_'$call'"}}]}}'
      sleep 1
      echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t'$call'","content":"ok"}]}}'
      sleep 1
    done
    ;;
esac
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"ok <promise>COMPLETE</promise>"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"session_id":"s","result":"ok <promise>COMPLETE</promise>"}'
