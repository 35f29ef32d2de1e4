tests:
  - id: softmax_rows
    inputs:
      x: {shape: [4, 1000], dtype: float32, init: normal}
    graph:
      - {name: y, op: aten::softmax.int, args: [$x, -1]}

  - id: sum_in_cells
    inputs:
      x: {shape: [1, 2, 8, 8], dtype: float32, init: normal}
    graph:
      - {name: y, op: aten::avg_pool2d.default, args: [$x, [4, 4]], kwargs: {divisor_override: 1}}

  - id: transposed_product
    inputs:
      w: {shape: [8, 8], dtype: float32, init: normal}
      x: {shape: [8], dtype: float32, init: normal}
    graph:
      - {name: t, op: aten::permute.default, args: [$w, [1, 0]]}
      - {name: y, op: aten::mv.default, args: [$t, $x]}
