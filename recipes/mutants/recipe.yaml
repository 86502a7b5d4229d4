# Needs a C++17 compiler, make and doctest (`apt install g++ make doctest-dev`, or `brew install doctest`).
name: mutants
title: The block pool's tests notice each guard being taken away
world: 1
source: {repo: pool}
build: {run: make, artifacts: [build/tests], keep: [build]}
checks:
  unit: {kind: test, run: "build/tests -tc='pool*'", runner: doctest, min_cases: 4}
arms:
  candidate: {}
  no_round_up:
    from: candidate
    edits: [{file: pool.cpp, find: "(tokens + block_size_ - 1) / block_size_", replace: "tokens / block_size_"}]
    expect: {unit: {outcome: fail, cases: [pool rounds a partial block up], only: true}}
  no_share_count:
    from: candidate
    edits: [{file: pool.cpp, find: "++owners_[block];", replace: "(void)block;"}]
    expect: {unit: {outcome: fail, cases: [pool keeps a shared prefix until its last owner leaves]}}
  no_capacity_check:
    from: candidate
    edits: [{file: pool.cpp, find: "if (needed > available()) return std::nullopt;", replace: ""}]
    expect: {unit: {outcome: fail, log: SIGABRT}}
  no_reserve:
    from: candidate
    edits: [{file: pool.cpp, find: "table.reserve(needed);", replace: ""}]
    expect: {unit: {outcome: pass, why: it only saves reallocations}}
  restored: {from: candidate, rebuild: true}
scope: [The pool is a small model of a paged KV cache. It runs on the CPU and holds no tensors.]
