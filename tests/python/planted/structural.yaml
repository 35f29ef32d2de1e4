# Planted faults, for tests only: two cases for each rewrite of optimiser.py. `<name>` shows the
# fault, and `<name>_ordinary` is the form of the pattern on which the rewrite is right.
tests:
  - id: extreme_of_long_parts
    inputs:
      a: {shape: [2, 1], dtype: float32}
      b: {shape: [2, 3], dtype: float32}
    graph:
      - {name: joined, op: aten::cat, args: [[$a, $b], 1]}
      - {name: out, op: aten::amax, args: [$joined, [1], true]}
  - id: extreme_of_long_parts_ordinary
    inputs:
      a: {shape: [2, 1], dtype: float32}
      b: {shape: [2, 1], dtype: float32}
    graph:
      - {name: joined, op: aten::cat, args: [[$a, $b], 1]}
      - {name: out, op: aten::amax, args: [$joined, [1], true]}

  - id: integer_division_regrouped
    inputs:
      x: {shape: [4], dtype: int64, values: [1, 6, 7, 9]}
    graph:
      - {name: quotient, op: aten::div.Tensor_mode, args: [$x, 4], kwargs: {rounding_mode: trunc}}
      - {name: out, op: aten::mul.Tensor, args: [$quotient, 6]}
  - id: integer_division_regrouped_ordinary
    inputs:
      x: {shape: [4], dtype: int64, values: [4, 8, 12, 0]}
    graph:
      - {name: quotient, op: aten::div.Tensor_mode, args: [$x, 4], kwargs: {rounding_mode: trunc}}
      - {name: out, op: aten::mul.Tensor, args: [$quotient, 6]}

  - id: swish_of_sibling
    inputs:
      x: {shape: [2, 6], dtype: float32}
    graph:
      - {name: parts, op: aten::split.Tensor, args: [$x, 3, 1]}
      - {name: gate, op: aten::sigmoid, args: [$parts.1]}
      - {name: out, op: aten::mul.Tensor, args: [$parts.0, $gate]}
  - id: swish_of_sibling_ordinary
    inputs:
      x: {shape: [2, 6], dtype: float32}
    graph:
      - {name: parts, op: aten::split.Tensor, args: [$x, 3, 1]}
      - {name: gate, op: aten::sigmoid, args: [$parts.1]}
      - {name: out, op: aten::mul.Tensor, args: [$parts.1, $gate]}

  - id: equal_weights_of_two_dtypes
    inputs:
      x: {shape: [2, 3], dtype: float32}
      a: {shape: [3], dtype: float32, constant: true, values: [1, 2, 3]}
      b: {shape: [3], dtype: int64, constant: true, values: [1, 2, 3]}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $a]}
      - {name: whole, op: aten::to.dtype, args: [$scaled, {dtype: int64}]}
      - {name: out, op: aten::add.Tensor, args: [$whole, $b]}
  - id: equal_weights_of_two_dtypes_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      a: {shape: [3], dtype: float32, constant: true, values: [1, 2, 3]}
      b: {shape: [3], dtype: int64, constant: true, values: [1, 2, 4]}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $a]}
      - {name: whole, op: aten::to.dtype, args: [$scaled, {dtype: int64}]}
      - {name: out, op: aten::add.Tensor, args: [$whole, $b]}

  - id: affine_that_adds_channels
    inputs:
      x: {shape: [1, 1, 2, 2], dtype: float32}
      w: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
      b: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $w]}
      - {name: out, op: aten::add.Tensor, args: [$scaled, $b]}
  - id: affine_that_adds_channels_ordinary
    inputs:
      x: {shape: [1, 3, 2, 2], dtype: float32}
      w: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
      b: {shape: [1, 3, 1, 1], dtype: float32, constant: true}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, $w]}
      - {name: out, op: aten::add.Tensor, args: [$scaled, $b]}

  - id: batch_norm_into_transposed_conv
    inputs:
      x: {shape: [1, 4, 3, 3], dtype: float32}
      w: {shape: [4, 4, 2, 2], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: conv, op: aten::conv_transpose2d.input, args: [$x, $w], kwargs: {groups: 1}}
      - {name: out, op: aten::batch_norm, args: [$conv, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
  - id: batch_norm_into_transposed_conv_ordinary
    inputs:
      x: {shape: [1, 4, 3, 3], dtype: float32}
      w: {shape: [4, 1, 2, 2], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: conv, op: aten::conv_transpose2d.input, args: [$x, $w], kwargs: {groups: 4}}
      - {name: out, op: aten::batch_norm, args: [$conv, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}

  - id: shared_weight_folded_twice
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      y: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: first, op: aten::conv2d, args: [$x, $w]}
      - {name: left, op: aten::batch_norm, args: [$first, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
      - {name: second, op: aten::conv2d, args: [$y, $w]}
      - {name: right, op: aten::batch_norm, args: [$second, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
      - {name: out, op: aten::add.Tensor, args: [$left, $right]}
  - id: shared_weight_folded_twice_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      y: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      v: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: first, op: aten::conv2d, args: [$x, $w]}
      - {name: left, op: aten::batch_norm, args: [$first, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
      - {name: second, op: aten::conv2d, args: [$y, $v]}
      - {name: right, op: aten::batch_norm, args: [$second, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
      - {name: out, op: aten::add.Tensor, args: [$left, $right]}

  - id: pad_value_into_conv
    inputs:
      x: {shape: [1, 2, 4, 4], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: padded, op: aten::constant_pad_nd, args: [$x, [1, 1, 1, 1], 1.5]}
      - {name: out, op: aten::conv2d, args: [$padded, $w]}
  - id: pad_value_into_conv_ordinary
    inputs:
      x: {shape: [1, 2, 4, 4], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: padded, op: aten::constant_pad_nd, args: [$x, [1, 1, 1, 1], 0]}
      - {name: out, op: aten::conv2d, args: [$padded, $w]}

  - id: conv_scale_on_other_axis
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
      c: {shape: [3], dtype: float32, constant: true}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: out, op: aten::mul.Tensor, args: [$conv, $c]}
  - id: conv_scale_on_other_axis_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [3, 2, 3, 3], dtype: float32, constant: true}
      c: {shape: [3, 1, 1], dtype: float32, constant: true}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: out, op: aten::mul.Tensor, args: [$conv, $c]}

  - id: window_permuted_backwards
    inputs:
      x: {shape: [1, 2, 4, 4, 4], dtype: float32}
    graph:
      - {name: pooled, op: aten::max_pool3d, args: [$x, [1, 2, 3], [1, 1, 1]]}
      - {name: out, op: aten::permute, args: [$pooled, [0, 1, 3, 4, 2]]}
  - id: window_permuted_backwards_ordinary
    inputs:
      x: {shape: [1, 2, 4, 4, 4], dtype: float32}
    graph:
      - {name: pooled, op: aten::max_pool3d, args: [$x, [1, 2, 3], [1, 1, 1]]}
      - {name: out, op: aten::permute, args: [$pooled, [0, 1, 4, 3, 2]]}

  - id: unfused_addmm_factors
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32}
      b: {shape: [4], dtype: float32}
    graph:
      - {name: layer, op: aten::addmm, args: [$b, $x, $w], kwargs: {beta: 0.5, alpha: 0.5}}
      - {name: out, op: aten::tanh, args: [$layer]}
  - id: unfused_addmm_factors_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32}
      b: {shape: [4], dtype: float32}
    graph:
      - {name: layer, op: aten::addmm, args: [$b, $x, $w]}
      - {name: out, op: aten::tanh, args: [$layer]}

  - id: batch_norm_into_batched_linear
    inputs:
      x: {shape: [2, 4, 3], dtype: float32}
      w: {shape: [4, 3], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: layer, op: aten::linear, args: [$x, $w, $b]}
      - {name: out, op: aten::batch_norm, args: [$layer, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
  - id: batch_norm_into_batched_linear_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [4, 3], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: layer, op: aten::linear, args: [$x, $w, $b]}
      - {name: out, op: aten::batch_norm, args: [$layer, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}

  - id: attention_default_scale
    inputs:
      q: {shape: [1, 2, 3, 4], dtype: float32}
      k: {shape: [1, 2, 3, 4], dtype: float32}
      v: {shape: [1, 2, 3, 4], dtype: float32}
    graph:
      - {name: keys, op: aten::transpose.int, args: [$k, -2, -1]}
      - {name: scores, op: aten::matmul, args: [$q, $keys]}
      - {name: scaled, op: aten::div.Tensor, args: [$scores, 0.75]}
      - {name: weights, op: aten::softmax.int, args: [$scaled, -1]}
      - {name: out, op: aten::matmul, args: [$weights, $v]}
  - id: attention_default_scale_ordinary
    inputs:
      q: {shape: [1, 2, 3, 4], dtype: float32}
      k: {shape: [1, 2, 3, 4], dtype: float32}
      v: {shape: [1, 2, 3, 4], dtype: float32}
    graph:
      - {name: keys, op: aten::transpose.int, args: [$k, -2, -1]}
      - {name: scores, op: aten::matmul, args: [$q, $keys]}
      - {name: scaled, op: aten::div.Tensor, args: [$scores, 2.0]}
      - {name: weights, op: aten::softmax.int, args: [$scaled, -1]}
      - {name: out, op: aten::matmul, args: [$weights, $v]}

  - id: reshapes_around_matmul
    inputs:
      a: {shape: [2, 2, 3, 4], dtype: float32}
      b: {shape: [2, 4, 5], dtype: float32}
    graph:
      - {name: rows, op: aten::reshape, args: [$a, [2, 6, 4]]}
      - {name: product, op: aten::matmul, args: [$rows, $b]}
      - {name: out, op: aten::reshape, args: [$product, [2, 2, 3, 5]]}
  - id: reshapes_around_matmul_ordinary
    inputs:
      a: {shape: [2, 2, 3, 4], dtype: float32}
      b: {shape: [4, 5], dtype: float32}
    graph:
      - {name: rows, op: aten::reshape, args: [$a, [2, 6, 4]]}
      - {name: product, op: aten::matmul, args: [$rows, $b]}
      - {name: out, op: aten::reshape, args: [$product, [2, 2, 3, 5]]}

  - id: linear_skips_view_in_place
    inputs:
      x: {shape: [2, 3, 3], dtype: float32}
      w: {shape: [4, 3], dtype: float32, constant: true}
    graph:
      - {name: moved, op: aten::permute, args: [$x, [0, 2, 1]]}
      - {name: changed, op: aten::transpose_, args: [$moved, 0, 1]}
      - {name: out, op: aten::linear, args: [$changed, $w]}
  - id: linear_skips_view_in_place_ordinary
    inputs:
      x: {shape: [2, 3, 3], dtype: float32}
      w: {shape: [4, 3], dtype: float32, constant: true}
    graph:
      - {name: moved, op: aten::permute, args: [$x, [0, 2, 1]]}
      - {name: changed, op: aten::transpose.int, args: [$moved, 1, 1]}
      - {name: out, op: aten::linear, args: [$changed, $w]}

  - id: squeezes_from_the_end
    inputs:
      x: {shape: [1, 5, 1, 1], dtype: float32}
    graph:
      - {name: first, op: aten::squeeze.dim, args: [$x, -1]}
      - {name: out, op: aten::squeeze.dim, args: [$first, -1]}
  - id: squeezes_from_the_end_ordinary
    inputs:
      x: {shape: [1, 5, 1, 1], dtype: float32}
    graph:
      - {name: first, op: aten::squeeze.dim, args: [$x, 3]}
      - {name: out, op: aten::squeeze.dim, args: [$first, 2]}

  - id: nested_cat_appended
    inputs:
      a: {shape: [2, 2], dtype: float32}
      b: {shape: [2, 3], dtype: float32}
      c: {shape: [2, 1], dtype: float32}
    graph:
      - {name: inner, op: aten::cat, args: [[$a, $b], 1]}
      - {name: out, op: aten::cat, args: [[$inner, $c], 1]}
  - id: nested_cat_appended_ordinary
    inputs:
      a: {shape: [2, 2], dtype: float32}
      b: {shape: [2, 3], dtype: float32}
      c: {shape: [2, 1], dtype: float32}
    graph:
      - {name: inner, op: aten::cat, args: [[$a, $b], 1]}
      - {name: out, op: aten::cat, args: [[$c, $inner], 1]}

  - id: permutations_composed_backwards
    inputs:
      x: {shape: [3, 3, 3], dtype: float32}
    graph:
      - {name: first, op: aten::permute, args: [$x, [1, 0, 2]]}
      - {name: out, op: aten::permute, args: [$first, [0, 2, 1]]}
  - id: permutations_composed_backwards_ordinary
    inputs:
      x: {shape: [3, 3, 3], dtype: float32}
    graph:
      - {name: first, op: aten::permute, args: [$x, [1, 2, 0]]}
      - {name: out, op: aten::permute, args: [$first, [1, 2, 0]]}

  - id: power_between_permutations
    inputs:
      x: {shape: [3, 3], dtype: float32, init: uniform, low: 0.5, high: 2}
      e: {shape: [3], dtype: float32, constant: true, values: [1, 2, 3]}
    graph:
      - {name: there, op: aten::permute, args: [$x, [1, 0]]}
      - {name: power, op: aten::pow.Tensor_Tensor, args: [$there, $e]}
      - {name: out, op: aten::permute, args: [$power, [1, 0]]}
  - id: power_between_permutations_ordinary
    inputs:
      x: {shape: [3, 3], dtype: float32, init: uniform, low: 0.5, high: 2}
      e: {shape: [1], dtype: float32, constant: true, values: [3]}
    graph:
      - {name: there, op: aten::permute, args: [$x, [1, 0]]}
      - {name: power, op: aten::pow.Tensor_Tensor, args: [$there, $e]}
      - {name: out, op: aten::permute, args: [$power, [1, 0]]}

  - id: transpose_ignores_reshape
    inputs:
      x: {shape: [2, 3, 2, 4], dtype: float32}
    graph:
      - {name: flat, op: aten::reshape, args: [$x, [2, 3, 8]]}
      - {name: out, op: aten::permute, args: [$flat, [0, 2, 1]]}
  - id: transpose_ignores_reshape_ordinary
    inputs:
      x: {shape: [2, 3, 2, 4], dtype: float32}
    graph:
      - {name: flat, op: aten::reshape, args: [$x, [6, 2, 4]]}
      - {name: out, op: aten::permute, args: [$flat, [0, 2, 1]]}

  - id: crop_and_pad_merged
    inputs:
      x: {shape: [2, 5], dtype: float32}
    graph:
      - {name: first, op: aten::constant_pad_nd, args: [$x, [0, -1]]}
      - {name: out, op: aten::constant_pad_nd, args: [$first, [0, 2]]}
  - id: crop_and_pad_merged_ordinary
    inputs:
      x: {shape: [2, 5], dtype: float32}
    graph:
      - {name: first, op: aten::constant_pad_nd, args: [$x, [0, 1]]}
      - {name: out, op: aten::constant_pad_nd, args: [$first, [0, 2]]}

  - id: slices_joined_around_another
    inputs:
      x: {shape: [2, 5], dtype: float32}
      y: {shape: [2, 2], dtype: float32}
    graph:
      - {name: head, op: aten::slice.Tensor, args: [$x, 1, 0, 2]}
      - {name: tail, op: aten::slice.Tensor, args: [$x, 1, 2, 5]}
      - {name: out, op: aten::cat, args: [[$head, $y, $tail], 1]}
  - id: slices_joined_around_another_ordinary
    inputs:
      x: {shape: [2, 5], dtype: float32}
      y: {shape: [2, 2], dtype: float32}
    graph:
      - {name: head, op: aten::slice.Tensor, args: [$x, 1, 0, 2]}
      - {name: tail, op: aten::slice.Tensor, args: [$x, 1, 2, 5]}
      - {name: out, op: aten::cat, args: [[$head, $tail, $y], 1]}

  - id: strided_slices_merged
    inputs:
      x: {shape: [2, 8], dtype: float32}
    graph:
      - {name: head, op: aten::slice.Tensor, args: [$x, 1, 0, 3, 2]}
      - {name: tail, op: aten::slice.Tensor, args: [$x, 1, 3, 8, 2]}
      - {name: out, op: aten::cat, args: [[$head, $tail], 1]}
  - id: strided_slices_merged_ordinary
    inputs:
      x: {shape: [2, 8], dtype: float32}
    graph:
      - {name: head, op: aten::slice.Tensor, args: [$x, 1, 0, 4, 2]}
      - {name: tail, op: aten::slice.Tensor, args: [$x, 1, 4, 8, 2]}
      - {name: out, op: aten::cat, args: [[$head, $tail], 1]}

  - id: nested_slice_unclamped
    inputs:
      x: {shape: [2, 9], dtype: float32}
    graph:
      - {name: inner, op: aten::slice.Tensor, args: [$x, 1, 2, 6]}
      - {name: out, op: aten::slice.Tensor, args: [$inner, 1, 1, 6]}
  - id: nested_slice_unclamped_ordinary
    inputs:
      x: {shape: [2, 9], dtype: float32}
    graph:
      - {name: inner, op: aten::slice.Tensor, args: [$x, 1, 2, 6]}
      - {name: out, op: aten::slice.Tensor, args: [$inner, 1, 1, 3]}

  - id: select_among_slices_keeps_axis
    inputs:
      x: {shape: [2, 4, 3], dtype: float32}
    graph:
      - {name: head, op: aten::slice.Tensor, args: [$x, 1, 0, 3]}
      - {name: last, op: aten::select.int, args: [$x, 1, 3]}
    outputs: [$head, $last]
  - id: select_among_slices_keeps_axis_ordinary
    inputs:
      x: {shape: [2, 4, 3], dtype: float32}
    graph:
      - {name: head, op: aten::slice.Tensor, args: [$x, 1, 0, 3]}
      - {name: last, op: aten::slice.Tensor, args: [$x, 1, 3, 4]}
    outputs: [$head, $last]

  - id: conv_sum_into_live_view
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      y: {shape: [1, 4, 9], dtype: float32}
    graph:
      - {name: active, op: aten::tanh, args: [$y]}
      - {name: skip, op: aten::view, args: [$active, [1, 4, 3, 3]]}
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: sum, op: aten::add.Tensor, args: [$conv, $skip]}
      - {name: other, op: aten::neg, args: [$active]}
    outputs: [$sum, $other]
  - id: conv_sum_into_live_view_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      y: {shape: [1, 4, 9], dtype: float32}
    graph:
      - {name: active, op: aten::tanh, args: [$y]}
      - {name: skip, op: aten::view, args: [$active, [1, 4, 3, 3]]}
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: sum, op: aten::add.Tensor, args: [$conv, $skip]}
      - {name: other, op: aten::neg, args: [$y]}
    outputs: [$sum, $other]

  - id: dtype_view_read_late
    inputs:
      x: {shape: [2, 3], dtype: int64, low: 1, high: 9}
    graph:
      - {name: halves, op: aten::view.dtype, args: [$x, {dtype: int32}]}
      - {name: out, op: aten::mul.Tensor, args: [$halves, 2]}
      - {name: write, op: aten::add_.Tensor, args: [$x, 5]}
    outputs: [$out]
  - id: dtype_view_read_late_ordinary
    inputs:
      x: {shape: [2, 3], dtype: int64, low: 1, high: 9}
    graph:
      - {name: halves, op: aten::view.dtype, args: [$x, {dtype: int64}]}
      - {name: out, op: aten::mul.Tensor, args: [$halves, 2]}
      - {name: write, op: aten::add_.Tensor, args: [$x, 5]}
    outputs: [$out]

  - id: copy_after_source_write
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
      z: {shape: [3, 4], dtype: float32}
    graph:
      - {name: source, op: aten::slice.Tensor, args: [$x, 0, 0, 3]}
      - {name: copy, op: aten::copy_, args: [$y, $source]}
      - {name: write, op: aten::add_.Tensor, args: [$x, 1]}
      - {name: out, op: aten::neg, args: [$y]}
  - id: copy_after_source_write_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      y: {shape: [3, 4], dtype: float32}
      z: {shape: [3, 4], dtype: float32}
    graph:
      - {name: source, op: aten::slice.Tensor, args: [$x, 0, 0, 3]}
      - {name: copy, op: aten::copy_, args: [$y, $source]}
      - {name: write, op: aten::add_.Tensor, args: [$z, 1]}
      - {name: out, op: aten::neg, args: [$y]}

  - id: update_reads_its_own_writes
    inputs:
      x: {shape: [3, 4], dtype: float32}
      i: {shape: [2], dtype: int64, values: [1, 1]}
    graph:
      - {name: rows, op: aten::index.Tensor, args: [$x, [$i]]}
      - {name: doubled, op: aten::add.Tensor, args: [$rows, $rows]}
      - {name: write, op: aten::index_put_, args: [$x, [$i], $doubled]}
      - {name: out, op: aten::neg, args: [$x]}
  - id: update_reads_its_own_writes_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      i: {shape: [2], dtype: int64, values: [1, 2]}
    graph:
      - {name: rows, op: aten::index.Tensor, args: [$x, [$i]]}
      - {name: doubled, op: aten::add.Tensor, args: [$rows, $rows]}
      - {name: write, op: aten::index_put_, args: [$x, [$i], $doubled]}
      - {name: out, op: aten::neg, args: [$x]}

  - id: clone_that_resets_offset
    inputs:
      x: {shape: [8], dtype: float32}
    graph:
      - {name: part, op: aten::slice.Tensor, args: [$x, 0, 2, 8]}
      - {name: copy, op: aten::clone, args: [$part]}
      - {name: out, op: aten::as_strided, args: [$copy, [2, 2], [2, 1], 1]}
  - id: clone_that_resets_offset_ordinary
    inputs:
      x: {shape: [8], dtype: float32}
    graph:
      - {name: part, op: aten::slice.Tensor, args: [$x, 0, 0, 6]}
      - {name: copy, op: aten::clone, args: [$part]}
      - {name: out, op: aten::as_strided, args: [$copy, [2, 2], [2, 1], 1]}
