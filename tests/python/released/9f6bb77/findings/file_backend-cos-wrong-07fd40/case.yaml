version: 1
tests:
  - id: scaled_cos
    inputs:
      x: {type: tensor, shape: [16], dtype: float32, values: [-1.0, -2.0, 3.0, -4.0, -5.0, 6.0, -7.0, 8.0, -9.0, 10.0, 11.0, 12.0, 13.0, 14.0, -15.0, -16.0]}
    graph:
      - {name: y, op: aten::cos.default, args: [$x]}
    outputs: [$y]
