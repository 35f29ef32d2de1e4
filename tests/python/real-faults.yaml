# Cases that some version of a real backend gets wrong. An id starts with that backend.
tests:
  # pytorch report 186146
  - id: onnx_masked_scatter
    inputs:
      x: {type: tensor, shape: [3, 2], dtype: float32, init: full, value: -1.0}
      m: {type: tensor, shape: [3, 1], dtype: bool, values: [true, false, true]}
      s: {type: tensor, shape: [2, 2], dtype: float32, values: [10, 20, 30, 40]}
    graph:
      - {name: y, op: 'aten::masked_scatter.default', args: [$x, $m, $s]}

  # pytorch report 183546
  - id: onnx_bilinear_aa
    inputs:
      x: {type: tensor, shape: [1, 1, 6, 6], dtype: float32, init: arange}
    graph:
      - {name: y, op: 'aten::_upsample_bilinear2d_aa.vec', args: [$x, [3, 3], false, null]}

  # onnxscript report 3008
  - id: onnx_mean_dtype
    inputs:
      x: {type: tensor, shape: [4], dtype: float32, values: [1, 2, 4, 8]}
    graph:
      - {name: y, op: 'aten::mean.default', args: [$x], kwargs: {dtype: {dtype: float64}}}

  # onnx report 5100
  - id: onnx_scatter_mean
    inputs:
      x: {type: tensor, shape: [2], dtype: float32, values: [0, 0]}
      i: {type: tensor, shape: [3], dtype: int64, values: [0, 0, 1]}
      s: {type: tensor, shape: [3], dtype: float32, values: [2, 7, 5]}
    graph:
      - {name: y, op: 'aten::scatter_reduce.two', args: [$x, 0, $i, $s, mean]}

  # onnxruntime report 10514
  - id: onnx_amax_nan
    inputs:
      x: {type: tensor, shape: [2, 3], dtype: float32, values: [1, nan, 3, 4, 5, 6]}
    graph:
      - {name: y, op: 'aten::amax.default', args: [$x, [1]]}

  # onnxruntime report 28462
  - id: onnx_erf_nan
    inputs:
      x: {type: tensor, shape: [9], dtype: float32, values: [0.2, nan, -1, 2, 0, 1, 3, -2, nan]}
    graph:
      - {name: y, op: 'aten::erf.default', args: [$x]}

  # onnxruntime report 28450
  - id: onnx_sum_large
    inputs:
      x: {type: tensor, shape: [4096, 4096], dtype: float32, init: full, value: 0.3}
    graph:
      - {name: y, op: 'aten::sum.default', args: [$x]}

  # onnxruntime report 24737
  - id: onnx_pad_maxpool
    inputs:
      x: {type: tensor, shape: [1, 1, 2, 2], dtype: float32, values: [-1, -2, -3, -4]}
    graph:
      - {name: p, op: 'aten::constant_pad_nd.default', args: [$x, [1, 1, 1, 1], 0.0]}
      - {name: y, op: 'aten::max_pool2d.default', args: [$p, [2, 2], [2, 2]]}

  # onnxruntime report 32369
  - id: onnx_mod_intmin
    inputs:
      a: {type: tensor, shape: [2], dtype: int32, values: [7, -2147483648]}
      b: {type: tensor, shape: [2], dtype: int32, values: [3, -1]}
    graph:
      - {name: y, op: 'aten::remainder.Tensor', args: [$a, $b]}

  - id: onnx_pool_divisor
    inputs:
      x: {type: tensor, shape: [1, 1, 2, 2], dtype: float32, values: [1, 2, 3, 4]}
    graph:
      - {name: out, op: 'aten::avg_pool2d.default', args: [$x, [2, 2], [2, 2], [0, 0], false, true, 2]}

  - id: onnx_addmm_empty
    inputs:
      c: {type: tensor, shape: [1, 2], dtype: float32, values: [2, 4]}
      a: {type: tensor, shape: [1, 0], dtype: float32, init: normal}
      b: {type: tensor, shape: [0, 2], dtype: float32, init: normal}
    graph:
      - {name: out, op: 'aten::addmm.default', args: [$c, $a, $b], kwargs: {beta: 0.5}}

  - id: onnx_bilinear_empty_batch
    inputs:
      a: {type: tensor, shape: [0, 3], dtype: float32, init: normal}
      b: {type: tensor, shape: [0, 4], dtype: float32, init: normal}
      w: {type: tensor, shape: [5, 3, 4], dtype: float32, init: normal}
    graph:
      - {name: out, op: 'aten::bilinear.default', args: [$a, $b, $w]}

  - id: onnx_layer_norm_long
    inputs:
      x: {type: tensor, shape: [1, 16777216], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: out, op: 'aten::layer_norm.default', args: [$x, [16777216]]}

  # pytorch report 197739
  - id: inductor_argmax_transposed
    inputs:
      x: {type: tensor, shape: [3, 5], dtype: float32, values: [0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
    graph:
      - {name: t, op: 'aten::permute.default', args: [$x, [1, 0]]}
      - {name: m, op: 'aten::mul.Tensor', args: [$t, 3.0]}
      - {name: y, op: 'aten::argmax.default', args: [$m]}

  # pytorch report 184406
  - id: inductor_floordiv_intmin
    inputs:
      a: {type: tensor, shape: [2], dtype: int64, values: [9, -9223372036854775808]}
      b: {type: tensor, shape: [2], dtype: int64, values: [2, -1]}
    graph:
      - {name: y, op: 'aten::floor_divide.default', args: [$a, $b]}

  # pytorch report 187580
  - id: inductor_mul_zero
    inputs:
      x: {type: tensor, shape: [3], dtype: float32, values: [inf, 2, nan]}
    graph:
      - {name: y, op: 'aten::mul.Tensor', args: [$x, 0]}

  # pytorch report 197829
  - id: inductor_shift_inplace
    inputs:
      x: {type: tensor, shape: [5, 3], dtype: float32, init: arange}
    graph:
      - {name: a, op: 'aten::slice.Tensor', args: [$x, 0, 0, 4]}
      - {name: c, op: 'aten::clone.default', args: [$a]}
      - {name: b, op: 'aten::slice.Tensor', args: [$x, 0, 1, 5]}
      - {name: w, op: 'aten::copy_.default', args: [$b, $c]}
      - {name: y, op: 'aten::clone.default', args: [$x]}

  # pytorch report 191499
  - id: inductor_uint8_min
    inputs:
      x: {type: tensor, shape: [20], dtype: uint8, values: [40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59]}
    graph:
      - {name: y, op: 'aten::amin.default', args: [$x, [0]]}

  # executorch report 11683
  - id: executorch_add_alpha
    inputs:
      a: {type: tensor, shape: [2], dtype: float32, values: [1, 2]}
      b: {type: tensor, shape: [2], dtype: float32, values: [4, 8]}
    graph:
      - {name: y, op: 'aten::add.Tensor', args: [$a, $b], kwargs: {alpha: 3}}

  # openvino report 35837
  - id: openvino_cumsum_int64
    inputs:
      x: {type: tensor, shape: [3], dtype: int64, values: [1, 6000000000, 2]}
    graph:
      - {name: y, op: 'aten::cumsum.default', args: [$x, 0]}

  - id: cuda_layer_norm_past_2_32
    inputs:
      x: {type: tensor, shape: [262208, 4, 64, 64], dtype: float16, init: normal}
    graph:
      - {name: out, op: 'aten::layer_norm.default', args: [$x, [64]]}
