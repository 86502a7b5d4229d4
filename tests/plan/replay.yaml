name: replay-alignment
title: Keep décode-sized replay positions aligned
world: 4  # every node
source: {repo: engine}
vars: {model: ~/models/flash, context: 131072}
env: {NCCL_SOCKET_IFNAME: "${{ node.vars.nic }}"}
inputs: [{path: /models/flash/config.json}, {image: "vllm/vllm-openai:latest"}]
build:
  run: cmake -B build -DFAST=ON && cmake --build build -j
  artifacts: [build/server, build/tests]
  must_log: ["fast path: ON"]
  keep: [build]
  timeout: 1h
serve:
  run: build/server -m ${{ vars.model }} --rank ${{ rank }} --world ${{ world }} --head ${{ head.address }} --port ${{ port }}
  port: 8000
  ready: /health
tripwires:
  topk-bound: 'TOPK-BOUND-VIOL count=(?P<count>\d+) live_n=(?P<live_n>\d+)'
checks:
  unit:   {kind: test, run: "build/tests -tc='*top-k*'", runner: doctest}
  lint:   {kind: findings, run: tools/lint.py, nodes: controller, against: baseline}
  replay: {kind: probe, api: responses, tokens: [10353, 39039], neighbours: 1, tool: true}
  soak:   {kind: soak, duration: 2h, streams: 8, tokens: 39000}
  speed:  {kind: bench, tokens: 2048, output: 128, streams: [1, 8], against: baseline, tolerance: 3%}
  same:   {kind: parity, against: baseline}
arms:
  baseline:
    overlay: {from: candidate, paths: [tests/**]}
    expect:
      unit: fail
      replay: {outcome: fail, cases: [10353, 39039], only: true, log: MissingTritonVariant}
  candidate:
    patches: [fix.patch]
  no_ws_clamp:
    from: candidate
    edits: [{file: src/topk.cu, find: "if (ws < 0) ws = 0;", replace: ""}]
    checks: [unit]
    expect: {unit: fail}
  restored: {from: candidate, rebuild: true, checks: [unit]}
scope: [Only synthetic prompts were used.]
