# For cron, which then mails only when something went wrong:
#   0 2 * * * sparkqual run nightly-soak --hosts ~/hosts.yaml --set log=~/engine.log --quiet
#
# It attaches to the server that is already on the head's port, and never stops it.
# This has not been run with a real engine, only with the toy one.
name: nightly-soak
title: A nightly soak of the server that is already running

vars:
  log:    # the engine's log, at the same path on every node
  port: 8000
  model: ""    # default: the first that the server lists
  duration: 2h
  streams: 8
  tokens: 8192

serve:
  port: ${{ vars.port }}
  model: ${{ vars.model }}
  logs: ["${{ vars.log }}"]    # for a container: [{run: docker logs -f --tail 0 NAME}]
  timeout: 2m

tripwires:
  cuda: illegal memory access|misaligned address|device-side assert
  # The user must be able to read the kernel log, which `sparkqual doctor` checks. Otherwise the soak is incomplete.
  xid: {pattern: 'NVRM: Xid \(.*?\): (?P<code>\d+)', log: kernel}

checks:
  agents: {kind: soak, duration: "${{ vars.duration }}", streams: "${{ vars.streams }}", tokens: "${{ vars.tokens }}"}

scope: [Only synthetic conversations were used. Other clients may have been using the server.]
