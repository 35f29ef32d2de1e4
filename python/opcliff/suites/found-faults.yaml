# A small case for each fault of docs/found-faults.md. An id starts with its backend.
version: 2
tests:
  - id: onnx_pool_divisor
    inputs:
      x: {shape: [1, 2, 2], dtype: float32, init: arange}
    graph:
      - {name: out, op: 'aten::avg_pool2d.default', args: [$x, [2, 2], [2, 2], [0, 0], false, true, 1]}
  - id: onnx_label_smoothing
    inputs:
      x: {shape: [2, 2], dtype: float32, values: [-1, -2, 3, 4]}
      y: {shape: [2], dtype: int64, values: [1, 0]}
    graph:
      - {name: out, op: 'aten::cross_entropy_loss.default', args: [$x, $y, null, 1, -100, 0.1]}
  - id: onnx_argmax_keepdim
    inputs:
      x: {shape: [2, 3], dtype: float32}
    graph:
      - {name: out, op: 'aten::argmax.default', args: [$x, null, true]}
  - id: onnx_norm_keepdim
    inputs:
      x: {shape: [3], dtype: float32}
    graph:
      - {name: out, op: 'aten::linalg_vector_norm.default', args: [$x, 2, null, true]}
  - id: onnx_batch_norm_training
    inputs:
      x: {shape: [4, 2], dtype: float32}
      y: {shape: [2], dtype: float32, values: [0, 0]}
      z: {shape: [2], dtype: float32, values: [1, 1]}
    graph:
      - {name: out, op: 'aten::batch_norm.default', args: [$x, null, null, $y, $z, true, 0.5, 0.00001, false]}
  - id: onnx_elu_input_scale
    inputs:
      x: {shape: [2], dtype: float32, values: [-1, 3]}
    graph:
      - {name: out, op: 'aten::elu.default', args: [$x, 1, 1, 0.5]}
  - id: onnx_scatter_mean
    inputs:
      x: {shape: [2], dtype: float32, values: [0, 0]}
      y: {shape: [3], dtype: int64, values: [0, 0, 1]}
      z: {shape: [3], dtype: float32, values: [2, 7, 5]}
    graph:
      - {name: out, op: 'aten::scatter_reduce.two', args: [$x, 0, $y, $z, mean]}
  - id: onnx_antialias
    inputs:
      x: {shape: [1, 1, 9, 9], dtype: float32}
    graph:
      - {name: out, op: 'aten::_upsample_bilinear2d_aa.vec', args: [$x, null, false, [0.75, 0.75]]}
  - id: onnx_atan2_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [0]}
      y: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::atan2.default', args: [$x, $y]}
  - id: onnx_signbit_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [-0.0]}
    graph:
      - {name: out, op: 'aten::signbit.default', args: [$x]}
  - id: onnx_transpose_mv
    inputs:
      x: {shape: [2, 2], dtype: float32, init: arange}
      y: {shape: [2], dtype: float32, values: [-5, -6]}
    graph:
      - {name: t, op: 'aten::permute.default', args: [$x, [1, 0]]}
      - {name: out, op: 'aten::mv.default', args: [$t, $y]}
  - id: onnx_clamp_twice
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: t, op: 'aten::hardtanh.default', args: [$x, -1, 0.0]}
      - {name: out, op: 'aten::clamp.default', args: [$t, 0.5]}
  - id: onnx_sum_long
    inputs:
      x: {shape: [4194304], dtype: float32, init: full, value: 0.3}
    graph:
      - {name: out, op: 'aten::sum.dim_IntList', args: [$x, [0]]}
  - id: onnx_layer_norm_long
    inputs:
      x: {shape: [1, 16777216], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: out, op: 'aten::layer_norm.default', args: [$x, [16777216]]}
  - id: onnx_fft_odd_length
    inputs:
      x: {shape: [2049], dtype: float32, init: uniform, low: 0, high: 1}
    graph:
      - {name: out, op: 'aten::fft_rfft.default', args: [$x]}
  - id: onnx_amax_nan
    inputs:
      x: {shape: [3], dtype: float32, values: [-1, -2, nan]}
    graph:
      - {name: out, op: 'aten::amax.default', args: [$x, [0]]}
  - id: onnx_max_pool_nan
    inputs:
      x: {shape: [1, 2], dtype: float32, values: [nan, -1]}
    graph:
      - {name: out, op: 'aten::max_pool1d.default', args: [$x, [2]]}
  - id: onnx_half_scalar
    inputs:
      x: {shape: [3], dtype: float16}
    graph:
      - {name: out, op: 'aten::amin.default', args: [$x, [0]]}
  - id: onnx_shift_uint8
    inputs:
      x: {shape: [1], dtype: uint8, values: [28]}
    graph:
      - {name: out, op: 'aten::bitwise_left_shift.Tensor_Scalar', args: [$x, 2]}
  - id: onnx_mean_empty
    inputs:
      x: {shape: [0], dtype: float32}
    graph:
      - {name: out, op: 'aten::mean.default', args: [$x]}
  - id: onnx_any_empty
    inputs:
      x: {shape: [0], dtype: bool}
    graph:
      - {name: out, op: 'aten::any.dim', args: [$x, 0]}
  - id: onnx_diagonal_inf
    inputs:
      x: {shape: [2, 2], dtype: float32, values: [-1, -2, inf, 3]}
    graph:
      - {name: out, op: 'aten::diagonal.default', args: [$x]}
  - id: onnx_clamp_inf
    inputs:
      x: {shape: [1], dtype: float32, values: [inf]}
    graph:
      - {name: out, op: 'aten::clamp_min.default', args: [$x, 0]}
  - id: onnx_copy_broadcast
    inputs:
      x: {shape: [3], dtype: float32}
      y: {shape: [], dtype: float32}
    graph:
      - {name: out, op: 'aten::copy.default', args: [$x, $y]}
  - id: onnx_float64_scalar
    inputs:
      x: {shape: [4], dtype: float64}
    graph:
      - {name: out, op: 'aten::mul.Scalar', args: [$x, 0.1]}
  - id: onnx_div_int64
    inputs:
      x: {shape: [1], dtype: int64, values: [7301124952]}
      y: {shape: [1], dtype: int64, values: [2]}
    graph:
      - {name: out, op: 'aten::div.Tensor_mode', args: [$x, $y], kwargs: {rounding_mode: trunc}}
  - id: onnx_sum_int64
    inputs:
      x: {shape: [1], dtype: int64, values: [4327443401206916992]}
    graph:
      - {name: out, op: 'aten::sum.dim_IntList', args: [$x, [0]]}
  - id: onnx_baddbmm_beta
    inputs:
      x: {shape: [1, 1, 1], dtype: float32, values: [.inf]}
      a: {shape: [1, 1, 1], dtype: float32, values: [-1]}
      b: {shape: [1, 1, 1], dtype: float32, values: [-2]}
    graph:
      - {name: out, op: 'aten::baddbmm.default', args: [$x, $a, $b], kwargs: {beta: 0}}
  - id: onnx_softmax_dtype
    inputs:
      x: {shape: [2], dtype: float32, values: [-1, -2]}
    graph:
      - {name: out, op: 'aten::softmax.int', args: [$x, 0, {dtype: float64}]}
  - id: onnx_angle_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [.nan]}
    graph:
      - {name: out, op: 'aten::angle.default', args: [$x]}
  - id: onnx_layer_norm_divisor
    inputs:
      x: {shape: [3], dtype: float32, values: [-1, -2, 3]}
      gain: {shape: [3], dtype: float32, values: [-4, -5, -6]}
      shift: {shape: [3], dtype: float32, values: [1, -7, -8]}
    graph:
      - {name: centre, op: 'aten::mean.dim', args: [$x, [-1], true]}
      - {name: centred, op: 'aten::sub.Tensor', args: [$x, $centre]}
      - {name: squares, op: 'aten::pow.Tensor_Scalar', args: [$centred, 2]}
      - {name: spread, op: 'aten::mean.dim', args: [$squares, [-1], true]}
      - {name: safe, op: 'aten::add.Tensor', args: [$spread, 0.00001]}
      - {name: root, op: 'aten::sqrt.default', args: [$safe]}
      - {name: unit, op: 'aten::div.Tensor', args: [$root, $centred]}
      - {name: scaled, op: 'aten::mul.Tensor', args: [$unit, $gain]}
      - {name: out, op: 'aten::add.Tensor', args: [$scaled, $shift]}
  - id: onnx_layer_norm_swapped
    inputs:
      x: {shape: [2], dtype: float32, values: [-1, -2]}
      gain: {shape: [2], dtype: float32, values: [-3, -4]}
      shift: {shape: [2], dtype: float32, values: [0.5, -5]}
    graph:
      - {name: centre, op: 'aten::mean.dim', args: [$x, [-1], true]}
      - {name: centred, op: 'aten::sub.Tensor', args: [$centre, $x]}
      - {name: squares, op: 'aten::pow.Tensor_Scalar', args: [$centred, 2]}
      - {name: spread, op: 'aten::mean.dim', args: [$squares, [-1], true]}
      - {name: safe, op: 'aten::add.Tensor', args: [$spread, 0.00001]}
      - {name: root, op: 'aten::sqrt.default', args: [$safe]}
      - {name: unit, op: 'aten::div.Tensor', args: [$centred, $root]}
      - {name: scaled, op: 'aten::mul.Tensor', args: [$unit, $gain]}
      - {name: out, op: 'aten::add.Tensor', args: [$scaled, $shift]}
  - id: onnx_squeeze_long
    inputs:
      x: {shape: [2], dtype: float32}
    graph:
      - {name: out, op: 'aten::squeeze.dim', args: [$x, -1]}
  - id: onnx_any_uint8
    inputs:
      x: {shape: [2], dtype: uint8, values: [28, 0]}
    graph:
      - {name: out, op: 'aten::any.default', args: [$x]}
  - id: onnx_erfcx_inf
    inputs:
      x: {shape: [1], dtype: float32, values: [.inf]}
    graph:
      - {name: out, op: 'aten::special_erfcx.default', args: [$x]}
  - id: onnx_rms_norm_wide_scale
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
      gain: {shape: [2], dtype: float32, values: [-2, -3]}
    graph:
      - {name: squares, op: 'aten::pow.Tensor_Scalar', args: [$x, 2]}
      - {name: power, op: 'aten::mean.dim', args: [$squares, [-1]]}
      - {name: safe, op: 'aten::add.Tensor', args: [$power, 0.00001]}
      - {name: root, op: 'aten::sqrt.default', args: [$safe]}
      - {name: unit, op: 'aten::div.Tensor', args: [$x, $root]}
      - {name: out, op: 'aten::mul.Tensor', args: [$unit, $gain]}
  - id: onnx_floor_quotient
    inputs:
      x: {shape: [1], dtype: float32, values: [1]}
    graph:
      - {name: out, op: 'aten::div.Tensor_mode', args: [$x, 0.1], kwargs: {rounding_mode: floor}}
  - id: onnx_var_correction
    inputs:
      x: {shape: [2], dtype: float32, values: [1, 3]}
    graph:
      - {name: out, op: 'aten::var.correction', args: [$x], kwargs: {correction: 4}}
  - id: onnx_batch_norm_double
    inputs:
      x: {shape: [1, 1], dtype: float64, values: [-1]}
      mean: {shape: [1], dtype: float64, values: [0.5]}
      variance: {shape: [1], dtype: float64, values: [2]}
    graph:
      - {name: out, op: 'aten::native_batch_norm.default', args: [$x, null, null, $mean, $variance, false, 0.5, 0.1]}
  - id: onnx_ifft_double
    inputs:
      x: {shape: [1, 9], dtype: float64, values: [-1, -2, 3, 4, 5, 6, 7, -8, -9]}
    graph:
      - {name: out, op: 'aten::fft_ifft2.default', args: [$x]}
  - id: onnx_scatter_amax_nan
    inputs:
      x: {shape: [2], dtype: float32, values: [.nan, 3]}
      index: {shape: [1], dtype: int64, values: [0]}
      source: {shape: [1], dtype: float32, values: [1]}
    graph:
      - {name: out, op: 'aten::scatter_reduce.two', args: [$x, 0, $index, $source, amax]}
  - id: onnx_irfft_double
    inputs:
      x: {shape: [4], dtype: float64}
    graph:
      - {name: out, op: 'aten::fft_irfft.default', args: [$x]}
  - id: inductor_col2im_permuted
    inputs:
      x: {shape: [4, 10, 2], dtype: float64}
    graph:
      - {name: t, op: 'aten::permute.default', args: [$x, [2, 1, 0]]}
      - {name: out, op: 'aten::col2im.default', args: [$t, [4, 10], [1, 10], [3, 1], [0, 0], [1, 1]]}
  - id: inductor_argmax_transposed
    inputs:
      x: {shape: [4, 2], dtype: float32, values: [-1, -2, 3, 4, 5, 6, 7, -8]}
    graph:
      - {name: t, op: 'aten::transpose.int', args: [$x, 0, 1]}
      - {name: m, op: 'aten::mul.Tensor', args: [$t, -2.5]}
      - {name: out, op: 'aten::argmin.default', args: [$m]}
  - id: inductor_shift_in_place
    inputs:
      x: {shape: [4, 16], dtype: float32, init: arange}
    graph:
      - {name: r, op: 'aten::slice.Tensor', args: [$x, 0, 0, 3]}
      - {name: h, op: 'aten::clone.default', args: [$r]}
      - {name: p, op: 'aten::slice.Tensor', args: [$x, 0, 1]}
      - {name: out, op: 'aten::copy_.default', args: [$p, $h]}
  - id: inductor_argmax_int8
    inputs:
      x: {shape: [8], dtype: int8, values: [-92, -55, -32, -57, -81, -49, -59, -45]}
    graph:
      - {name: out, op: 'aten::argmax.default', args: [$x]}
  - id: inductor_min_int8
    inputs:
      x: {shape: [8], dtype: int8, values: [28, 65, 88, 63, 39, 71, 61, 75]}
    graph:
      - {name: out, op: 'aten::min.default', args: [$x]}
  - id: inductor_mul_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::mul.Tensor', args: [$x, 0]}
  - id: inductor_softshrink_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::softshrink.default', args: [$x]}
  - id: inductor_adaptive_pool_nan
    inputs:
      x: {shape: [1, 2, 2], dtype: float32, values: [-1, -2, nan, 3]}
    graph:
      - {name: out, op: 'aten::adaptive_max_pool2d.default', args: [$x, [3, 6]]}
  - id: inductor_avg_pool_gradient
    inputs:
      x: {shape: [1, 3, 3], dtype: float32}
    graph:
      - {name: out, op: 'aten::avg_pool2d.default', args: [$x, [2, 2], [], [0, 0], true]}
    grad: true
  - id: inductor_amin_cast_gradient
    inputs:
      x: {shape: [2], dtype: float32, values: [-2.06, -0.3]}
    graph:
      - {name: t, op: 'aten::_to_copy.default', args: [$x], kwargs: {dtype: {dtype: float16}}}
      - {name: out, op: 'aten::amin.default', args: [$t]}
    grad: true
  - id: inductor_dropout_alias
    inputs:
      x: {shape: [3], dtype: float32}
    graph:
      - {name: out, op: 'aten::native_dropout.default', args: [$x, 0.5, false]}
  - id: inductor_shuffle_alias
    inputs:
      x: {shape: [1, 2, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::channel_shuffle.default', args: [$x, 2]}
  - id: inductor_gru_alias
    inputs:
      x: {shape: [1, 1, 1], dtype: float32}
      h: {shape: [1, 1, 2], dtype: float32}
      w: {shape: [6, 1], dtype: float32}
      u: {shape: [6, 2], dtype: float32}
    graph:
      - {name: out, op: 'aten::gru.input', args: [$x, $h, [$w, $u], false, 1, 0.0, false, false, true]}
  - id: inductor_var_mean_empty
    inputs:
      x: {shape: [0], dtype: float32}
    graph:
      - {name: out, op: 'aten::var_mean.correction', args: [$x]}
  - id: aoti_clone_alias
    inputs:
      x: {shape: [3], dtype: float32, values: [-1, -2, 3]}
    graph:
      - {name: place, op: 'aten::slice.Tensor', args: [$x, 0, 1]}
      - {name: write, op: 'aten::add_.Tensor', args: [$place, 1]}
      - {name: out, op: 'aten::clone.default', args: [$x]}
  - id: aoti_ifft_conjugate
    inputs:
      x: {shape: [2, 3, 2, 2], dtype: float32}
    graph:
      - {name: turned, op: 'aten::permute.default', args: [$x, [0, 3, 2, 1]]}
      - {name: out, op: 'aten::fft_ifft.default', args: [$turned, 3, 1]}
  - id: aoti_attention_nan
    inputs:
      x: {shape: [2, 2, 2, 2], dtype: float32, values: [.nan, 1, 2, -1, 0.5, 1, 2, -1, 0.5, 1, 2, -1, 0.5, 1, 2, -1]}
      key: {shape: [2, 2, 2, 2], dtype: float32}
      value: {shape: [2, 2, 2, 2], dtype: float32}
    graph:
      - {name: keys, op: 'aten::transpose.int', args: [$key, -2, -1]}
      - {name: scores, op: 'aten::matmul.default', args: [$x, $keys]}
      - {name: scaled, op: 'aten::div.Tensor', args: [$scores, 2.0]}
      - {name: weights, op: 'aten::softmax.int', args: [$scaled, -1]}
      - {name: out, op: 'aten::matmul.default', args: [$weights, $value]}
  - id: aoti_noop_alias
    inputs:
      x: {shape: [2], dtype: float32}
    graph:
      - {name: one, op: 'aten::ones_like.default', args: [$x]}
      - {name: out, op: 'aten::mul.Tensor', args: [$x, $one]}
  - id: aoti_written_view
    inputs:
      x: {shape: [2, 3], dtype: float32}
    graph:
      - {name: t, op: 'aten::transpose.int', args: [$x, 0, -1]}
      - {name: out, op: 'aten::add_.Tensor', args: [$t, 3]}
  - id: executorch_amax_empty
    inputs:
      x: {shape: [0, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::amax.default', args: [$x, [1]]}
  - id: executorch_nonzero_2d
    inputs:
      x: {shape: [2, 1], dtype: float32, values: [-1, 2]}
    graph:
      - {name: out, op: 'aten::nonzero.default', args: [$x]}
  - id: executorch_gelu_tanh
    inputs:
      x: {shape: [1], dtype: float32, values: [-2.06]}
    graph:
      - {name: out, op: 'aten::gelu.default', args: [$x], kwargs: {approximate: tanh}}
  - id: executorch_pool_backward
    inputs:
      x: {shape: [1, 2, 3], dtype: float32, values: [-1, -2, 3, 4, 5, 6]}
      y: {shape: [1, 1, 1], dtype: float32, values: [-7]}
    graph:
      - {name: p, op: 'aten::max_pool2d_with_indices.default', args: [$x, [2, 3]]}
      - {name: out, op: 'aten::max_pool2d_with_indices_backward.default', args: [$y, $x, [2, 3], [2, 3], [0, 0], [1, 1], true, $p.1]}
  - id: executorch_remainder_float64
    inputs:
      x: {shape: [1], dtype: float64, values: [-0.6164316953731224]}
      y: {shape: [1], dtype: float64, values: [-0.6965179593586488]}
    graph:
      - {name: out, op: 'aten::remainder.Tensor', args: [$x, $y]}
  - id: executorch_max_pool_nan
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32, values: [-1, -2, nan, 3]}
    graph:
      - {name: out, op: 'aten::max_pool2d.default', args: [$x, [2, 2], [2, 2]]}
  - id: executorch_avg_pool_nan
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32, values: [nan, -1, 2, 3]}
    graph:
      - {name: out, op: 'aten::avg_pool2d.default', args: [$x, [2, 2], [2, 1], [0, 0], false, false]}
  - id: executorch_maximum_nan
    inputs:
      x: {shape: [2], dtype: float32, values: [nan, -1]}
      y: {shape: [2], dtype: float32, values: [-2, -3]}
    graph:
      - {name: out, op: 'aten::maximum.default', args: [$x, $y]}
  - id: executorch_exp_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::exp.default', args: [$x]}
  - id: openvino_all_no_dims
    inputs:
      x: {shape: [], dtype: uint8, values: [2]}
    graph:
      - {name: out, op: 'aten::all.dims', args: [$x, []]}
  - id: openvino_var_correction
    inputs:
      x: {shape: [2], dtype: float32, values: [-1, -2]}
    graph:
      - {name: out, op: 'aten::var.correction', args: [$x]}
  - id: openvino_softplus_beta
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::softplus.default', args: [$x, 2]}
  - id: openvino_round_decimals
    inputs:
      x: {shape: [1], dtype: float32, values: [-2.06]}
    graph:
      - {name: out, op: 'aten::round.decimals', args: [$x], kwargs: {decimals: 2}}
  - id: openvino_div_scalar_mode
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::div.Scalar_mode', args: [$x, 1.5], kwargs: {rounding_mode: trunc}}
  - id: openvino_cdist_fraction
    inputs:
      x: {shape: [1, 1], dtype: float32, values: [-2.06]}
      y: {shape: [1, 1], dtype: float32, values: [-0.39]}
    graph:
      - {name: out, op: 'aten::cdist.default', args: [$x, $y, 0.5]}
  - id: openvino_gcd
    inputs:
      x: {shape: [2], dtype: int32, values: [28, 65]}
      y: {shape: [], dtype: int32, values: [4]}
    graph:
      - {name: out, op: 'aten::gcd.default', args: [$x, $y]}
  - id: openvino_dropout_shape
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::native_dropout.default', args: [$x, 0.5, false]}
  - id: openvino_std_mean_shape
    inputs:
      x: {shape: [3, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::std_mean.correction', args: [$x, [-2]]}
  - id: openvino_masked_select
    inputs:
      x: {shape: [2, 2], dtype: float32, init: arange}
      y: {shape: [1, 2], dtype: bool, values: [false, true]}
    graph:
      - {name: out, op: 'aten::masked_select.default', args: [$x, $y]}
  - id: openvino_index_put_mask
    inputs:
      x: {shape: [2], dtype: float32, values: [1, 2]}
      y: {shape: [2], dtype: bool, values: [false, true]}
      z: {shape: [], dtype: float32, values: [5]}
    graph:
      - {name: out, op: 'aten::index_put.default', args: [$x, [$y], $z, true]}
  - id: openvino_trilinear
    inputs:
      x: {shape: [1, 1, 2, 2, 2], dtype: float32, init: arange}
    graph:
      - {name: out, op: 'aten::upsample_trilinear3d.vec', args: [$x, null, false, [0.5, 0.5, 0.5]]}
  - id: openvino_antialias
    inputs:
      x: {shape: [1, 1, 9, 9], dtype: float32}
    graph:
      - {name: out, op: 'aten::_upsample_bilinear2d_aa.vec', args: [$x, null, false, [0.75, 0.75]]}
  - id: openvino_cumsum_dtype
    inputs:
      x: {shape: [2], dtype: int32, values: [2, 3]}
    graph:
      - {name: out, op: 'aten::cumsum.default', args: [$x, 0]}
  - id: openvino_cast_twice
    inputs:
      x: {shape: [1], dtype: int32, values: [19813208]}
    graph:
      - {name: t, op: 'aten::_to_copy.default', args: [$x], kwargs: {dtype: {dtype: int16}}}
      - {name: out, op: 'aten::_to_copy.default', args: [$t], kwargs: {dtype: {dtype: int64}}}
  - id: openvino_int32_as_float
    inputs:
      x: {shape: [2], dtype: int32, values: [19813208, 1]}
    graph:
      - {name: out, op: 'aten::sum.dim_IntList', args: [$x, [0]]}
  - id: openvino_relu_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::relu.default', args: [$x]}
  - id: openvino_exp_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::exp.default', args: [$x]}
  - id: openvino_sort_nan
    inputs:
      x: {shape: [4], dtype: float32, values: [-1, -2, nan, 3]}
    graph:
      - {name: out, op: 'aten::sort.default', args: [$x]}
  - id: iree_eye
    graph:
      - {name: out, op: 'aten::eye.m', args: [16, 11]}
  - id: iree_scatter_scalar
    inputs:
      x: {shape: [], dtype: float32, values: [-1]}
      y: {shape: [], dtype: int64, values: [0]}
      z: {shape: [], dtype: float32, values: [2]}
    graph:
      - {name: out, op: 'aten::scatter_reduce.two', args: [$x, -1, $y, $z, amin]}
  - id: iree_isfinite_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::isfinite.default', args: [$x]}
  - id: iree_atan2_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [-0.0]}
      y: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::atan2.default', args: [$x, $y]}
  - id: iree_asinh_inf
    inputs:
      x: {shape: [1], dtype: float32, values: [-inf]}
    graph:
      - {name: out, op: 'aten::asinh.default', args: [$x]}
  - id: iree_hardtanh_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [nan]}
    graph:
      - {name: out, op: 'aten::hardtanh.default', args: [$x]}
  - id: iree_argmin_nan
    inputs:
      x: {shape: [2], dtype: float32, values: [nan, -1]}
    graph:
      - {name: out, op: 'aten::argmin.default', args: [$x]}
  - id: coreml_sub_alpha
    inputs:
      x: {shape: [1], dtype: float32, values: [-2]}
      y: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::sub.Tensor', args: [$x, $y], kwargs: {alpha: 0.1}}
  - id: coreml_gelu_tanh
    inputs:
      x: {shape: [1], dtype: float32, values: [-2.06]}
    graph:
      - {name: out, op: 'aten::gelu.default', args: [$x], kwargs: {approximate: tanh}}
  - id: coreml_elu_scale
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::elu.default', args: [$x, 0.5, 1.5]}
  - id: coreml_var_correction
    inputs:
      x: {shape: [2], dtype: float32, values: [-1, -2]}
    graph:
      - {name: out, op: 'aten::var.correction', args: [$x]}
  - id: coreml_argmax_flat
    inputs:
      x: {shape: [2, 1], dtype: float32, values: [1, 2]}
    graph:
      - {name: out, op: 'aten::argmin.default', args: [$x]}
  - id: coreml_any_fraction
    inputs:
      x: {shape: [1], dtype: float32, values: [0.05]}
    graph:
      - {name: out, op: 'aten::any.dims', args: [$x]}
  - id: coreml_diag_matrix
    inputs:
      x: {shape: [2, 2], dtype: float32, init: arange}
    graph:
      - {name: out, op: 'aten::diag.default', args: [$x]}
  - id: coreml_output_padding
    inputs:
      x: {shape: [1, 1, 1, 1], dtype: float32, values: [-1]}
      y: {shape: [1, 1, 1, 2], dtype: float32, values: [2, -3]}
    graph:
      - {name: out, op: 'aten::conv_transpose2d.input', args: [$x, $y, null, [3, 2], [0, 1], [2, 1]]}
  - id: coreml_atan2_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [0]}
      y: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::atan2.default', args: [$x, $y]}
  - id: coreml_log_softmax
    inputs:
      x: {shape: [2], dtype: float32, values: [-200, 0]}
    graph:
      - {name: out, op: 'aten::_log_softmax.default', args: [$x, 0, false]}
  - id: coreai_sub_alpha
    inputs:
      x: {shape: [1], dtype: float32, values: [-2]}
      y: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::sub.Tensor', args: [$x, $y], kwargs: {alpha: 0.1}}
  - id: coreai_pool_padding
    inputs:
      x: {shape: [1, 1, 1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::avg_pool1d.default', args: [$x, [2], [], [1], false, false]}
  - id: coreai_pool_indices
    inputs:
      x: {shape: [1, 1, 6], dtype: float32, values: [-1, -2, 3, 4, 5, 6]}
    graph:
      - {name: out, op: 'aten::max_pool1d_with_indices.default', args: [$x, [6]]}
  - id: coreai_mask_index
    inputs:
      x: {shape: [2], dtype: float32, values: [28, 65]}
      mask: {shape: [2], dtype: bool, values: [true, true]}
    graph:
      - {name: out, op: 'aten::index.Tensor', args: [$x, [$mask]]}
  - id: coreai_nearest_scale
    inputs:
      x: {shape: [1, 1, 3, 1], dtype: float32, values: [-1, -2, 3]}
    graph:
      - {name: out, op: 'aten::upsample_nearest2d.vec', args: [$x, null, [1.7, 1.7]]}
  - id: coreai_cast_twice
    inputs:
      x: {shape: [1], dtype: float32, values: [-2.06]}
    graph:
      - {name: t, op: 'aten::_to_copy.default', args: [$x], kwargs: {dtype: {dtype: int32}}}
      - {name: out, op: 'aten::_to_copy.default', args: [$t], kwargs: {dtype: {dtype: float32}}}
  - id: coreai_sum_long
    inputs:
      x: {shape: [524288], dtype: float32, init: full, value: 0.3}
    graph:
      - {name: out, op: 'aten::sum.default', args: [$x]}
  - id: coreai_layer_norm_long
    inputs:
      x: {shape: [1, 16777224], dtype: float32, init: full, value: 0.3}
    graph:
      - {name: out, op: 'aten::layer_norm.default', args: [$x, [16777224]]}
  - id: coreai_sum_empty
    inputs:
      x: {shape: [0], dtype: float32, values: []}
    graph:
      - {name: out, op: 'aten::mean.default', args: [$x]}
  - id: coreai_ge_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [.nan]}
      y: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::ge.Tensor', args: [$x, $y]}
  - id: coreai_argmax_nan
    inputs:
      x: {shape: [2], dtype: float32, values: [.nan, -1]}
    graph:
      - {name: out, op: 'aten::argmax.default', args: [$x]}
  - id: coreai_squeeze_scalar
    inputs:
      x: {shape: [], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::squeeze.default', args: [$x]}
  - id: coreai_softmax_scalar
    inputs:
      x: {shape: [], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::softmax.int', args: [$x, 0]}
  - id: coreai_fill_empty
    inputs:
      x: {shape: [0, 2], dtype: float32, values: []}
    graph:
      - {name: out, op: 'aten::ones_like.default', args: [$x]}
  - id: coreai_argmax_empty
    inputs:
      x: {shape: [0, 1], dtype: float32, values: []}
    graph:
      - {name: out, op: 'aten::argmax.default', args: [$x, 1, true]}
  - id: coreai_cumsum_empty
    inputs:
      x: {shape: [0, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::cumsum.default', args: [$x, 1]}
  - id: coreai_im2col_empty
    inputs:
      x: {shape: [0, 1, 1, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::im2col.default', args: [$x, [1, 3], [2, 1], [0, 1], [2, 2]]}
  - id: coreai_poisson_empty
    inputs:
      x: {shape: [0, 2], dtype: float32}
      target: {shape: [0, 2], dtype: float32}
    graph:
      - {name: out, op: 'aten::poisson_nll_loss.default', args: [$x, $target, true, true, 0.00001, 2]}
  - id: coreai_matmul_overflow
    inputs:
      x: {shape: [1, 1], dtype: int8, values: [28]}
      y: {shape: [1, 1], dtype: int8, values: [68]}
    graph:
      - {name: out, op: 'aten::matmul.default', args: [$x, $y]}
  - id: coreai_pow_overflow
    inputs:
      x: {shape: [1], dtype: int32, values: [2147483647]}
    graph:
      - {name: out, op: 'aten::pow.Scalar', args: [2, $x]}
  - id: coreai_index_put_mask
    inputs:
      x: {shape: [2, 2], dtype: float32, values: [1, 2, -3, -4]}
      mask: {shape: [2], dtype: bool, values: [false, true]}
      y: {shape: [2], dtype: float32, values: [-5, -6]}
    graph:
      - {name: out, op: 'aten::index_put.default', args: [$x, [$mask], $y]}
  - id: coreai_bilinear_one
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32, values: [-1, -2, 3, 4]}
    graph:
      - {name: out, op: 'aten::upsample_bilinear2d.vec', args: [$x, null, true, [0.5, 0.5]]}
  - id: coreai_threshold_half
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::threshold.default', args: [$x, 0, 0.1]}
  - id: coreai_ceil_inf
    inputs:
      x: {shape: [1], dtype: float32, values: [.inf]}
    graph:
      - {name: out, op: 'aten::ceil.default', args: [$x]}
  - id: coreai_hardshrink_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [.nan]}
    graph:
      - {name: out, op: 'aten::hardshrink.default', args: [$x]}
  - id: coreai_nonzero_none
    inputs:
      x: {shape: [], dtype: bool, values: [false]}
    graph:
      - {name: found, op: 'aten::nonzero_numpy.default', args: [$x]}
      - {name: out, op: 'aten::add.Tensor', args: [$found.0, 1]}
  - id: coreai_sum_scalar
    inputs:
      x: {shape: [], dtype: float32}
    graph:
      - {name: out, op: 'aten::amin.default', args: [$x, [-1], true]}
  - id: coreai_cosine_zero
    inputs:
      x: {shape: [1, 1, 3], dtype: float32, values: [1, -2, 0]}
      y: {shape: [1, 1, 3], dtype: float32, values: [-11, 13, 21]}
    graph:
      - {name: out, op: 'aten::cosine_similarity.default', args: [$x, $y]}
  - id: coreai_addmm_beta
    inputs:
      x: {shape: [1, 1], dtype: float32, values: [.nan]}
      a: {shape: [1, 1], dtype: float32, values: [-1]}
      b: {shape: [1, 1], dtype: float32, values: [-2]}
    graph:
      - {name: out, op: 'aten::addmm.default', args: [$x, $a, $b], kwargs: {beta: 0.0}}
  - id: coreai_repeat_none
    inputs:
      x: {shape: [], dtype: float32, values: [1]}
    graph:
      - {name: out, op: 'aten::repeat.default', args: [$x, [0, 2]]}
  - id: coreai_copy_alias
    inputs:
      x: {shape: [2], dtype: float32, values: [8, 5]}
      y: {shape: [2], dtype: float32, values: [8, 5]}
    graph:
      - {name: m, op: 'aten::mul_.Tensor', args: [$y, 3]}
      - {name: c, op: 'aten::copy_.default', args: [$x, $y]}
      - {name: s, op: 'aten::slice.Tensor', args: [$x, 0, 1]}
      - {name: out, op: 'aten::mul_.Tensor', args: [$s, 2]}
  - id: litert_gqa
    inputs:
      x: {shape: [2, 1, 2], dtype: float32, values: [-6.17, -0.9, 0.87, 1.89]}
      key: {shape: [1, 2, 2], dtype: float32, values: [0.4, -0.97, -0.59, 0.45]}
      value: {shape: [1, 2, 2], dtype: float32, values: [-0.98, 0.92, -0.85, 0.17]}
    graph:
      - {name: out, op: 'aten::scaled_dot_product_attention.default', args: [$x, $key, $value], kwargs: {enable_gqa: true}}
  - id: litert_pool_indices
    inputs:
      x: {shape: [1, 1, 6], dtype: float32, values: [-1, -2, 3, 4, 5, 6]}
    graph:
      - {name: out, op: 'aten::max_pool1d_with_indices.default', args: [$x, [6]]}
  - id: litert_nearest_scale
    inputs:
      x: {shape: [1, 1, 1, 2], dtype: float32, values: [-1, -2]}
    graph:
      - {name: out, op: 'aten::upsample_nearest2d.vec', args: [$x, null, [1.7, 1.7]]}
  - id: litert_transposed_groups
    inputs:
      x: {shape: [1, 7, 1, 1, 1], dtype: float32}
      w: {shape: [7, 1, 1, 1, 2], dtype: float32}
    graph:
      - {name: out, op: 'aten::conv_transpose3d.input', args: [$x, $w, null, [1, 1, 1], [0, 0, 0], [0, 0, 0], 7]}
  - id: litert_eq_uint8
    inputs:
      x: {shape: [1], dtype: uint8, values: [28]}
    graph:
      - {name: out, op: 'aten::eq.Scalar', args: [$x, 1]}
  - id: litert_amax_nan
    inputs:
      x: {shape: [2], dtype: float32, values: [.nan, -1]}
    graph:
      - {name: out, op: 'aten::amax.default', args: [$x]}
  - id: litert_avg_pool_nan
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32, values: [.nan, -1, 2, 3]}
    graph:
      - {name: out, op: 'aten::avg_pool2d.default', args: [$x, [2, 2]]}
  - id: litert_conv3d_nan
    inputs:
      x: {shape: [1, 1, 1, 1, 1], dtype: float32, values: [.nan]}
      w: {shape: [1, 1, 1, 1, 1], dtype: float32, values: [1]}
    graph:
      - {name: out, op: 'aten::conv3d.default', args: [$x, $w]}
  - id: litert_elu_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [.nan]}
    graph:
      - {name: out, op: 'aten::elu.default', args: [$x]}
  - id: litert_asinh_inf
    inputs:
      x: {shape: [1], dtype: float32, values: [.inf]}
    graph:
      - {name: out, op: 'aten::asinh.default', args: [$x]}
  - id: litert_unpool
    inputs:
      x: {shape: [1, 2, 4, 3], dtype: float32}
    graph:
      - {name: pooled, op: 'aten::max_pool2d_with_indices.default', args: [$x, [2, 3]]}
      - {name: out, op: 'aten::max_unpool2d.default', args: [$pooled.0, $pooled.1, [8, 9]]}
  - id: litert_log_softmax_nan
    inputs:
      x: {shape: [2, 2], dtype: float32, values: [-1, -2, .nan, 3]}
    graph:
      - {name: out, op: 'aten::log_softmax.int', args: [$x, 1]}
  - id: litert_einsum_half_nan
    inputs:
      x: {shape: [1, 1, 1], dtype: float16, values: [.nan]}
      y: {shape: [1, 1, 1], dtype: float16, values: [-1]}
    graph:
      - {name: out, op: 'aten::einsum.default', args: ['bij,bjk->bk', [$x, $y]]}
  - id: litert_erf_nan
    inputs:
      x: {shape: [1, 1, 1, 1, 2], dtype: float32, values: [.nan, -1]}
    graph:
      - {name: out, op: 'aten::erf.default', args: [$x]}
  - id: litert_mul_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [.nan]}
    graph:
      - {name: out, op: 'aten::mul.Tensor', args: [$x, 0.0]}
  - id: litert_cdist_nan
    inputs:
      x: {shape: [1, 4], dtype: float32, values: [-2.06, -0.3, .nan, 0.63]}
      y: {shape: [2, 4], dtype: float32, values: [-0.39, -0.64, 1.23, -1.21, 0.43, 0.2, 0.56, -0.54]}
    graph:
      - {name: out, op: 'aten::cdist.default', args: [$x, $y, .inf]}
  - id: litert_fft_real
    inputs:
      x: {shape: [3], dtype: float32, values: [-1, -2, 3]}
    graph:
      - {name: out, op: 'aten::fft_fft.default', args: [$x]}
  - id: litert_rfft_odd
    inputs:
      x: {shape: [9], dtype: float32}
    graph:
      - {name: out, op: 'aten::fft_rfftn.default', args: [$x]}
  - id: litert_sub_alpha
    inputs:
      x: {shape: [2], dtype: float32}
    graph:
      - {name: out, op: 'aten::sub.Scalar', args: [$x, 2.0, 1.5]}
  - id: litert_xor_float
    inputs:
      x: {shape: [], dtype: float32}
      y: {shape: [], dtype: float32}
    graph:
      - {name: out, op: 'aten::logical_xor.default', args: [$x, $y]}
  - id: litert_conv_valid
    inputs:
      x: {shape: [1, 2, 2], dtype: float32}
      w: {shape: [2, 1, 2], dtype: float32}
    graph:
      - {name: out, op: 'aten::conv1d.padding', args: [$x, $w, null, [1], valid, [1], 2]}
  - id: litert_view_dtype
    inputs:
      x: {shape: [2], dtype: float32}
    graph:
      - {name: out, op: 'aten::view.dtype', args: [$x, {dtype: int32}]}
  - id: litert_unfold_rank
    inputs:
      x: {shape: [6, 6, 4, 4], dtype: float32}
    graph:
      - {name: out, op: 'aten::unfold.default', args: [$x, 0, 2, 1]}
  - id: litert_embedding_frequency
    inputs:
      x: {shape: [1], dtype: float32}
      index: {shape: [], dtype: int64, values: [3]}
    graph:
      - {name: out, op: 'aten::embedding_dense_backward.default', args: [$x, $index, 7, 5, true]}
  - id: litert_batch_norm_statistics
    inputs:
      x: {shape: [1, 1], dtype: float32}
      mean: {shape: [1], dtype: float32, values: [0.5]}
      variance: {shape: [1], dtype: float32, values: [2]}
    graph:
      - {name: out, op: 'aten::_native_batch_norm_legit.default', args: [$x, null, null, $mean, $variance, false, 0.1, 0.1]}
  - id: litert_sort_indices
    inputs:
      x: {shape: [12, 8], dtype: float32}
    graph:
      - {name: both, op: 'aten::sort.default', args: [$x, 1]}
      - {name: out, op: 'aten::clone.default', args: [$both.1]}
  - id: webgpu_transposed_groups
    inputs:
      x: {shape: [1, 4, 1, 1], dtype: float32, values: [-1, -2, 3, 4]}
      w: {shape: [4, 1, 1, 1], dtype: float32, values: [5, -6, 7, 8]}
    graph:
      - {name: out, op: 'aten::conv_transpose2d.input', args: [$x, $w, null, [1, 1], [0, 0], [0, 0], 2]}
  - id: webgpu_stack_int64
    inputs:
      x: {shape: [], dtype: int64, values: [5]}
      y: {shape: [], dtype: int64, values: [8]}
    graph:
      - {name: out, op: 'aten::column_stack.default', args: [[$x, $y]]}
  - id: webgpu_mean_half
    inputs:
      x: {shape: [65536], dtype: float16, init: full, value: 0.25}
    graph:
      - {name: out, op: 'aten::mean.default', args: [$x]}
  - id: webgpu_logsumexp
    inputs:
      x: {shape: [2], dtype: float32, values: [88, 95]}
    graph:
      - {name: out, op: 'aten::logsumexp.default', args: [$x, [0]]}
  - id: webgpu_square_int32
    inputs:
      x: {shape: [1], dtype: int32, values: [4097]}
    graph:
      - {name: out, op: 'aten::square.default', args: [$x]}
  - id: webgpu_sort_inf
    inputs:
      x: {shape: [3], dtype: float32, values: [.inf, -1, 2]}
    graph:
      - {name: out, op: 'aten::sort.default', args: [$x]}
  - id: webgpu_softmax_nan
    inputs:
      x: {shape: [1], dtype: float32, values: [.nan]}
    graph:
      - {name: out, op: 'aten::softmax.int', args: [$x, 0]}
  - id: webgpu_mm_empty
    inputs:
      x: {shape: [1, 0], dtype: float32}
      y: {shape: [0, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::mm.default', args: [$x, $y]}
  - id: webgpu_softmax_empty
    inputs:
      x: {shape: [0], dtype: float32}
    graph:
      - {name: out, op: 'aten::softmax.int', args: [$x, 0]}
  - id: webgpu_addmm_scalar
    inputs:
      x: {shape: [], dtype: float32, values: [-1]}
      a: {shape: [9, 1], dtype: float32}
      b: {shape: [1, 1], dtype: float32, values: [-2]}
    graph:
      - {name: out, op: 'aten::addmm.default', args: [$x, $a, $b]}
  - id: webgpu_conv_channels
    inputs:
      x: {shape: [1, 6, 1, 2], dtype: float32}
      w: {shape: [8, 6, 1, 1], dtype: float32}
    graph:
      - {name: out, op: 'aten::conv2d.default', args: [$x, $w, null, [2, 2]]}
  - id: webgpu_topk_nan
    inputs:
      x: {shape: [4], dtype: float32, values: [-1, -2, .nan, 3]}
    graph:
      - {name: out, op: 'aten::topk.default', args: [$x, 1]}
  - id: webgpu_lstm_nan
    inputs:
      x: {shape: [1, 1, 2], dtype: float32, values: [.nan, 1]}
      h: {shape: [1, 1, 2], dtype: float32}
      c: {shape: [1, 1, 2], dtype: float32}
      w: {shape: [8, 2], dtype: float32}
      u: {shape: [8, 2], dtype: float32}
    graph:
      - {name: all, op: 'aten::lstm.input', args: [$x, [$h, $c], [$w, $u], false, 1, 0.0, false, false, true]}
      - {name: out, op: 'aten::clone.default', args: [$all.0]}
  - id: webgpu_amax_empty
    inputs:
      x: {shape: [1, 0], dtype: float32}
    graph:
      - {name: out, op: 'aten::amax.default', args: [$x, [-2]]}
  - id: webgpu_put_uint8
    inputs:
      x: {shape: [2], dtype: uint8, values: [1, 7]}
      mask: {shape: [2], dtype: bool, values: [false, true]}
      value: {shape: [], dtype: uint8, values: [4]}
    graph:
      - {name: out, op: 'aten::index_put.default', args: [$x, [$mask], $value]}
  - id: cuda_layer_norm_giant
    inputs:
      x: {shape: [53700240, 80], dtype: float16}
    graph:
      - {name: out, op: 'aten::layer_norm.default', args: [$x, [80]]}
  - id: cuda_embedding_backward
    inputs:
      x: {shape: [1, 0], dtype: float32}
      y: {shape: [1], dtype: int32, values: [24]}
    graph:
      - {name: out, op: 'aten::embedding_dense_backward.default', args: [$x, $y, 40, 4, false]}
  - id: cuda_pool_backward
    inputs:
      x: {shape: [1, 2, 1, 4], dtype: float32}
      y: {shape: [1, 2, 2, 10], dtype: float32, layout: channels_last}
    graph:
      - {name: out, op: 'aten::avg_pool2d_backward.default', args: [$x, $y, [2, 3], [2, 3], [0, 1], false, false, 2]}
  - id: cuda_aminmax_keepdim
    inputs:
      x: {shape: [3], dtype: float32}
    graph:
      - {name: out, op: 'aten::aminmax.default', args: [$x], kwargs: {keepdim: true}}
  - id: cuda_hardswish_float64
    inputs:
      x: {shape: [1], dtype: float64, values: [1]}
    graph:
      - {name: out, op: 'aten::hardsigmoid.default', args: [$x]}
  - id: cuda_rms_norm_inf
    inputs:
      x: {shape: [2], dtype: float32, values: [-inf, -1]}
    graph:
      - {name: out, op: 'aten::rms_norm.default', args: [$x, [2]]}
  - id: cuda_pdist_nan
    inputs:
      x: {shape: [2, 1], dtype: float32, values: [nan, -1]}
    graph:
      - {name: out, op: 'aten::pdist.default', args: [$x, .inf]}
  - id: triton_any_uint8
    inputs:
      x: {shape: [1], dtype: uint8, values: [8]}
    graph:
      - {name: out, op: 'aten::any.dim', args: [$x, 0]}
  - id: triton_max_bool
    inputs:
      x: {shape: [3, 8], dtype: bool, values: [true, true, true, false, true, true, false, false, true, false, false, true, false, true, true, false, false, false, false, true, true, true, true, true]}
    graph:
      - {name: out, op: 'aten::max.dim', args: [$x, 1]}
  - id: triton_nextafter_half
    inputs:
      x: {shape: [1], dtype: float16, values: [-1]}
      y: {shape: [1], dtype: float16, values: [-2]}
    graph:
      - {name: out, op: 'aten::nextafter.default', args: [$x, $y]}
  - id: triton_norm_one
    inputs:
      x: {shape: [1], dtype: float32, values: [-1]}
    graph:
      - {name: out, op: 'aten::linalg_vector_norm.default', args: [$x, 2, [-1]]}
  - id: triton_linear_alpha
    inputs:
      x: {shape: [1, 1], dtype: float32, values: [-2]}
      w: {shape: [1, 1], dtype: float32, values: [1]}
      y: {shape: [1, 1], dtype: float32, values: [-3]}
    graph:
      - {name: t, op: 'aten::linear.default', args: [$x, $w]}
      - {name: out, op: 'aten::add.Tensor', args: [$t, $y], kwargs: {alpha: -1.0}}
  - id: triton_remainder_huge
    inputs:
      x: {shape: [1], dtype: float32, values: [7.378698e+19]}
      y: {shape: [1], dtype: float32, values: [2.05]}
    graph:
      - {name: out, op: 'aten::remainder.Tensor', args: [$x, $y]}
  - id: aoti_cuda_item
    inputs:
      x: {shape: [], dtype: float32, values: [-6.17]}
    graph:
      - {name: number, op: 'aten::_local_scalar_dense.default', args: [$x]}
      - {name: out, op: 'aten::scalar_tensor.default', args: [$number], kwargs: {dtype: {dtype: float32}}}
  - id: aoti_cuda_window_dtype
    graph:
      - {name: out, op: 'aten::hamming_window.periodic', args: [24, true], kwargs: {dtype: {dtype: float32}}}
  - id: aoti_cuda_lstm_state
    inputs:
      x: {shape: [2, 1, 1], dtype: float32}
      h: {shape: [1, 2, 2], dtype: float32}
      c: {shape: [1, 2, 2], dtype: float32}
      w: {shape: [8, 1], dtype: float32}
      u: {shape: [8, 2], dtype: float32}
    graph:
      - {name: all, op: 'aten::lstm.input', args: [$x, [$h, $c], [$w, $u], false, 1, 0.0, false, false, true]}
      - {name: out, op: 'aten::clone.default', args: [$all.1]}
  - id: aoti_cuda_scatter_product
    inputs:
      x: {shape: [2], dtype: float32, values: [-1, -2]}
      index: {shape: [3], dtype: int64, values: [0, 0, 1]}
    graph:
      - {name: out, op: 'aten::scatter.value_reduce', args: [$x, -1, $index, -2], kwargs: {reduce: multiply}}
  - id: aoti_cuda_nextafter_zero
    inputs:
      x: {shape: [1], dtype: float32, values: [0]}
      y: {shape: [1], dtype: float32, values: [1]}
    graph:
      - {name: out, op: 'aten::nextafter.default', args: [$x, $y]}
  - id: onnx_int8_softmax
    inputs:
      x: {shape: [1], dtype: float32, values: [1]}
    graph:
      - {name: out, op: 'aten::_softmax.default', args: [$x, -1, false]}
  - id: onnx_int8_written_input
    inputs:
      x: {shape: [2, 1], dtype: float32, values: [-1, -2]}
      source: {shape: [1, 1], dtype: float32, values: [-3]}
      y: {shape: [1, 2], dtype: float32, values: [-4, 5]}
    graph:
      - {name: t, op: 'aten::permute.default', args: [$x, [1, 0]]}
      - {name: place, op: 'aten::slice.Tensor', args: [$t, 1, null, 1]}
      - {name: write, op: 'aten::copy_.default', args: [$place, $source]}
      - {name: out, op: 'aten::add.Tensor', args: [$y, $t]}
  - id: onnx_int8_saturation
    inputs:
      x: {shape: [1, 2], dtype: float32, values: [1, 1]}
      w: {shape: [1, 2], dtype: float32, values: [1, 1], constant: true}
    graph:
      - {name: out, op: 'aten::linear.default', args: [$x, $w]}
  - id: executorch_int8_conv_bias
    inputs:
      x: {shape: [1, 1, 1], dtype: float32, values: [-1]}
      w: {shape: [1, 1, 1], dtype: float32, values: [2], constant: true}
      b: {shape: [1], dtype: float32, values: [-3]}
    graph:
      - {name: out, op: 'aten::conv1d.default', args: [$x, $w, $b]}
  - id: executorch_int8_conv_weight
    inputs:
      x: {shape: [1, 1, 1], dtype: float32, values: [-1]}
      w: {shape: [1, 1, 1], dtype: float32, values: [2]}
    graph:
      - {name: out, op: 'aten::conv1d.padding', args: [$x, $w, null, [1], valid, [1], 1]}
