# Claude Code, with an API key or a token from `claude setup-token`.
program claude
use anthropic
secret ANTHROPIC_API_KEY api.anthropic.com:443 header=x-api-key
secret ANTHROPIC_AUTH_TOKEN api.anthropic.com:443 header=Authorization
secret CLAUDE_CODE_OAUTH_TOKEN api.anthropic.com:443 header=Authorization

# No updates, telemetry, error reports or plugins, which would all be denied.
env CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
env CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1

state CLAUDE_CONFIG_DIR
# The first start would otherwise ask for a login.
seed CLAUDE_CONFIG_DIR/.claude.json {"hasCompletedOnboarding": true}
