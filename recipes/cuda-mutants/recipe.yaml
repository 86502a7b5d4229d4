# sparkqual run cuda-mutants --set repo=~/engine --set ref=main --set patch=fix.patch --set target=test_kernels
#
# The patch holds a fix and its tests. Each hunk of the fix is reverted in turn, on whichever node is free, and the
# tests must notice. This has not been run with CUDA, only with a plain C++ project.
name: cuda-mutants
title: A CUDA test binary, and a mutant for each hunk of the fix

source: {repo: "${{ vars.repo }}", ref: "${{ vars.ref }}"}

vars:
  repo:
  ref:
  patch:
  target:    # the CMake target of the test binary
  filter: []    # such as "-tc=*top-k*" for doctest. One that matches nothing is never a pass.
  cmake_args: [-DCMAKE_BUILD_TYPE=Release, -DCMAKE_CUDA_ARCHITECTURES=121a]
  gpu_check: [nvidia-smi, -L]
  jobs: 4    # a wide compile can exhaust a node's memory

build:
  run: |
    cmake -B build -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$PWD/build/bin" ${{ vars.cmake_args }}
    cmake --build build --target ${{ vars.target }} -j ${{ vars.jobs }}
  artifacts: ["build/bin/${{ vars.target }}"]
  keep: [build]

checks:
  unit:
    kind: test
    requires: ${{ vars.gpu_check }}    # without a GPU, many suites skip their cases and say they passed
    run: build/bin/${{ vars.target }} ${{ vars.filter }}

arms:
  candidate:
    patches: ["${{ vars.patch }}"]
    mutate: {paths: ["!**/test*", "!**/*_test.*", "!**/CMakeLists.txt", "!**/*.md"]}
  # A mutant of your own:
  # no_clamp:
  #   from: candidate
  #   edits: [{file: src/topk.cu, find: "if (ws < 0) ws = 0;", replace: ""}]
  #   expect: {unit: fail}
  restored: {from: candidate, rebuild: true}
