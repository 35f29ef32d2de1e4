name: Wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Build the wheel
        run: |
          python -m pip install cibuildwheel==4.4.0
          python -m cibuildwheel --output-dir dist

      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

      - name: Install it
        env:
          EXTRAS: ${{ runner.os == 'macOS' && 'onnx,executorch,coreml' || 'onnx' }}
        run: python -m pip install --constraint constraints.txt "$(echo dist/*.whl)[$EXTRAS]"

      - name: Self-test
        run: opcliff selftest --output results/selftest.json

      # What Apple's runtimes do with these cases is worth having even after a failed self-test.
      # A hosted runner may have no working GPU, so each backend is asked first.
      - name: Run the five faults
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: |
          backends=coreml_cpu_fp32
          for name in coreml_gpu_fp32 coreml_any_fp32 coreml_any_fp16 torch_mps_fp32 \
            'executorch_coreml_fp32[strict=true]'; do
            if opcliff backends "$name"; then backends="$backends,$name"; fi
          done
          opcliff run five-faults --backends "$backends" --fail-on none \
            --store results/five-faults.sqlite --results results/five-faults.jsonl

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.os }}
          path: results/

  test-on-macos:
    runs-on: macos-26
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - run: make test
