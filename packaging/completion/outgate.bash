# Completion for outgate(1). The table is made at build time, from outgate's own.
# shellcheck shell=bash disable=SC2154

#@TABLE@

# Usage: _outgate_offer KIND WORD
_outgate_offer() {
	local names
	case $1 in
	file)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$2")
		;;
	group) names=$(compgen -g) ;;
	preset) names=$(outgate policy presets --json 2>/dev/null | _outgate_member name) ;;
	task) names=$(outgate list --json 2>/dev/null | _outgate_member task) ;;
	esac
	[[ $1 == file ]] || mapfile -t COMPREPLY < <(compgen -W "$names" -- "$2")
	# bash replaces only what follows the last colon, as in python:read.
	__ltrim_colon_completions "$2"
}

# Only plain names pass, since compgen expands what it is given.
_outgate_member() {
	sed -n 's/^{"'"$1"'":"\([A-Za-z0-9._:-]*\)".*/\1/p'
}

# The words that can follow TYPED, the part of a command's name that stands so far.
_outgate_next_words() {
	local row
	for row in "${_outgate_table[@]}"; do
		if [[ $row == "$1"* ]]; then
			row=${row#"$1"}
			echo "${row%%[ |]*}"
		fi
	done | uniq
	echo --help
	[[ $1 ]] || echo --version
}

# Sets `kind` to that of the option's value, and fails if it takes none.
_outgate_value_kind() {
	[[ " $options " =~ \ "$1"=([a-z]+) ]] && kind=${BASH_REMATCH[1]}
}

# From word `at` on, after the command's name.
_outgate_arguments() {
	local kind ended
	for (( ; at < cword; at++)); do
		if [[ ${words[at]} == -- ]]; then
			ended=yes
			((at++))
			break
		elif _outgate_value_kind "${words[at]}"; then
			((++at == cword)) && _outgate_offer "$kind" "$cur" && return
		elif [[ ${words[at]} != -* && $operands == command ]]; then
			ended=yes
			break
		fi
	done
	if [[ ! $ended && $cur == --*=* ]]; then
		_outgate_value_kind "${cur%%=*}" && _outgate_offer "$kind" "${cur#*=}"
	elif [[ ! $ended && $cur == -* ]]; then
		mapfile -t COMPREPLY < <(compgen -W "${options//=+([a-z])/}" -- "$cur")
	elif [[ $operands == command ]]; then
		_outgate_wrapped "$at"
	else
		_outgate_offer "$operands" "$cur"
	fi
}

# COMP_WORDS is split at = and :, and `words` is not.
_outgate_wrapped() {
	local before offset=0
	printf -v before %s "${words[@]:0:$1}"
	while [[ $before && $offset -lt $COMP_CWORD ]]; do
		before=${before#"${COMP_WORDS[offset++]}"}
	done
	_command_offset "$offset"
}

_outgate() {
	# shellcheck disable=SC2034
	local cur prev words cword typed='' at row name operands options
	_init_completion -n =: || return
	for ((at = 1; at < cword; )); do
		typed+="${words[at++]} "
		for row in "${_outgate_table[@]}"; do
			IFS='|' read -r name operands options <<<"$row"
			if [[ $typed == "$name " ]]; then
				_outgate_arguments
				return
			fi
		done
	done
	mapfile -t COMPREPLY < <(compgen -W "$(_outgate_next_words "$typed")" -- "$cur")
}

complete -F _outgate outgate
