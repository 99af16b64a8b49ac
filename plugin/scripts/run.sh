#!/bin/sh
# Finds memhost, and runs it for the plugin. Usage: run.sh mcp|start|hook|end
# hooks.json turns any failure into status 1, because 2 would block the agent.

advice="The memhost plugin cannot find the memhost command, so nothing is remembered. \
In a clone of memhost, run pipx install '.[mcp]' or uv tool install '.[mcp]'. Then restart Claude Code."

# pipx and uv install here, and an agent that a desktop starts may not have it on its PATH.
PATH=$PATH:$HOME/.local/bin

if ! command -v memhost >/dev/null; then
    case $1 in
        mcp) echo "$advice" >&2; exit 1 ;;
        start) printf '{"systemMessage": "%s"}\n' "$advice" ;;
    esac
    cat >/dev/null
    exit 0
fi

case $1 in
    mcp) exec memhost mcp --by-repository --tools core ;;
    end)
        # A plugin gets only 1.5 seconds at a session's end, so this does not wait.
        event=$(cat)
        (printf '%s' "$event" | nohup memhost hook --by-repository) >/dev/null 2>&1 &
        ;;
    *) exec memhost hook --by-repository ;;
esac
