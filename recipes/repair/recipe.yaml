name: repair
title: A stop string that is split between two chunks no longer leaks into the reply
world: 1
source: {repo: stops}
checks:
  boundaries: {kind: test, run: python3 stops.py, runner: observations}
arms:
  failure:
    expect: {boundaries: {outcome: fail, cases: [split in two, split in three, text after a false start], only: true}}
  unsuccessful_fix:
    edits: [{file: stops.py, find: "held = 0", replace: "held = int(pending.endswith(stop[0]))"}]
    expect: {boundaries: {outcome: fail, cases: [split in three], why: it holds back only the first character}}
  repair:
    edits:
      - file: stops.py
        find: held = 0
        replace: held = max(n for n in range(len(stop)) if pending.endswith(stop[:n]))
scope: [Chunks are text here. A stop string that is split inside a UTF-8 character is not covered.]
