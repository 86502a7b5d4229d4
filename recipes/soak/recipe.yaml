# `sparkqual demo soak`. Every reply of the baseline is fluent and ends well. Only a line in the ranks' logs says
# that, once a conversation outgrew a bound, the toy engine stopped reading all of it.
name: soak
title: "Toy engine: capture the top-k stride again when the context outgrows it"

source:
  repo: ../tour/engine
  patches: [../tour/align-small-chunks.patch]

vars: {port: 8000, mesh_port: 29501}

build:
  run: python3 build.py
  artifacts: [build/toy.pyz]
  must_log: ["modules into build/toy.pyz"]

serve:
  run: >-
    python3 build/toy.pyz --rank ${{ rank }} --world ${{ world }} --head ${{ head.address }}
    --mesh-port ${{ vars.mesh_port }} --port ${{ port }}
  port: ${{ vars.port }}
  ready: /health
  timeout: 1m

tripwires:
  topk-bound: 'TOPK-BOUND-VIOL count=(?P<count>\d+) live_n=(?P<live_n>\d+) baked_stride=(?P<baked_stride>\d+)'

checks:
  # The first turn of each conversation is under the bound of 4,096 tokens, and the second is over it.
  agents: {kind: soak, duration: 2s, streams: 4, tokens: 4060, output: 32, turns: 4, stall: 30s}

arms:
  baseline:
    expect:
      agents: {outcome: fail, log: TOPK-BOUND-VIOL}
  candidate:
    patches: [recapture-stride.patch]

scope:
  - The engine is a toy, not a language model.
  - A real soak runs for hours; this one runs for two seconds.
