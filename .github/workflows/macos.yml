name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4

      - name: Build and test
        run: make test

      # What Apple's runtimes do with these cases is worth having even when a test has failed.
      - name: Run the five faults
        if: ${{ !cancelled() }}
        run: >-
          .venv/bin/opcliff run five-faults
          --backends coreml_cpu_fp32,coreml_gpu_fp32,coreml_any_fp32,torch_mps_fp32,executorch_coreml_fp32
          --fail-on none --results five-faults.jsonl

      - name: Upload the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: five-faults-${{ matrix.os }}
          path: |
            five-faults.jsonl
            .opcliff/
          include-hidden-files: true
