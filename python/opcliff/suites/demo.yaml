# A tour of opcliff: ordinary cases that a backend should get right, and small cases that ONNX
# Runtime or its exporter has got wrong. Those pass too, once the installed version has the fix.
version: 1

presets:
  image: {type: tensor, shape: [1, 3, 16, 16], dtype: float32, init: normal}
  tokens: {type: tensor, shape: [2, 4, 16, 32], dtype: float32, init: normal}

tests:
  - id: softmax
    op: aten::softmax.int
    in: [{ref: tokens}, {type: const, value: -1}]

  - id: attention
    op: aten::scaled_dot_product_attention
    in: [{ref: tokens}, {ref: tokens}, {ref: tokens}]

  - id: conv
    op:
      type: template_module
      path: torch.nn.Conv2d
      vars: {kernel: [1, 3], stride: [1, 2]}
      args: [3, 8, {var: kernel}, {var: stride}]
    in: [{ref: image}]

  - id: long_matmul
    inputs:
      a: {shape: [4, 4096], dtype: float32}
      b: {shape: [4096, 4], dtype: float32}
    graph:
      - {name: y, op: aten::mm.default, args: [$a, $b]}

  - id: gelu_then_norm
    inputs:
      x: {ref: tokens}
    graph:
      - {name: g, op: aten::gelu.default, args: [$x]}
      - {name: y, op: aten::layer_norm.default, args: [$g, [32]]}

  - id: top_three_with_ties
    inputs:
      x: {shape: [4, 12], dtype: float32, init: randint, low: 0, high: 3}
    graph:
      - {name: y, op: aten::topk.default, args: [$x, 3]}

  - id: positive_positions
    inputs:
      x: {shape: [5, 5], dtype: float32}
    graph:
      - {name: positive, op: aten::gt.Scalar, args: [$x, 0]}
      - {name: y, op: aten::nonzero.default, args: [$positive]}

  - id: pool_with_divisor
    inputs:
      x: {ref: image}
    graph:
      - {name: y, op: aten::avg_pool2d.default, args: [$x, [3, 3]], kwargs: {divisor_override: 4}}

  - id: pad_then_max_pool
    inputs:
      x: {shape: [1, 2, 6, 6], dtype: float32, init: uniform, low: -2, high: -1}
    graph:
      - {name: padded, op: aten::constant_pad_nd.default, args: [$x, [1, 1, 1, 1], 0.0]}
      - {name: y, op: aten::max_pool2d.default, args: [$padded, [2, 2]]}

  - id: max_with_nan
    inputs:
      x: {shape: [2, 4], dtype: float32, values: [3, .nan, 5, 1, 2, 7, 1, 8]}
    graph:
      - {name: y, op: aten::amax.default, args: [$x, [1]]}

  - id: antialiased_resize
    inputs:
      x: {ref: image}
    graph:
      - {name: y, op: aten::_upsample_bilinear2d_aa.vec, args: [$x, [5, 5], false, null]}

  - id: log_sigmoid
    inputs:
      x: {shape: [1000], dtype: float32, init: uniform, low: -9, high: 9}
    graph:
      - {name: y, op: aten::log_sigmoid.default, args: [$x]}

  - id: empty_batch
    inputs:
      a: {shape: [0, 2], dtype: float32}
      b: {shape: [0, 3], dtype: float32}
      w: {shape: [4, 2, 3], dtype: float32}
    graph:
      - {name: y, op: aten::bilinear.default, args: [$a, $b, $w]}
