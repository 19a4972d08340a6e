#compdef outgate
# Completion for outgate(1). The table is made at build time, from outgate's own.

local -a _outgate_commands
#@TABLE@

# Usage: _outgate_listed MEMBER COMMAND...
_outgate_listed() {
	local member=$1
	shift
	compadd -- ${${${(f)"$(outgate $@ --json 2>/dev/null)"}#*\"$member\":\"}%%\"*}
}

_outgate_preset() { _outgate_listed name policy presets }
_outgate_task() { _outgate_listed task list }
_outgate_file() { _files }
_outgate_group() { _groups }
_outgate_text() { _message value }

local typed= operands
local -a options next
while (( CURRENT > 2 )); do
	typed+="$words[2] "
	shift words
	(( CURRENT-- ))
	_outgate_look_up "${typed% }" || continue
	if [[ $operands == command ]]; then
		words[1]=outgate
		_arguments -S -A '-*' : '--help[show this command]' $options '(-)*::command:_normal'
	else
		_arguments -S : '--help[show this command]' $options "*:operand:_outgate_$operands"
	fi
	return
done

# The next word of each command that starts so. A group, such as `policy`, has no summary.
next=(${${(M)_outgate_commands:#$typed*}#$typed})
next=(${next:#[^:]# *} ${${(M)next:#[^:]# *}%% *})
next=(${(u)next})
_describe command next
