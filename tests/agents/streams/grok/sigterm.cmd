printf case:sigterm. | grok --prompt-file /dev/stdin --output-format streaming-json --always-approve
# MOCK_AUTH=key; was sent SIGTERM and exited after 2 s; files created: started, survived
