# The tour: `sparkqual demo`. The engine is a toy (see engine/README.md), but nothing here is simulated:
# its ranks share every step over sockets, and the bug is in its code.
name: tour
title: "Toy engine: keep small prefill chunks aligned"

source:
  repo: engine

vars: {port: 8000, mesh_port: 29501, power_cut_at: 0, seconds_down: 0.5}
env: {TOY_SECONDS_DOWN: "${{ vars.seconds_down }}"}

build:
  run: python3 build.py
  artifacts: [build/toy.pyz]
  must_log: ["modules into build/toy.pyz"]

serve:
  run: >-
    python3 build/toy.pyz --rank ${{ rank }} --world ${{ world }} --head ${{ head.address }}
    --mesh-port ${{ vars.mesh_port }} --port ${{ port }} --power-cut-at ${{ vars.power_cut_at }}
  port: ${{ vars.port }}
  ready: /health
  timeout: 1m

tripwires:
  topk-bound: 'TOPK-BOUND-VIOL count=(?P<count>\d+) live_n=(?P<live_n>\d+)'

checks:
  unit:
    kind: test
    run: cd build && PYTHONPATH=toy.pyz python3 -m toy.unit
    runner: observations
  lengths:
    kind: probe
    api: responses
    tokens: [1027, 2063]
    neighbours: 1
    warm_prefix: {2063: 1900}
    tool: true
    stall: 30s
  same: {kind: parity, against: baseline, tokens: [64, 600], output: 16, logprobs: 0}

arms:
  baseline:
    expect:
      unit: {outcome: fail, cases: [3 rows, 15 rows], only: true}
      lengths: {outcome: fail, cases: [1027, 2063], only: true, log: MisalignedLoad}
  candidate:
    patches: [align-small-chunks.patch]
    # On the built-in cluster, the last node reboots in the middle of this request, once. Real nodes do not.
    vars: {power_cut_at: 2063}
  rows_not_moved:
    from: candidate
    edits: [{file: toy/layout.py, find: "return rows + [0] * start, 0", replace: "return [0] * start + rows, 0"}]
    checks: [unit]
    expect:
      unit: {outcome: fail, why: "the load is aligned, but reads the padding"}

scope:
  - The engine is a toy, not a language model.
  - Only synthetic prompts were used.
