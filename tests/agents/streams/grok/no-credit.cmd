printf case:no-credit. | grok --prompt-file /dev/stdin --output-format streaming-json --always-approve
# MOCK_AUTH=key; exited after 1 s; files created: none
