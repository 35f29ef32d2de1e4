version: 1

tests:
  - id: good
    inputs: &layer
      x: {shape: [16, 64], dtype: float32}
      w: {shape: [32, 64], dtype: float32, constant: true}
    graph:
      - {name: h, op: aten::linear.default, args: [$x, $w]}
      - {name: y, op: aten::relu.default, args: [$h]}

  # Held against `good`, a right result of this one is wrong.
  - id: other
    inputs: *layer
    graph:
      - {name: h, op: aten::linear.default, args: [$x, $w]}
      - {name: y, op: aten::sigmoid.default, args: [$h]}

  # Large enough to travel as shared memory of its own, in both directions.
  - id: large
    inputs:
      x: {shape: [1024, 1025], dtype: float32}
    graph:
      - {name: y, op: aten::neg.default, args: [$x]}

  # One block of values, mapped over and over.
  - id: giant
    inputs:
      x: {shape: [134217729], dtype: int8}
    graph:
      - {name: y, op: aten::max.default, args: [$x]}
