# Five public faults, in their exact shapes, beside the neighbours that were reported to work.
# docs/five-faults.md says where each one lives. A case whose id ends in _ok is a neighbour.
version: 1

tests:
  # A: Core ML aborts on the GPU, where a reduction takes only axes 0 to 3.
  - id: a_instance_norm_3d
    op:
      type: module
      path: torch.nn.InstanceNorm3d
      args: [256]
      kwargs: {affine: false, track_running_stats: false}
    in: [{type: tensor, shape: [1, 256, 32, 28, 28], dtype: float32, init: normal}]
  - id: a_instance_norm_2d_ok
    op:
      type: module
      path: torch.nn.InstanceNorm2d
      args: [256]
      kwargs: {affine: false, track_running_stats: false}
    in: [{type: tensor, shape: [1, 256, 28, 28], dtype: float32, init: normal}]

  # B: Core ML's fused multiply and sum is wrong past 65,536 elements, for a last axis of 4 to 16.
  - id: b_mul_sum
    inputs:
      x: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_mul_sum_rank_5
    inputs:
      x: {shape: [1, 3, 128, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [1, 3, 128, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_mul_sum_last_axis_16
    inputs:
      x: {shape: [98, 168, 16], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [98, 168, 16], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_add_sum
    inputs:
      x: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::add.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_mul_sum_smaller_ok
    inputs:
      x: {shape: [96, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [96, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_mul_sum_last_axis_3_ok
    inputs:
      x: {shape: [196, 168, 3], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [196, 168, 3], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_mul_sum_last_axis_768_ok
    inputs:
      x: {shape: [128, 768], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [128, 768], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: s, op: aten::sum.dim_IntList, args: [$p, [-1]]}
  - id: b_mul_alone_ok
    inputs:
      x: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
  - id: b_sum_alone_ok
    inputs:
      x: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: s, op: aten::sum.dim_IntList, args: [$x, [-1]]}
  - id: b_as_matmul_ok
    inputs:
      x: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
      y: {shape: [98, 168, 4], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $y]}
      - {name: ones, op: aten::new_ones.default, args: [$p, [4, 1]]}
      - {name: s, op: aten::matmul.default, args: [$p, $ones]}

  # C: a 32-bit index in MPS's col2im wraps past 2^32 elements. The first input takes 16 GiB.
  - id: c_col2im
    inputs:
      x: {shape: [1, 65537, 65537], dtype: float32}
    graph:
      - {name: y, op: aten::col2im.default, args: [$x, [1, 131073], [1, 65537], [1, 1], [0, 0], [1, 1]]}
  - id: c_col2im_smaller_ok
    inputs:
      x: {shape: [1, 1025, 1025], dtype: float32}
    graph:
      - {name: y, op: aten::col2im.default, args: [$x, [1, 2049], [1, 1025], [1, 1], [0, 0], [1, 1]]}

  # D: ExecuTorch's Core ML delegate dies on an int64 output of rank 1 and data-dependent length.
  # It was reported with strict export, which is the backend's option strict=true.
  - id: d_where
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: y, op: aten::where.default, args: [$x]}
  - id: d_nonzero_numpy
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: y, op: aten::nonzero_numpy.default, args: [$x]}
  - id: d_nonzero_squeezed
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: at, op: aten::nonzero.default, args: [$x]}
      - {name: column, op: aten::slice.Tensor, args: [$at, 1, 0, 1]}
      - {name: y, op: aten::squeeze.dims, args: [$column, [1]]}
  - id: d_mask_int64
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: mask, op: aten::gt.Scalar, args: [$x, 0.0]}
      - {name: picked, op: aten::index.Tensor, args: [$x, [$mask]]}
      - {name: whole, op: aten::_to_copy.default, args: [$picked], kwargs: {dtype: {dtype: int64}}}
      - {name: row, op: aten::unsqueeze.default, args: [$whole, 0]}
      - {name: y, op: aten::squeeze.dims, args: [$row, [0]]}
  - id: d_nonzero_two_columns_ok
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: at, op: aten::nonzero.default, args: [$x]}
  - id: d_nonzero_one_column_ok
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: at, op: aten::nonzero.default, args: [$x]}
      - {name: column, op: aten::slice.Tensor, args: [$at, 1, 0, 1]}
  - id: d_mask_float32_ok
    inputs:
      x: {shape: [2, 4], dtype: float32, init: normal}
    graph:
      - {name: mask, op: aten::gt.Scalar, args: [$x, 0.0]}
      - {name: picked, op: aten::index.Tensor, args: [$x, [$mask]]}
      - {name: row, op: aten::unsqueeze.default, args: [$picked, 0]}
      - {name: y, op: aten::squeeze.dims, args: [$row, [0]]}

  # E: ExecuTorch's MPS delegate, embedded in Node.js, dies while binding inputs on one macOS
  # version. Any delegated model would do; run this one through a command backend on each host.
  - id: e_small_delegated_model
    op:
      type: module
      path: torch.nn.Sequential
      args:
        - {type: construct, path: torch.nn.Linear, args: [8, 4]}
        - {type: construct, path: torch.nn.ReLU}
    in: [{type: tensor, shape: [2, 8], dtype: float32, init: normal}]
