printf case:500. | grok --prompt-file /dev/stdin --output-format streaming-json --always-approve
# MOCK_AUTH=key; exited after 45 s; files created: none
