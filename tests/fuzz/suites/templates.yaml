dims: {N: 3}
presets:
  x: {type: tensor, shape: [N, 2], dtype: float32, init: uniform, low: -1, high: 1}
  i: {type: const_tensor, shape: [2], dtype: int64, value: [0, 1]}
tests:
  - {id: a, op: aten::index_select, in: [{ref: x}, {type: const, value: 0}, {ref: i}]}
  - {id: b, op: aten::add, in: [{ref: x}, {type: scalar, kind: float}], kwargs: {alpha: {type: const, value: 2}}}
  - id: c
    op: {type: template_module, path: torch.nn.Linear, vars: {k: [1, N]}, args: [2, {var: k}]}
    in: [{ref: x}]
  - id: d
    inputs:
      v: {shape: [2], dtype: complex64, values: [[1, .nan], "1+2j"], constant: true}
      s: {shape: [4], dtype: int8, sweep: [[2], [9]], sprinkle: [-128]}
    graph: [{name: y, op: aten::cat, args: [[$v, $s], $$text, {dtype: bool}]}]
    outputs: [$y.0]
