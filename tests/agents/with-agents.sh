#!/bin/bash
# Runs COMMAND where the real agent CLIs can reach only a scripted mock model.
#
#   with-agents.sh DIR SCENARIO -- COMMAND...
#
# DIR is where install.sh put the CLIs; SCENARIO is described in mock_model.py.
# COMMAND gets a loopback-only network, a scratch HOME, dummy keys, and of the
# caller's environment only BULLSWARM_*, TERM and LANG. The file system is not
# isolated, and processes that COMMAND leaves behind are not ended. Settings:
#
#   MOCK_AUTH=subscription  sign Claude and Codex in with a dummy subscription
#                           instead of a dummy API key
#   MOCK_RETRIES=default    keep each CLI's own retry policy instead of one retry
#   MOCK_LOG=FILE           append each request that the mock receives to FILE
set -euo pipefail

self=$(realpath "${BASH_SOURCE[0]}")

if [[ ${1-} != --inside ]]; then
  if (($# < 4)) || [[ $3 != -- || ! -d $1/bin || ! -r $2 ]]; then
    echo "usage: with-agents.sh DIR SCENARIO -- COMMAND..." >&2
    exit 2
  fi
  dir=$(realpath "$1")
  kept=()
  for name in "${!BULLSWARM_@}" TERM LANG; do
    if [[ -v $name && ${!name@a} == *x* ]]; then kept+=("$name=${!name}"); fi
  done
  isolate=(unshare --net)
  if ((EUID != 0)); then isolate+=(--map-current-user --keep-caps); fi
  exec env -i "${kept[@]}" PATH="$dir/bin:/usr/bin:/bin" "${isolate[@]}" \
    bash "$self" --inside "$dir" "$2" "${MOCK_AUTH-key}" "${MOCK_RETRIES-1}" "${MOCK_LOG-}" "${@:4}"
fi

dir=$2 scenario=$3 auth=$4 retries=$5 log=$6
shift 6

PATH=$PATH:/usr/sbin:/sbin ip link set lo up

scratch=$(mktemp -d "$dir/scratch.XXXXXX")
mock_pid=
cleanup() {
  if [[ $mock_pid ]]; then kill "$mock_pid" 2>/dev/null || true; fi
  rm -rf "$scratch"
}
trap cleanup EXIT

export HOME=$scratch/home TMPDIR=$scratch/tmp SHELL=/bin/bash
mkdir -p "$TMPDIR" "$HOME"/{.codex,.gemini,.qwen,.config/opencode}

mkfifo "$scratch/port"
python3 -I "$(dirname "$self")/mock_model.py" "$scenario" "$log" >"$scratch/port" </dev/null &
mock_pid=$!
if ! read -r port <"$scratch/port"; then
  echo "with-agents.sh: the mock model did not start" >&2
  exit 2
fi
url=http://127.0.0.1:$port

configure_claude() {
  export ANTHROPIC_BASE_URL=$url
  export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1
  if [[ $auth == subscription ]]; then
    export CLAUDE_CODE_OAUTH_TOKEN=dummy
  else
    export ANTHROPIC_API_KEY=dummy
  fi
  if [[ $retries != default ]]; then export CLAUDE_CODE_MAX_RETRIES=$retries; fi
}

configure_codex() {
  codex debug models --bundled >"$HOME/.codex/catalog.json" </dev/null
  cat >"$HOME/.codex/config.toml" <<TOML
model_catalog_json = "$HOME/.codex/catalog.json"
model_provider = "mock"
chatgpt_base_url = "$url/backend-api"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { apps = false, plugins = false }

[model_providers.mock]
name = "mock"
base_url = "$url/v1"
wire_api = "responses"
requires_openai_auth = true
TOML
  if [[ $retries != default ]]; then
    printf '%s_max_retries = %s\n' request 0 stream "$retries" >>"$HOME/.codex/config.toml"
  fi
  if [[ $auth == subscription ]]; then
    local claims='{"email":"user@example.com","exp":4102444800,"https://api.openai.com/auth":
      {"chatgpt_plan_type":"plus","chatgpt_account_id":"dummy","chatgpt_user_id":"dummy"}}'
    local token
    token=e30.$(printf %s "$claims" | basenc --base64url -w0 | tr -d =).dummy
    cat >"$HOME/.codex/auth.json" <<JSON
{"auth_mode": "chatgpt", "last_refresh": "$(date -u +%FT%TZ)", "tokens":
  {"id_token": "$token", "access_token": "$token", "refresh_token": "dummy", "account_id": "dummy"}}
JSON
    export CODEX_REFRESH_TOKEN_URL_OVERRIDE=$url/oauth/token
  else
    echo '{"auth_mode": "apikey", "OPENAI_API_KEY": "dummy"}' >"$HOME/.codex/auth.json"
  fi
}

configure_opencode() {
  export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 \
    OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 npm_config_offline=true
  local options="{\"baseURL\": \"$url/v1\", \"apiKey\": \"dummy\"}"
  cat >"$HOME/.config/opencode/opencode.json" <<JSON
{
  "model": "mock/model", "autoupdate": false, "share": "disabled",
  "enabled_providers": ["mock", "anthropic", "openai"],
  "provider": {
    "anthropic": {"options": $options},
    "openai": {"options": $options},
    "mock": {"npm": "@ai-sdk/openai-compatible", "options": $options, "models": {"model": {}}}
  }
}
JSON
}

configure_gemini() {
  export GOOGLE_GEMINI_BASE_URL=$url GEMINI_API_KEY=dummy
  local attempts=
  if [[ $retries != default ]]; then attempts=", \"maxAttempts\": $((retries + 1))"; fi
  cat >"$HOME/.gemini/settings.json" <<JSON
{
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false$attempts},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false},
  "security": {"auth": {"selectedType": "gemini-api-key"}}
}
JSON
}

