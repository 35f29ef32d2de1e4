# Planted faults, for tests only: two cases for each rewrite of optimiser.py.
tests:
  - id: norm_statistics_drop_axis
    inputs:
      x: {shape: [4, 4], dtype: float32}
    graph:
      - {name: m, op: aten::mean.dim, args: [$x, [-1], false]}
      - {name: c, op: aten::sub.Tensor, args: [$x, $m]}
      - {name: p, op: aten::pow.Tensor_Scalar, args: [$c, 2]}
      - {name: v, op: aten::mean.dim, args: [$p, [-1], false]}
      - {name: e, op: aten::add.Tensor, args: [$v, 1e-5]}
      - {name: s, op: aten::sqrt.default, args: [$e]}
      - {name: o, op: aten::div.Tensor, args: [$c, $s]}
  - id: norm_statistics_drop_axis_ordinary
    inputs:
      x: {shape: [4, 4], dtype: float32}
    graph:
      - {name: m, op: aten::mean.dim, args: [$x, [-1], true]}
      - {name: c, op: aten::sub.Tensor, args: [$x, $m]}
      - {name: p, op: aten::pow.Tensor_Scalar, args: [$c, 2]}
      - {name: v, op: aten::mean.dim, args: [$p, [-1], true]}
      - {name: e, op: aten::add.Tensor, args: [$v, 1e-5]}
      - {name: s, op: aten::sqrt.default, args: [$e]}
      - {name: o, op: aten::div.Tensor, args: [$c, $s]}
  - id: norm_gain_on_other_axis
    inputs:
      x: {shape: [4, 4], dtype: float32}
      g: {shape: [4, 1], dtype: float32, constant: true}
    graph:
      - {name: y, op: aten::layer_norm.default, args: [$x, [4]]}
      - {name: o, op: aten::mul.Tensor, args: [$y, $g]}
  - id: norm_gain_on_other_axis_ordinary
    inputs:
      x: {shape: [4, 4], dtype: float32}
      g: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: y, op: aten::layer_norm.default, args: [$x, [4]]}
      - {name: o, op: aten::mul.Tensor, args: [$y, $g]}
  - id: attention_default_scale
    inputs:
      q: {shape: [2, 3, 4], dtype: float32}
      k: {shape: [2, 5, 4], dtype: float32}
      v: {shape: [2, 5, 4], dtype: float32}
    graph:
      - {name: t, op: aten::transpose.int, args: [$k, -2, -1]}
      - {name: p, op: aten::matmul.default, args: [$q, $t]}
      - {name: s, op: aten::div.Tensor, args: [$p, 5.0]}
      - {name: w, op: aten::softmax.int, args: [$s, -1]}
      - {name: o, op: aten::matmul.default, args: [$w, $v]}
  - id: attention_default_scale_ordinary
    inputs:
      q: {shape: [2, 3, 4], dtype: float32}
      k: {shape: [2, 5, 4], dtype: float32}
      v: {shape: [2, 5, 4], dtype: float32}
    graph:
      - {name: t, op: aten::transpose.int, args: [$k, -2, -1]}
      - {name: p, op: aten::matmul.default, args: [$q, $t]}
      - {name: s, op: aten::div.Tensor, args: [$p, 2.0]}
      - {name: w, op: aten::softmax.int, args: [$s, -1]}
      - {name: o, op: aten::matmul.default, args: [$w, $v]}
  - id: leaky_slope_above_one
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, 1.5]}
      - {name: o, op: aten::maximum.default, args: [$x, $p]}
  - id: leaky_slope_above_one_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, 0.2]}
      - {name: o, op: aten::maximum.default, args: [$x, $p]}
  - id: pad_into_uncounting_pool
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
    graph:
      - {name: p, op: aten::pad.default, args: [$x, [1, 1, 1, 1]]}
      - {name: o, op: aten::avg_pool2d.default, args: [$p, [3, 3], [1, 1], [0, 0], false, false]}
  - id: pad_into_uncounting_pool_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
    graph:
      - {name: p, op: aten::pad.default, args: [$x, [1, 1, 1, 1]]}
      - {name: o, op: aten::avg_pool2d.default, args: [$p, [3, 3], [1, 1], [0, 0], false, true]}
  - id: crop_netted_with_padding
    inputs:
      x: {shape: [1, 2, 6, 6], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::pad.default, args: [$x, [-1, -1, -1, -1]]}
      - {name: o, op: aten::conv2d.default, args: [$p, $w, null, [1, 1], [1, 1]]}
  - id: crop_netted_with_padding_ordinary
    inputs:
      x: {shape: [1, 2, 6, 6], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::pad.default, args: [$x, [1, 1, 1, 1]]}
      - {name: o, op: aten::conv2d.default, args: [$p, $w, null, [1, 1], [1, 1]]}
  - id: norm_fold_keeps_beta
    inputs:
      x: {shape: [3, 5], dtype: float32}
      w: {shape: [5, 4], dtype: float32, constant: true}
      c: {shape: [4], dtype: float32, constant: true}
      g: {shape: [4], dtype: float32, constant: true}
      h: {shape: [4], dtype: float32, constant: true}
      m: {shape: [4], dtype: float32, constant: true}
      v: {shape: [4], dtype: float32, init: uniform, low: 0.5, high: 2, constant: true}
    graph:
      - {name: y, op: aten::addmm.default, args: [$c, $x, $w], kwargs: {beta: 2.0}}
      - {name: o, op: aten::batch_norm.default, args: [$y, $g, $h, $m, $v, false, 0.1, 1e-5, false]}
  - id: norm_fold_keeps_beta_ordinary
    inputs:
      x: {shape: [3, 5], dtype: float32}
      w: {shape: [5, 4], dtype: float32, constant: true}
      c: {shape: [4], dtype: float32, constant: true}
      g: {shape: [4], dtype: float32, constant: true}
      h: {shape: [4], dtype: float32, constant: true}
      m: {shape: [4], dtype: float32, constant: true}
      v: {shape: [4], dtype: float32, init: uniform, low: 0.5, high: 2, constant: true}
    graph:
      - {name: y, op: aten::addmm.default, args: [$c, $x, $w]}
      - {name: o, op: aten::batch_norm.default, args: [$y, $g, $h, $m, $v, false, 0.1, 1e-5, false]}
  - id: norm_fold_second_user
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      g: {shape: [4], dtype: float32, constant: true}
      h: {shape: [4], dtype: float32, constant: true}
      m: {shape: [4], dtype: float32, constant: true}
      v: {shape: [4], dtype: float32, init: uniform, low: 0.5, high: 2, constant: true}
    graph:
      - {name: y, op: aten::conv2d.default, args: [$x, $w]}
      - {name: o, op: aten::batch_norm.default, args: [$y, $g, $h, $m, $v, false, 0.1, 1e-5, false]}
      - {name: r, op: aten::add.Tensor, args: [$o, $y]}
  - id: norm_fold_second_user_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      g: {shape: [4], dtype: float32, constant: true}
      h: {shape: [4], dtype: float32, constant: true}
      m: {shape: [4], dtype: float32, constant: true}
      v: {shape: [4], dtype: float32, init: uniform, low: 0.5, high: 2, constant: true}
    graph:
      - {name: y, op: aten::conv2d.default, args: [$x, $w]}
      - {name: o, op: aten::batch_norm.default, args: [$y, $g, $h, $m, $v, false, 0.1, 1e-5, false]}
      - {name: r, op: aten::add.Tensor, args: [$o, $o]}
  - id: norm_fold_transposed_groups
    inputs:
      x: {shape: [1, 4, 3, 3], dtype: float32}
      w: {shape: [4, 2, 2, 2], dtype: float32, constant: true}
      g: {shape: [4], dtype: float32, constant: true}
      h: {shape: [4], dtype: float32, constant: true}
      m: {shape: [4], dtype: float32, constant: true}
      v: {shape: [4], dtype: float32, init: uniform, low: 0.5, high: 2, constant: true}
    graph:
      - {name: y, op: aten::conv_transpose2d.input, args: [$x, $w, null, [1, 1], [0, 0], [0, 0], 2]}
      - {name: o, op: aten::batch_norm.default, args: [$y, $g, $h, $m, $v, false, 0.1, 1e-5, false]}
  - id: norm_fold_transposed_groups_ordinary
    inputs:
      x: {shape: [1, 4, 3, 3], dtype: float32}
      w: {shape: [4, 4, 2, 2], dtype: float32, constant: true}
      g: {shape: [4], dtype: float32, constant: true}
      h: {shape: [4], dtype: float32, constant: true}
      m: {shape: [4], dtype: float32, constant: true}
      v: {shape: [4], dtype: float32, init: uniform, low: 0.5, high: 2, constant: true}
    graph:
      - {name: y, op: aten::conv_transpose2d.input, args: [$x, $w, null, [1, 1], [0, 0], [0, 0], 1]}
      - {name: o, op: aten::batch_norm.default, args: [$y, $g, $h, $m, $v, false, 0.1, 1e-5, false]}
  - id: bias_minus_product
    inputs:
      x: {shape: [3, 5], dtype: float32}
      w: {shape: [5, 4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::matmul.default, args: [$x, $w]}
      - {name: o, op: aten::sub.Tensor, args: [$b, $p]}
  - id: bias_minus_product_ordinary
    inputs:
      x: {shape: [3, 5], dtype: float32}
      w: {shape: [5, 4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::matmul.default, args: [$x, $w]}
      - {name: o, op: aten::sub.Tensor, args: [$p, $b]}
  - id: lossy_cast_round_trip
    inputs:
      x: {shape: [3, 4], dtype: float32, std: 4}
    graph:
      - {name: c, op: aten::to.dtype, args: [$x, {dtype: int32}]}
      - {name: o, op: aten::to.dtype, args: [$c, {dtype: float32}]}
  - id: lossy_cast_round_trip_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32, std: 4}
    graph:
      - {name: c, op: aten::to.dtype, args: [$x, {dtype: float64}]}
      - {name: o, op: aten::to.dtype, args: [$c, {dtype: float32}]}
  - id: root_of_mixed_powers
    inputs:
      x: {shape: [3, 3], dtype: float32, init: uniform, low: 0.5, high: 3}
      e: {shape: [3], dtype: float32, values: [2, 3, 1], constant: true}
    graph:
      - {name: p, op: aten::pow.Tensor_Tensor, args: [$x, $e]}
      - {name: o, op: aten::sqrt.default, args: [$p]}
  - id: root_of_mixed_powers_ordinary
    inputs:
      x: {shape: [3, 3], dtype: float32, init: uniform, low: 0.5, high: 3}
      e: {shape: [3], dtype: float32, values: [2, 2, 2], constant: true}
    graph:
      - {name: p, op: aten::pow.Tensor_Tensor, args: [$x, $e]}
      - {name: o, op: aten::sqrt.default, args: [$p]}
  - id: unfused_addmm_loses_factors
    inputs:
      c: {shape: [4], dtype: float32}
      a: {shape: [3, 5], dtype: float32}
      b: {shape: [5, 4], dtype: float32}
    graph:
      - {name: y, op: aten::addmm.default, args: [$c, $a, $b], kwargs: {beta: 0.5, alpha: 0.5}}
      - {name: o, op: aten::relu.default, args: [$y]}
  - id: unfused_addmm_loses_factors_ordinary
    inputs:
      c: {shape: [4], dtype: float32}
      a: {shape: [3, 5], dtype: float32}
      b: {shape: [5, 4], dtype: float32}
    graph:
      - {name: y, op: aten::addmm.default, args: [$c, $a, $b]}
      - {name: o, op: aten::relu.default, args: [$y]}
  - id: activation_reaches_second_user
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: y, op: aten::conv2d.default, args: [$x, $w]}
      - {name: r, op: aten::relu.default, args: [$y]}
      - {name: o, op: aten::add.Tensor, args: [$r, $y]}
  - id: activation_reaches_second_user_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: y, op: aten::conv2d.default, args: [$x, $w]}
      - {name: r, op: aten::relu.default, args: [$y]}
      - {name: o, op: aten::add.Tensor, args: [$r, $r]}
  - id: batched_clamps_share_bounds
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::clamp.default, args: [$x, -1.0, 1.0]}
      - {name: b, op: aten::clamp.default, args: [$y, 0.0, 0.5]}
      - {name: o, op: aten::add.Tensor, args: [$a, $b]}
  - id: batched_clamps_share_bounds_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::clamp.default, args: [$x, -1.0, 1.0]}
      - {name: b, op: aten::clamp.default, args: [$y, -1.0, 1.0]}
      - {name: o, op: aten::add.Tensor, args: [$a, $b]}
  - id: rejoined_split_order
    inputs:
      x: {shape: [3, 6], dtype: float32}
    graph:
      - {name: s, op: aten::split_with_sizes.default, args: [$x, [2, 1, 3], 1]}
      - {name: o, op: aten::cat.default, args: [[$s.1, $s.0, $s.2], 1]}
  - id: rejoined_split_order_ordinary
    inputs:
      x: {shape: [3, 6], dtype: float32}
    graph:
      - {name: s, op: aten::split_with_sizes.default, args: [$x, [2, 1, 3], 1]}
      - {name: o, op: aten::cat.default, args: [[$s.0, $s.1, $s.2], 1]}
  - id: run_of_pieces_two_sources
    inputs:
      x: {shape: [3, 6], dtype: float32}
      y: {shape: [3, 6], dtype: float32}
    graph:
      - {name: s, op: aten::split.Tensor, args: [$x, 2, 1]}
      - {name: t, op: aten::split.Tensor, args: [$y, 2, 1]}
      - {name: o, op: aten::cat.default, args: [[$s.0, $t.1], 1]}
  - id: run_of_pieces_two_sources_ordinary
    inputs:
      x: {shape: [3, 6], dtype: float32}
      y: {shape: [3, 6], dtype: float32}
    graph:
      - {name: s, op: aten::split.Tensor, args: [$x, 2, 1]}
      - {name: t, op: aten::split.Tensor, args: [$y, 2, 1]}
      - {name: o, op: aten::cat.default, args: [[$s.0, $s.1], 1]}
  - id: nested_cat_appended
    inputs:
      x: {shape: [3, 2], dtype: float32}
      y: {shape: [3, 1], dtype: float32}
      z: {shape: [3, 4], dtype: float32}
    graph:
      - {name: c, op: aten::cat.default, args: [[$x, $y], 1]}
      - {name: o, op: aten::cat.default, args: [[$c, $z], 1]}
  - id: nested_cat_appended_ordinary
    inputs:
      x: {shape: [3, 2], dtype: float32}
      y: {shape: [3, 1], dtype: float32}
      z: {shape: [3, 4], dtype: float32}
    graph:
      - {name: c, op: aten::cat.default, args: [[$x, $y], 1]}
      - {name: o, op: aten::cat.default, args: [[$z, $c], 1]}
  - id: input_factor_fits_kernel
    inputs:
      x: {shape: [1, 2, 1, 5], dtype: float32}
      c: {shape: [1, 2, 3, 1], dtype: float32, constant: true}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $c]}
      - {name: o, op: aten::conv2d.default, args: [$p, $w, null, [1, 1], [1, 1]]}
  - id: input_factor_fits_kernel_ordinary
    inputs:
      x: {shape: [1, 2, 1, 5], dtype: float32}
      c: {shape: [1, 2, 1, 1], dtype: float32, constant: true}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: p, op: aten::mul.Tensor, args: [$x, $c]}
      - {name: o, op: aten::conv2d.default, args: [$p, $w, null, [1, 1], [1, 1]]}
  - id: chain_identity_permute
    inputs:
      a: {shape: [2, 4], dtype: float32}
      b: {shape: [4, 3], dtype: float32}
      c: {shape: [3, 4], dtype: float32}
    graph:
      - {name: p, op: aten::matmul.default, args: [$b, $c]}
      - {name: t, op: aten::permute.default, args: [$p, [0, 1]]}
      - {name: o, op: aten::matmul.default, args: [$a, $t]}
  - id: chain_identity_permute_ordinary
    inputs:
      a: {shape: [2, 4], dtype: float32}
      b: {shape: [4, 3], dtype: float32}
      c: {shape: [3, 4], dtype: float32}
    graph:
      - {name: p, op: aten::matmul.default, args: [$b, $c]}
      - {name: t, op: aten::permute.default, args: [$p, [1, 0]]}
      - {name: o, op: aten::matmul.default, args: [$a, $t]}
  - id: cumsum_of_fill_dtype
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: f, op: aten::full.default, args: [[3, 4], 1.5]}
      - {name: c, op: aten::cumsum.default, args: [$f, 1], kwargs: {dtype: {dtype: int64}}}
      - {name: o, op: aten::add.Tensor, args: [$x, $c]}
  - id: cumsum_of_fill_dtype_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
    graph:
      - {name: f, op: aten::full.default, args: [[3, 4], 1.5]}
      - {name: c, op: aten::cumsum.default, args: [$f, 1]}
      - {name: o, op: aten::add.Tensor, args: [$x, $c]}
  - id: parallel_dense_cut_last
    inputs:
      x: {shape: [3, 5], dtype: float32}
      v: {shape: [4, 5], dtype: float32, constant: true}
      w: {shape: [2, 5], dtype: float32, constant: true}
    graph:
      - {name: a, op: aten::linear.default, args: [$x, $v]}
      - {name: p, op: aten::unsqueeze.default, args: [$a, 2]}
      - {name: b, op: aten::linear.default, args: [$x, $w]}
      - {name: q, op: aten::unsqueeze.default, args: [$b, 2]}
    outputs: [$p, $q]
  - id: parallel_dense_cut_last_ordinary
    inputs:
      x: {shape: [3, 5], dtype: float32}
      v: {shape: [4, 5], dtype: float32, constant: true}
      w: {shape: [2, 5], dtype: float32, constant: true}
    graph:
      - {name: a, op: aten::linear.default, args: [$x, $v]}
      - {name: p, op: aten::unsqueeze.default, args: [$a, 1]}
      - {name: b, op: aten::linear.default, args: [$x, $w]}
      - {name: q, op: aten::unsqueeze.default, args: [$b, 1]}
    outputs: [$p, $q]
  - id: merged_reductions_axes
    inputs:
      x: {shape: [3, 3, 3], dtype: float32}
    graph:
      - {name: a, op: aten::sum.dim_IntList, args: [$x, [0], false]}
      - {name: o, op: aten::sum.dim_IntList, args: [$a, [1], false]}
  - id: merged_reductions_axes_ordinary
    inputs:
      x: {shape: [3, 3, 3], dtype: float32}
    graph:
      - {name: a, op: aten::sum.dim_IntList, args: [$x, [0], true]}
      - {name: o, op: aten::sum.dim_IntList, args: [$a, [1], true]}
  - id: extreme_of_cat_lengths
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 1], dtype: float32}
    graph:
      - {name: c, op: aten::cat.default, args: [[$x, $y], 1]}
      - {name: o, op: aten::amax.default, args: [$c, [1]]}
  - id: extreme_of_cat_lengths_ordinary
    inputs:
      x: {shape: [3, 1], dtype: float32}
      y: {shape: [3, 1], dtype: float32}
    graph:
      - {name: c, op: aten::cat.default, args: [[$x, $y], 1]}
      - {name: o, op: aten::amax.default, args: [$c, [1]]}
  - id: squeezes_negative_axes
    inputs:
      x: {shape: [1, 5, 1, 1], dtype: float32}
    graph:
      - {name: a, op: aten::squeeze.dim, args: [$x, -1]}
      - {name: o, op: aten::squeeze.dim, args: [$a, -1]}
  - id: squeezes_negative_axes_ordinary
    inputs:
      x: {shape: [1, 5, 1, 1], dtype: float32}
    graph:
      - {name: a, op: aten::squeeze.dim, args: [$x, 3]}
      - {name: o, op: aten::squeeze.dim, args: [$a, 2]}
  - id: unsqueeze_between_permutes
    inputs:
      x: {shape: [2, 3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::permute.default, args: [$x, [0, 2, 1]]}
      - {name: u, op: aten::unsqueeze.default, args: [$a, 1]}
      - {name: o, op: aten::permute.default, args: [$u, [0, 1, 3, 2]]}
  - id: unsqueeze_between_permutes_ordinary
    inputs:
      x: {shape: [2, 3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::permute.default, args: [$x, [0, 2, 1]]}
      - {name: u, op: aten::unsqueeze.default, args: [$a, 0]}
      - {name: o, op: aten::permute.default, args: [$u, [0, 1, 3, 2]]}
  - id: nested_slice_unclamped
    inputs:
      x: {shape: [3, 10], dtype: float32}
    graph:
      - {name: a, op: aten::slice.Tensor, args: [$x, 1, 2, 6]}
      - {name: o, op: aten::slice.Tensor, args: [$a, 1, 1, 6]}
  - id: nested_slice_unclamped_ordinary
    inputs:
      x: {shape: [3, 10], dtype: float32}
    graph:
      - {name: a, op: aten::slice.Tensor, args: [$x, 1, 2, 6]}
      - {name: o, op: aten::slice.Tensor, args: [$a, 1, 1, 3]}
  - id: neutral_op_before_write
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::mul.Tensor, args: [$x, 1]}
      - {name: w, op: aten::add_.Tensor, args: [$x, 2]}
      - {name: o, op: aten::mul.Tensor, args: [$a, $y]}
  - id: neutral_op_before_write_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
    graph:
      - {name: a, op: aten::mul.Tensor, args: [$x, 1]}
      - {name: w, op: aten::add_.Tensor, args: [$y, 2]}
      - {name: o, op: aten::mul.Tensor, args: [$a, $y]}
  - id: covering_scatter_accumulates
    inputs:
      x: {shape: [3, 4], dtype: float32}
      i: {shape: [3], dtype: int64, values: [0, 1, 2], constant: true}
      u: {shape: [3, 4], dtype: float32}
    graph:
      - {name: o, op: aten::index_put.default, args: [$x, [$i], $u, true]}
  - id: covering_scatter_accumulates_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      i: {shape: [3], dtype: int64, values: [0, 1, 2], constant: true}
      u: {shape: [3, 4], dtype: float32}
    graph:
      - {name: o, op: aten::index_put.default, args: [$x, [$i], $u, false]}
  - id: scatter_into_doomed_input
    inputs:
      x: {shape: [4, 3], dtype: float32}
      u: {shape: [2, 3], dtype: float32}
    graph:
      - {name: y, op: aten::slice_scatter.default, args: [$x, $u, 0, 1, 3]}
      - {name: w, op: aten::zero_.default, args: [$x]}
      - {name: o, op: aten::mul.Tensor, args: [$y, 2]}
  - id: scatter_into_doomed_input_ordinary
    inputs:
      x: {shape: [4, 3], dtype: float32}
      u: {shape: [2, 3], dtype: float32}
    graph:
      - {name: y, op: aten::slice_scatter.default, args: [$x, $u, 0, 1, 3]}
      - {name: w, op: aten::copy_.default, args: [$x, $y]}
      - {name: o, op: aten::mul.Tensor, args: [$y, 2]}
