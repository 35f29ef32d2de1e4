tests:
  - id: mul_then_sum
    inputs:
      x: {type: tensor, shape: [8, 4], dtype: float32, init: normal}
      y: {type: tensor, shape: [4], dtype: float32, init: normal}
    graph:
      - {name: p, op: "aten::mul.Tensor", args: [$x, $y]}
      - {name: s, op: "aten::sum.dim_IntList", args: [$p, [-1]]}