configure_qwen() {
  cat >"$HOME/.qwen/.env" <<ENV
OPENAI_BASE_URL=$url/v1
OPENAI_API_KEY=dummy
ENV
  local limit=
  if [[ $retries != default ]]; then limit="\"maxRetries\": $retries"; fi
  cat >"$HOME/.qwen/settings.json" <<JSON
{
  "general": {"enableAutoUpdate": false},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false},
  "security": {"auth": {"selectedType": "openai"}},
  "model": {"name": "model", "generationConfig": {$limit}}
}
JSON
}

configure_copilot() {
  export COPILOT_OFFLINE=true COPILOT_AUTO_UPDATE=false COPILOT_MODEL=model \
    COPILOT_PROVIDER_BASE_URL=$url/v1 COPILOT_PROVIDER_API_KEY=dummy
}

configure_command_code() {
  export CMD_LOCAL_ONLY=1 DO_NOT_TRACK=1 COMMAND_CODE_API_KEY=dummy
  mkdir "$HOME/.commandcode"
  echo '{"model": "mock/model"}' >"$HOME/.commandcode/config.json"
  cat >"$HOME/.commandcode/providers.json" <<JSON
{"provider": {"mock": {"baseURL": "$url/v1", "apiKey": "\$COMMAND_CODE_API_KEY", "models": {"model": {}}}}}
JSON
}

configure_grok() {
  export XAI_API_KEY=dummy GROK_DISABLE_AUTOUPDATER=1 GROK_TELEMETRY_ENABLED=0
  export GROK_MODELS_BASE_URL=$url/v1
  local limit=
  if [[ $retries != default ]]; then limit="max_retries = $retries"; fi
  mkdir "$HOME/.grok"
  cat >"$HOME/.grok/config.toml" <<TOML
models.default = "mock"

[model.mock]
model = "model"
base_url = "$url/v1"
env_key = "XAI_API_KEY"
$limit
TOML
}

configure_claude
configure_codex
configure_opencode
configure_gemini
configure_qwen
configure_copilot
configure_command_code
configure_grok

# Drop the capabilities that were kept only to bring loopback up.
if ((EUID != 0)); then set -- setpriv --inh-caps=-all --ambient-caps=-all "$@"; fi

# A background job would otherwise lose stdin and ignore SIGINT and SIGQUIT.
env --default-signal=INT,QUIT "$@" <&0 &
command_pid=$!
for signal in HUP INT TERM; do
  # shellcheck disable=SC2064  # Both values are meant to expand now.
  trap "kill -$signal $command_pid 2>/dev/null || true" "$signal"
done
# A forwarded signal ends `wait` early, so wait until the command is really gone.
while kill -0 "$command_pid" 2>/dev/null; do wait "$command_pid" 2>/dev/null || true; done
wait "$command_pid"
