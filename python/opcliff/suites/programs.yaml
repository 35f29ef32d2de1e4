# Publicly reported faults that need more than one forward call on fresh, separate inputs.
# Each id starts with the runtime that has the fault. docs/programs.md lists the reports.
version: 2
tests:
  - id: executorch_layout_changes_between_calls
    inputs:
      x: {shape: [1, 3, 2, 2], dtype: float32}
    graph:
      - {op: aten::add.Tensor, args: [$x, 1]}
    later_calls:
      - x: {shape: [1, 3, 2, 2], dtype: float32, layout: channels_last}

  - id: executorch_one_channel_last
    inputs:
      x: {shape: [1, 1, 3, 5], dtype: float32, layout: channels_last}
    graph:
      - {module: {path: torch.nn.Conv2d, args: [1, 2, 1]}, args: [$x]}

  - id: inductor_view_of_overlapping_input
    inputs:
      rows: {shape: [3, 2], dtype: float32, storage: table}
      rest: {shape: [2, 2], dtype: float32, storage: table, offset: 2}
    graph:
      - {op: aten::neg_, args: [$rows]}
      - {op: aten::select.int, args: [$rest, 0, 0]}

  - id: inductor_attention_over_heads
    inputs:
      q: {shape: [2, 3, 4, 8], dtype: float32}
      k: {shape: [2, 3, 4, 8], dtype: float32}
      v: {shape: [2, 3, 4, 8], dtype: float32}
    graph:
      - {name: keys, op: aten::transpose.int, args: [$k, -2, -1]}
      - {name: scores, op: aten::matmul, args: [$q, $keys]}
      - {name: scaled, op: aten::div.Tensor, args: [$scores, 4.0]}
      - {name: weights, op: aten::softmax.int, args: [$scaled, 1]}
      - {op: aten::matmul, args: [$weights, $v]}

  - id: inductor_backward_after_buffer_update
    inputs:
      x: {shape: [4], dtype: float32}
      count: {shape: [4], dtype: float32, values: [1, 2, 3, 4], constant: true}
    graph:
      - {name: more, op: aten::add.Tensor, args: [$count, 1]}
      - {name: root, op: aten::sqrt, args: [$more]}
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $root]}
      - op: no_grad
        bodies:
          - graph: [{op: aten::add_.Tensor, args: [$count, 2]}]
    outputs: [$scaled]
    grad: {of: [x]}

  - id: inductor_backward_under_outer_autocast
    inputs:
      x: {shape: [3, 6], dtype: float32}
      w: {shape: [6, 2], dtype: float32}
    graph:
      - op: autocast
        args: [false]
        bodies:
          - graph: [{op: aten::matmul, args: [$x, $w]}]
    autocast: bfloat16
    grad: true

  - id: inductor_copy_before_write
    inputs:
      backup: {shape: [2, 2], dtype: float32}
      state: {shape: [2, 2], dtype: float32}
    graph:
      - {name: source, op: aten::slice.Tensor, args: [$state, 0, 0]}
      - {name: target, op: aten::slice.Tensor, args: [$backup, 0, 0]}
      - {op: aten::copy_, args: [$target, $source]}
      - {op: aten::mul_.Tensor, args: [$state, 2]}

  - id: inductor_copysign_layout
    inputs:
      a: {shape: [2, 5], dtype: float32, strides: [1, 2]}
      b: {shape: [2, 5], dtype: float32}
    graph:
      - {op: aten::copysign.Tensor, args: [$a, $b]}
    compare_strides: true

  - id: inductor_full_of_symbolic_size
    inputs:
      x: {shape: [4], dtype: int64, sweep: [[7]]}
    graph:
      - {name: size, op: aten::sym_size.int, args: [$x, 0]}
      - {name: flags, op: aten::full, args: [[2], $size], kwargs: {dtype: {dtype: bool}}}
      - {name: count, op: aten::sum, args: [$flags]}
      - {name: total, op: aten::sum, args: [$x]}
      - {op: aten::add.Tensor, args: [$count, $total]}

  - id: inductor_product_with_ones_is_its_input
    inputs:
      x: {shape: [4], dtype: float32}
    graph:
      - {name: ones, op: aten::ones_like, args: [$x]}
      - {op: aten::mul.Tensor, args: [$x, $ones]}

  - id: inductor_float_argument_goes_stale
    inputs:
      x: {shape: [2, 4], dtype: float32}
      gain: {number: 0.5}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $gain]}
      - {name: eps, module: {path: operator.add}, args: [$gain, 0.125]}
      - {op: aten::rms_norm, args: [$scaled, [4], null, $eps]}
    later_calls:
      - gain: {number: 0.75}
      - gain: {number: 2.0}
      - gain: {number: 4.0}

  - id: inductor_loop_test_writes_input
    inputs:
      clock: {shape: [1], dtype: float32, init: zeros}
    graph:
      - {op: aten::add_.Tensor, args: [$clock, 1]}
      - {name: start, op: aten::zeros, args: [[]], kwargs: {dtype: {dtype: int64}}}
      - name: turns
        op: while_loop
        args: [$start]
        bodies:
          - inputs: [done]
            graph:
              - {op: aten::add_.Tensor, args: [$clock, 1]}
              - {op: aten::lt.Scalar, args: [$done, 3]}
          - inputs: [before]
            graph: [{op: aten::add.Tensor, args: [$before, 1]}]
      - {name: time, op: aten::clone, args: [$clock]}
    outputs: [$turns, $time]

  - id: onnx_norm_with_broadcasting_scale
    inputs:
      x: {shape: [3, 1], dtype: float32}
      scale: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: squares, op: aten::pow.Tensor_Scalar, args: [$x, 2]}
      - {name: mean, op: aten::mean.dim, args: [$squares, [-1], true]}
      - {name: safe, op: aten::add.Tensor, args: [$mean, 1.0e-6]}
      - {name: root, op: aten::sqrt, args: [$safe]}
      - {name: normed, op: aten::div.Tensor, args: [$x, $root]}
      - {op: aten::mul.Tensor, args: [$scale, $normed]}
