version: 1
dims: {N: 24}
presets:
  rows: {shape: [3, N], dtype: float32, init: uniform, low: -1, high: 1}
tests:
  - id: scaled_cos
    inputs:
      x: {ref: rows}
      w: {shape: [3, 1], dtype: float32, values: [0.5, 1, -2], constant: true}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $w]}
      - {name: y, op: aten::cos.default, args: [$scaled]}
  - id: short_cos
    inputs:
      x: {shape: [5], dtype: float32}
    graph:
      - {name: y, op: aten::cos.default, args: [$x]}
  - id: linear
    op: {type: module, path: torch.nn.Linear, args: [24, 4]}
    in: [{ref: rows}]
