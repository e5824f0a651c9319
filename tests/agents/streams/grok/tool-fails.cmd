printf case:tool-fails. | grok --prompt-file /dev/stdin --output-format streaming-json --always-approve
# MOCK_AUTH=key; exited after 2 s; files created: none
