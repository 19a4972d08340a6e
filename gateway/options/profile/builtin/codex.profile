# Codex, with an API key.
program codex
use openai
secret OPENAI_API_KEY api.openai.com:443 header=Authorization

state CODEX_HOME
# Its own sandbox needs a user namespace, which cannot be made inside outgate's.
seed CODEX_HOME/config.toml sandbox_mode = "danger-full-access"
seed CODEX_HOME/config.toml check_for_update_on_startup = false
seed CODEX_HOME/config.toml analytics.enabled = false
seed CODEX_HOME/config.toml features.plugins = false
# A provider takes the key from the variable, with no login.
seed CODEX_HOME/config.toml model_provider = "outgate"
seed CODEX_HOME/config.toml [model_providers.outgate]
seed CODEX_HOME/config.toml name = "OpenAI"
seed CODEX_HOME/config.toml base_url = "https://api.openai.com/v1"
seed CODEX_HOME/config.toml env_key = "OPENAI_API_KEY"
