# shellcheck shell=bash
# until_true CONDITION: waits up to a minute for a shell condition, and exits with 99 after that.
until_true() {
	local end=$((SECONDS + 60))
	until eval "$1"; do
		((SECONDS < end)) || { echo "never true: $1" >&2 && exit 99; }
		sleep 0.02
	done
}
