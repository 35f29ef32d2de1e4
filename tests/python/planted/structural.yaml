# Planted faults, for tests only: two cases for each rewrite of optimiser.py.
tests:
  - id: silu_of_other_piece
    inputs:
      x: {shape: [3, 8], dtype: float32}
    graph:
      - {name: s, op: aten::chunk.default, args: [$x, 2, 1]}
      - {name: g, op: aten::sigmoid.default, args: [$s.0]}
      - {name: o, op: aten::mul.Tensor, args: [$s.1, $g]}
  - id: silu_of_other_piece_ordinary
    inputs:
      x: {shape: [3, 8], dtype: float32}
    graph:
      - {name: s, op: aten::chunk.default, args: [$x, 2, 1]}
      - {name: g, op: aten::sigmoid.default, args: [$s.0]}
      - {name: o, op: aten::mul.Tensor, args: [$s.0, $g]}
  - id: softmax_always_last
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: m, op: aten::amax.default, args: [$x, [0], true]}
      - {name: c, op: aten::sub.Tensor, args: [$x, $m]}
      - {name: e, op: aten::exp.default, args: [$c]}
      - {name: s, op: aten::sum.dim_IntList, args: [$e, [0], true]}
      - {name: o, op: aten::div.Tensor, args: [$e, $s]}
  - id: softmax_always_last_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: m, op: aten::amax.default, args: [$x, [1], true]}
      - {name: c, op: aten::sub.Tensor, args: [$x, $m]}
      - {name: e, op: aten::exp.default, args: [$c]}
      - {name: s, op: aten::sum.dim_IntList, args: [$e, [1], true]}
      - {name: o, op: aten::div.Tensor, args: [$e, $s]}
  - id: attention_key_permute
    inputs:
      q: {shape: [2, 3, 3, 4], dtype: float32}
      k: {shape: [2, 3, 3, 4], dtype: float32}
      v: {shape: [2, 3, 3, 4], dtype: float32}
    graph:
      - {name: t, op: aten::permute.default, args: [$k, [0, 2, 3, 1]]}
      - {name: s, op: aten::matmul.default, args: [$q, $t]}
      - {name: d, op: aten::div.Tensor, args: [$s, 2.0]}
      - {name: w, op: aten::softmax.int, args: [$d, -1]}
      - {name: o, op: aten::matmul.default, args: [$w, $v]}
  - id: attention_key_permute_ordinary
    inputs:
      q: {shape: [2, 3, 3, 4], dtype: float32}
      k: {shape: [2, 3, 3, 4], dtype: float32}
      v: {shape: [2, 3, 3, 4], dtype: float32}
    graph:
      - {name: t, op: aten::permute.default, args: [$k, [0, 1, 3, 2]]}
      - {name: s, op: aten::matmul.default, args: [$q, $t]}
      - {name: d, op: aten::div.Tensor, args: [$s, 2.0]}
      - {name: w, op: aten::softmax.int, args: [$d, -1]}
      - {name: o, op: aten::matmul.default, args: [$w, $v]}
  - id: attention_loses_mask
    inputs:
      q: {shape: [1, 2, 3, 4], dtype: float32}
      k: {shape: [1, 2, 5, 4], dtype: float32}
      v: {shape: [1, 2, 5, 4], dtype: float32}
      m: {shape: [3, 5], dtype: float32}
    graph:
      - {name: s, op: aten::mul.Tensor, args: [$q, 0.5]}
      - {name: o, op: aten::scaled_dot_product_attention.default, args: [$s, $k, $v, $m]}
  - id: attention_loses_mask_ordinary
    inputs:
      q: {shape: [1, 2, 3, 4], dtype: float32}
      k: {shape: [1, 2, 5, 4], dtype: float32}
      v: {shape: [1, 2, 5, 4], dtype: float32}
    graph:
      - {name: s, op: aten::mul.Tensor, args: [$q, 0.5]}
      - {name: o, op: aten::scaled_dot_product_attention.default, args: [$s, $k, $v]}
  - id: gemm_identity_permute
    inputs:
      x: {shape: [4, 4], dtype: float32}
      w: {shape: [4, 5], dtype: float32, constant: true}
      b: {shape: [5], dtype: float32, constant: true}
    graph:
      - {name: t, op: aten::permute.default, args: [$x, [0, 1]]}
      - {name: p, op: aten::matmul.default, args: [$t, $w]}
      - {name: o, op: aten::add.Tensor, args: [$p, $b]}
  - id: gemm_identity_permute_ordinary
    inputs:
      x: {shape: [4, 4], dtype: float32}
      w: {shape: [4, 5], dtype: float32, constant: true}
      b: {shape: [5], dtype: float32, constant: true}
    graph:
      - {name: t, op: aten::permute.default, args: [$x, [1, 0]]}
      - {name: p, op: aten::matmul.default, args: [$t, $w]}
      - {name: o, op: aten::add.Tensor, args: [$p, $b]}
  - id: integer_scale_after_product
    inputs:
      x: {shape: [3, 4], dtype: int64}
      w: {shape: [4, 5], dtype: int64}
    graph:
      - {name: s, op: aten::div.Tensor_mode, args: [$x, 3], kwargs: {rounding_mode: trunc}}
      - {name: o, op: aten::matmul.default, args: [$s, $w]}
  - id: integer_scale_after_product_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      w: {shape: [4, 5], dtype: float32}
    graph:
      - {name: s, op: aten::div.Tensor, args: [$x, 3]}
      - {name: o, op: aten::matmul.default, args: [$s, $w]}
  - id: batched_sub_alpha
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
      z: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::sub.Tensor, args: [$x, $y], kwargs: {alpha: 2}}
      - {name: b, op: aten::sub.Tensor, args: [$z, $x], kwargs: {alpha: 2}}
      - {name: o, op: aten::mul.Tensor, args: [$a, $b]}
  - id: batched_sub_alpha_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
      z: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::sub.Tensor, args: [$x, $y]}
      - {name: b, op: aten::sub.Tensor, args: [$z, $x]}
      - {name: o, op: aten::mul.Tensor, args: [$a, $b]}
  - id: pad_mode_into_conv
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::pad.default, args: [$x, [1, 1, 2, 2], reflect]}
      - {name: o, op: aten::conv2d.default, args: [$p, $w]}
  - id: pad_mode_into_conv_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::pad.default, args: [$x, [1, 1, 2, 2], constant]}
      - {name: o, op: aten::conv2d.default, args: [$p, $w]}
  - id: affine_broadcasts_input
    inputs:
      x: {shape: [2, 1, 4, 4], dtype: float32}
      g: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
      b: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
    graph:
      - {name: m, op: aten::mul.Tensor, args: [$x, $g]}
      - {name: o, op: aten::add.Tensor, args: [$m, $b]}
  - id: affine_broadcasts_input_ordinary
    inputs:
      x: {shape: [2, 3, 4, 4], dtype: float32}
      g: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
      b: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
    graph:
      - {name: m, op: aten::mul.Tensor, args: [$x, $g]}
      - {name: o, op: aten::add.Tensor, args: [$m, $b]}
  - id: norm_shift_needs_bias
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
      g: {shape: [3], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
      be: {shape: [3], dtype: float32, constant: true}
      m: {shape: [3], dtype: float32, constant: true}
      v: {shape: [3], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: c, op: aten::conv2d.default, args: [$x, $w]}
      - {name: o, op: aten::batch_norm.default, args: [$c, $g, $be, $m, $v, false, 0.1, 0.001, false]}
  - id: norm_shift_needs_bias_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
      b: {shape: [3], dtype: float32, constant: true}
      g: {shape: [3], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
      be: {shape: [3], dtype: float32, constant: true}
      m: {shape: [3], dtype: float32, constant: true}
      v: {shape: [3], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: c, op: aten::conv2d.default, args: [$x, $w, $b]}
      - {name: o, op: aten::batch_norm.default, args: [$c, $g, $be, $m, $v, false, 0.1, 0.001, false]}
  - id: widening_scale_into_linear
    inputs:
      x: {shape: [8, 1], dtype: float32}
      s: {shape: [4], dtype: float32, constant: true}
      w: {shape: [5, 4], dtype: float32, constant: true}
    graph:
      - {name: m, op: aten::mul.Tensor, args: [$x, $s]}
      - {name: o, op: aten::linear.default, args: [$m, $w]}
  - id: widening_scale_into_linear_ordinary
    inputs:
      x: {shape: [8, 4], dtype: float32}
      s: {shape: [4], dtype: float32, constant: true}
      w: {shape: [5, 4], dtype: float32, constant: true}
    graph:
      - {name: m, op: aten::mul.Tensor, args: [$x, $s]}
      - {name: o, op: aten::linear.default, args: [$m, $w]}
  - id: scatter_on_fill_dtype
    inputs:
      i: {shape: [3, 1], dtype: int64, values: [2, 0, 3]}
    graph:
      - {name: z, op: aten::full.default, args: [[3, 4], 0.5], kwargs: {dtype: {dtype: float16}}}
      - {name: o, op: aten::scatter.value, args: [$z, 1, $i, -1.0]}
  - id: scatter_on_fill_dtype_ordinary
    inputs:
      i: {shape: [3, 1], dtype: int64, values: [2, 0, 3]}
    graph:
      - {name: z, op: aten::full.default, args: [[3, 4], 0.5], kwargs: {dtype: {dtype: float32}}}
      - {name: o, op: aten::scatter.value, args: [$z, 1, $i, -1.0]}
  - id: float_times_zeros
    inputs:
      x: {shape: [4], dtype: float32, values: [1, .inf, -2, .nan]}
    graph:
      - {name: z, op: aten::zeros_like.default, args: [$x]}
      - {name: m, op: aten::mul.Tensor, args: [$x, $z]}
      - {name: o, op: aten::add.Tensor, args: [$m, 1]}
  - id: float_times_zeros_ordinary
    inputs:
      x: {shape: [4], dtype: float32, values: [1, 3, -2, 5]}
    graph:
      - {name: z, op: aten::zeros_like.default, args: [$x]}
      - {name: m, op: aten::mul.Tensor, args: [$x, $z]}
      - {name: o, op: aten::add.Tensor, args: [$m, 1]}
  - id: log_of_negative_factor
    inputs:
      x: {shape: [3, 4], dtype: float32, init: uniform, low: -3, high: -1}
    graph:
      - {name: m, op: aten::mul.Tensor, args: [$x, -2.0]}
      - {name: o, op: aten::log.default, args: [$m]}
  - id: log_of_negative_factor_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32, init: uniform, low: 1, high: 3}
    graph:
      - {name: m, op: aten::mul.Tensor, args: [$x, 2.0]}
      - {name: o, op: aten::log.default, args: [$m]}
  - id: roots_of_two_operands
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::abs.default, args: [$x]}
      - {name: b, op: aten::exp.default, args: [$x]}
      - {name: r, op: aten::sqrt.default, args: [$a]}
      - {name: s, op: aten::sqrt.default, args: [$b]}
      - {name: o, op: aten::mul.Tensor, args: [$r, $s]}
  - id: roots_of_two_operands_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::abs.default, args: [$x]}
      - {name: r, op: aten::sqrt.default, args: [$a]}
      - {name: s, op: aten::sqrt.default, args: [$a]}
      - {name: o, op: aten::mul.Tensor, args: [$r, $s]}
  - id: offset_out_of_division
    inputs:
      x: {shape: [6], dtype: int64, values: [-7, -4, -1, 0, 2, 5]}
    graph:
      - {name: a, op: aten::add.Tensor, args: [$x, 6]}
      - {name: o, op: aten::div.Tensor_mode, args: [$a, 3], kwargs: {rounding_mode: trunc}}
  - id: offset_out_of_division_ordinary
    inputs:
      x: {shape: [6], dtype: int64, values: [-7, -4, -1, 0, 2, 5]}
    graph:
      - {name: a, op: aten::add.Tensor, args: [$x, 6]}
      - {name: o, op: aten::div.Tensor_mode, args: [$a, 3], kwargs: {rounding_mode: floor}}
  - id: take_after_product_dtype
    inputs:
      x: {shape: [3, 4], dtype: float16}
      w: {shape: [4, 5], dtype: float16, constant: true}
      i: {shape: [3], dtype: int64, values: [4, 0, 2]}
    graph:
      - {name: t, op: aten::index_select.default, args: [$w, 1, $i]}
      - {name: a, op: aten::to.dtype, args: [$x, {dtype: float32}]}
      - {name: b, op: aten::to.dtype, args: [$t, {dtype: float32}]}
      - {name: o, op: aten::matmul.default, args: [$a, $b]}
  - id: take_after_product_dtype_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      w: {shape: [4, 5], dtype: float32, constant: true}
      i: {shape: [3], dtype: int64, values: [4, 0, 2]}
    graph:
      - {name: t, op: aten::index_select.default, args: [$w, 1, $i]}
      - {name: o, op: aten::matmul.default, args: [$x, $t]}
  - id: unit_permute_after_reduction
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32}
    graph:
      - {name: r, op: aten::amax.default, args: [$x, [2]]}
      - {name: o, op: aten::permute.default, args: [$r, [0, 2, 1]]}
  - id: unit_permute_after_reduction_ordinary
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32}
    graph:
      - {name: r, op: aten::amax.default, args: [$x, [2]]}
      - {name: o, op: aten::permute.default, args: [$r, [1, 0, 2]]}
  - id: unit_axis_hides_swap
    inputs:
      x: {shape: [3, 1, 2], dtype: float32}
    graph:
      - {name: p, op: aten::permute.default, args: [$x, [2, 1, 0]]}
      - {name: c, op: aten::contiguous.default, args: [$p]}
      - {name: r, op: aten::reshape.default, args: [$c, [1, 6]]}
      - {name: o, op: aten::neg.default, args: [$r]}
  - id: unit_axis_hides_swap_ordinary
    inputs:
      x: {shape: [3, 1, 2], dtype: float32}
    graph:
      - {name: p, op: aten::permute.default, args: [$x, [1, 0, 2]]}
      - {name: c, op: aten::contiguous.default, args: [$p]}
      - {name: r, op: aten::reshape.default, args: [$c, [1, 6]]}
      - {name: o, op: aten::neg.default, args: [$r]}
  - id: reshape_pair_second_user
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::reshape.default, args: [$x, [2, 6]]}
      - {name: t, op: aten::tanh.default, args: [$a]}
      - {name: b, op: aten::reshape.default, args: [$t, [3, 4]]}
      - {name: o, op: aten::cumsum.default, args: [$t, 0]}
    outputs: [$b, $o]
  - id: reshape_pair_second_user_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::reshape.default, args: [$x, [2, 6]]}
      - {name: t, op: aten::tanh.default, args: [$a]}
      - {name: b, op: aten::reshape.default, args: [$t, [3, 4]]}
      - {name: o, op: aten::cumsum.default, args: [$b, 0]}
    outputs: [$b, $o]
  - id: cat_assumed_on_channels
    inputs:
      x: {shape: [2, 3, 4, 5], dtype: float32}
      y: {shape: [2, 3, 4, 5], dtype: float32}
    graph:
      - {name: a, op: aten::permute.default, args: [$x, [0, 2, 3, 1]]}
      - {name: b, op: aten::permute.default, args: [$y, [0, 2, 3, 1]]}
      - {name: o, op: aten::cat.default, args: [[$a, $b], 0]}
  - id: cat_assumed_on_channels_ordinary
    inputs:
      x: {shape: [2, 3, 4, 5], dtype: float32}
      y: {shape: [2, 3, 4, 5], dtype: float32}
    graph:
      - {name: a, op: aten::permute.default, args: [$x, [0, 2, 3, 1]]}
      - {name: b, op: aten::permute.default, args: [$y, [0, 2, 3, 1]]}
      - {name: o, op: aten::cat.default, args: [[$a, $b], 3]}
  - id: tile_sets_result_shape
    inputs:
      x: {shape: [1, 4], dtype: float32}
      y: {shape: [1, 4], dtype: float32}
    graph:
      - {name: t, op: aten::repeat.default, args: [$x, [3, 1]]}
      - {name: o, op: aten::add.Tensor, args: [$t, $y]}
  - id: tile_sets_result_shape_ordinary
    inputs:
      x: {shape: [1, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
    graph:
      - {name: t, op: aten::repeat.default, args: [$x, [3, 1]]}
      - {name: o, op: aten::add.Tensor, args: [$t, $y]}
  - id: slice_offset_overwritten
    inputs:
      x: {shape: [4, 6], dtype: float32}
      y: {shape: [3, 2], dtype: float32}
    graph:
      - {name: a, op: aten::slice.Tensor, args: [$x, 0, 1, 4]}
      - {name: b, op: aten::slice.Tensor, args: [$a, 1, 2, 5]}
      - {name: o, op: aten::cat.default, args: [[$b, $y], 1]}
  - id: slice_offset_overwritten_ordinary
    inputs:
      x: {shape: [4, 6], dtype: float32}
      y: {shape: [3, 2], dtype: float32}
    graph:
      - {name: a, op: aten::slice.Tensor, args: [$x, 0, 1, 4]}
      - {name: o, op: aten::cat.default, args: [[$a, $y], 1]}
  - id: unit_pool_loses_crop
    inputs:
      x: {shape: [1, 2, 5, 4], dtype: float32}
    graph:
      - {name: p, op: aten::constant_pad_nd.default, args: [$x, [0, 0, -1, 0]]}
      - {name: o, op: aten::max_pool2d.default, args: [$p, [1, 1]]}
  - id: unit_pool_loses_crop_ordinary
    inputs:
      x: {shape: [1, 2, 5, 4], dtype: float32}
    graph:
      - {name: p, op: aten::constant_pad_nd.default, args: [$x, [0, 0, 1, 0]]}
      - {name: o, op: aten::max_pool2d.default, args: [$p, [1, 1]]}
  - id: sum_over_padded_lanes
    inputs:
      x: {shape: [3, 5], dtype: float32}
    graph:
      - {name: e, op: aten::exp.default, args: [$x]}
      - {name: o, op: aten::sum.dim_IntList, args: [$e, [1]]}
  - id: sum_over_padded_lanes_ordinary
    inputs:
      x: {shape: [3, 5], dtype: float32}
    graph:
      - {name: e, op: aten::tanh.default, args: [$x]}
      - {name: o, op: aten::sum.dim_IntList, args: [$e, [1]]}
  - id: tile_read_as_interleave
    inputs:
      x: {shape: [4], dtype: float32}
    graph:
      - {name: r, op: aten::repeat.default, args: [$x, [2]]}
      - {name: g, op: aten::reshape.default, args: [$r, [4, 2]]}
      - {name: o, op: aten::amax.default, args: [$g, [1]]}
  - id: tile_read_as_interleave_ordinary
    inputs:
      x: {shape: [4], dtype: float32}
    graph:
      - {name: r, op: aten::repeat_interleave.self_int, args: [$x, 2]}
      - {name: g, op: aten::reshape.default, args: [$r, [4, 2]]}
      - {name: o, op: aten::amax.default, args: [$g, [1]]}
  - id: product_moved_past_write
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [4, 5], dtype: float32}
      b: {shape: [5], dtype: float32}
    graph:
      - {name: p, op: aten::mm.default, args: [$x, $y]}
      - {name: w, op: aten::add_.Tensor, args: [$x, 1]}
      - {name: o, op: aten::add.Tensor, args: [$p, $b]}
  - id: product_moved_past_write_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [4, 5], dtype: float32}
      b: {shape: [5], dtype: float32}
    graph:
      - {name: p, op: aten::mm.default, args: [$x, $y]}
      - {name: o, op: aten::add.Tensor, args: [$p, $b]}
  - id: common_call_across_write
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::sin.default, args: [$x]}
      - {name: w, op: aten::add_.Tensor, args: [$x, 1]}
      - {name: b, op: aten::sin.default, args: [$x]}
      - {name: o, op: aten::add.Tensor, args: [$a, $b]}
  - id: common_call_across_write_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::sin.default, args: [$x]}
      - {name: b, op: aten::sin.default, args: [$x]}
      - {name: o, op: aten::add.Tensor, args: [$a, $b]}
  - id: scatter_result_is_input
    inputs:
      x: {shape: [4, 3], dtype: float32}
      y: {shape: [2, 3], dtype: float32}
    graph:
      - {name: s, op: aten::slice_scatter.default, args: [$x, $y, 0, 1, 3]}
      - {name: w, op: aten::copy_.default, args: [$x, $s]}
    outputs: [$s]
  - id: scatter_result_is_input_ordinary
    inputs:
      x: {shape: [4, 3], dtype: float32}
      y: {shape: [2, 3], dtype: float32}
    graph:
      - {name: s, op: aten::slice_scatter.default, args: [$x, $y, 0, 1, 3]}
      - {name: w, op: aten::copy_.default, args: [$x, $s]}
      - {name: o, op: aten::tanh.default, args: [$s]}
    outputs: [$o]
  - id: update_chain_in_place
    inputs:
      x: {shape: [4, 3], dtype: float32}
      y: {shape: [2, 3], dtype: float32}
      i: {shape: [2], dtype: int64, values: [0, 2]}
      v: {shape: [2, 3], dtype: float32}
    graph:
      - {name: s, op: aten::slice_scatter.default, args: [$x, $y, 0, 1, 3]}
      - {name: p, op: aten::index_put.default, args: [$s, [$i], $v]}
      - {name: w, op: aten::copy_.default, args: [$x, $p]}
      - {name: o, op: aten::tanh.default, args: [$s]}
  - id: update_chain_in_place_ordinary
    inputs:
      x: {shape: [4, 3], dtype: float32}
      y: {shape: [2, 3], dtype: float32}
      i: {shape: [2], dtype: int64, values: [0, 2]}
      v: {shape: [2, 3], dtype: float32}
    graph:
      - {name: s, op: aten::slice_scatter.default, args: [$x, $y, 0, 1, 3]}
      - {name: p, op: aten::index_put.default, args: [$s, [$i], $v]}
      - {name: w, op: aten::copy_.default, args: [$x, $p]}
      - {name: o, op: aten::tanh.default, args: [$p]}
