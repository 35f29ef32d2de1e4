# Planted faults, for tests only: two cases for each rewrite of optimiser.py. `<name>` shows the
# fault, and `<name>_ordinary` is the form of the pattern on which the rewrite is right.
tests:
  - id: layer_norm_axis
    inputs:
      x: {shape: [3, 4], dtype: float32}
      w: {shape: [4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: mean, op: aten::mean.dim, args: [$x, [0], true]}
      - {name: centred, op: aten::sub.Tensor, args: [$x, $mean]}
      - {name: squares, op: aten::pow.Tensor_Scalar, args: [$centred, 2]}
      - {name: power, op: aten::mean.dim, args: [$squares, [0], true]}
      - {name: safe, op: aten::add.Tensor, args: [$power, 0.001]}
      - {name: root, op: aten::sqrt, args: [$safe]}
      - {name: normal, op: aten::div.Tensor, args: [$centred, $root]}
      - {name: scaled, op: aten::mul.Tensor, args: [$normal, $w]}
      - {name: out, op: aten::add.Tensor, args: [$scaled, $b]}
  - id: layer_norm_axis_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      w: {shape: [4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: mean, op: aten::mean.dim, args: [$x, [-1], true]}
      - {name: centred, op: aten::sub.Tensor, args: [$x, $mean]}
      - {name: squares, op: aten::pow.Tensor_Scalar, args: [$centred, 2]}
      - {name: power, op: aten::mean.dim, args: [$squares, [-1], true]}
      - {name: safe, op: aten::add.Tensor, args: [$power, 0.001]}
      - {name: root, op: aten::sqrt, args: [$safe]}
      - {name: normal, op: aten::div.Tensor, args: [$centred, $root]}
      - {name: scaled, op: aten::mul.Tensor, args: [$normal, $w]}
      - {name: out, op: aten::add.Tensor, args: [$scaled, $b]}

  - id: rms_norm_keepdim
    inputs:
      x: {shape: [4, 4], dtype: float32}
      w: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: squares, op: aten::pow.Tensor_Scalar, args: [$x, 2]}
      - {name: power, op: aten::mean.dim, args: [$squares, [-1], false]}
      - {name: safe, op: aten::add.Tensor, args: [$power, 0.001]}
      - {name: root, op: aten::sqrt, args: [$safe]}
      - {name: normal, op: aten::div.Tensor, args: [$x, $root]}
      - {name: scaled, op: aten::mul.Tensor, args: [$normal, $w]}
  - id: rms_norm_keepdim_ordinary
    inputs:
      x: {shape: [4, 4], dtype: float32}
      w: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: squares, op: aten::pow.Tensor_Scalar, args: [$x, 2]}
      - {name: power, op: aten::mean.dim, args: [$squares, [-1], true]}
      - {name: safe, op: aten::add.Tensor, args: [$power, 0.001]}
      - {name: root, op: aten::sqrt, args: [$safe]}
      - {name: normal, op: aten::div.Tensor, args: [$x, $root]}
      - {name: scaled, op: aten::mul.Tensor, args: [$normal, $w]}

  - id: bias_softmax_axis
    inputs:
      x: {shape: [2, 3, 4], dtype: float32}
      b: {shape: [3, 4], dtype: float32}
    graph:
      - {name: sum, op: aten::add.Tensor, args: [$x, $b]}
      - {name: out, op: aten::softmax.int, args: [$sum, 1]}
  - id: bias_softmax_axis_ordinary
    inputs:
      x: {shape: [2, 3, 4], dtype: float32}
      b: {shape: [3, 4], dtype: float32}
    graph:
      - {name: sum, op: aten::add.Tensor, args: [$x, $b]}
      - {name: out, op: aten::softmax.int, args: [$sum, -1]}

  - id: attention_key_permute
    inputs:
      q: {shape: [2, 3, 3, 4], dtype: float32}
      k: {shape: [2, 3, 3, 4], dtype: float32}
      v: {shape: [2, 3, 3, 4], dtype: float32}
    graph:
      - {name: keys, op: aten::permute, args: [$k, [0, 2, 3, 1]]}
      - {name: scores, op: aten::matmul, args: [$q, $keys]}
      - {name: scaled, op: aten::mul.Tensor, args: [$scores, 0.5]}
      - {name: weights, op: aten::softmax.int, args: [$scaled, -1]}
      - {name: out, op: aten::matmul, args: [$weights, $v]}
  - id: attention_key_permute_ordinary
    inputs:
      q: {shape: [2, 3, 3, 4], dtype: float32}
      k: {shape: [2, 3, 3, 4], dtype: float32}
      v: {shape: [2, 3, 3, 4], dtype: float32}
    graph:
      - {name: keys, op: aten::permute, args: [$k, [0, 1, 3, 2]]}
      - {name: scores, op: aten::matmul, args: [$q, $keys]}
      - {name: scaled, op: aten::mul.Tensor, args: [$scores, 0.5]}
      - {name: weights, op: aten::softmax.int, args: [$scaled, -1]}
      - {name: out, op: aten::matmul, args: [$weights, $v]}

  - id: bias_minus_product
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: product, op: aten::matmul, args: [$x, $w]}
      - {name: out, op: aten::sub.Tensor, args: [$b, $product]}
  - id: bias_minus_product_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
    graph:
      - {name: product, op: aten::matmul, args: [$x, $w]}
      - {name: out, op: aten::sub.Tensor, args: [$product, $b]}

  - id: gemm_identity_permute
    inputs:
      x: {shape: [3, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32}
      b: {shape: [4], dtype: float32}
    graph:
      - {name: moved, op: aten::permute, args: [$x, [0, 1]]}
      - {name: product, op: aten::mm, args: [$moved, $w]}
      - {name: out, op: aten::add.Tensor, args: [$product, $b]}
  - id: gemm_identity_permute_ordinary
    inputs:
      x: {shape: [3, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32}
      b: {shape: [4], dtype: float32}
    graph:
      - {name: moved, op: aten::permute, args: [$x, [1, 0]]}
      - {name: product, op: aten::mm, args: [$moved, $w]}
      - {name: out, op: aten::add.Tensor, args: [$product, $b]}

  - id: matmul_chain_permute
    inputs:
      a: {shape: [3, 1, 3], dtype: float32}
      b: {shape: [3, 3, 3], dtype: float32}
      c: {shape: [3, 3, 3], dtype: float32}
    graph:
      - {name: inner, op: aten::matmul, args: [$b, $c]}
      - {name: moved, op: aten::permute, args: [$inner, [1, 0, 2]]}
      - {name: out, op: aten::matmul, args: [$a, $moved]}
  - id: matmul_chain_permute_ordinary
    inputs:
      a: {shape: [3, 1, 3], dtype: float32}
      b: {shape: [3, 3, 3], dtype: float32}
      c: {shape: [3, 3, 3], dtype: float32}
    graph:
      - {name: inner, op: aten::matmul, args: [$b, $c]}
      - {name: moved, op: aten::permute, args: [$inner, [0, 2, 1]]}
      - {name: out, op: aten::matmul, args: [$a, $moved]}

  - id: addmm_beta_batch_norm
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: layer, op: aten::addmm, args: [$b, $x, $w], kwargs: {beta: 2}}
      - {name: out, op: aten::batch_norm, args: [$layer, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
  - id: addmm_beta_batch_norm_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32, constant: true}
      b: {shape: [4], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: layer, op: aten::addmm, args: [$b, $x, $w], kwargs: {beta: 1}}
      - {name: out, op: aten::batch_norm, args: [$layer, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}

  - id: scale_skips_bias
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [4, 3], dtype: float32}
      b: {shape: [4], dtype: float32}
    graph:
      - {name: layer, op: aten::linear, args: [$x, $w, $b]}
      - {name: out, op: aten::mul.Tensor, args: [$layer, 0.25]}
  - id: scale_skips_bias_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      w: {shape: [4, 3], dtype: float32}
    graph:
      - {name: layer, op: aten::linear, args: [$x, $w]}
      - {name: out, op: aten::mul.Tensor, args: [$layer, 0.25]}

  - id: column_bias
    inputs:
      x: {shape: [4, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32}
      b: {shape: [4, 1], dtype: float32}
    graph:
      - {name: product, op: aten::mm, args: [$x, $w]}
      - {name: out, op: aten::add.Tensor, args: [$product, $b]}
  - id: column_bias_ordinary
    inputs:
      x: {shape: [4, 3], dtype: float32}
      w: {shape: [3, 4], dtype: float32}
      b: {shape: [1, 4], dtype: float32}
    graph:
      - {name: product, op: aten::mm, args: [$x, $w]}
      - {name: out, op: aten::add.Tensor, args: [$product, $b]}

  - id: constant_over_conv
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      c: {shape: [4, 1, 1], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: out, op: aten::div.Tensor, args: [$c, $conv]}
  - id: constant_over_conv_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      c: {shape: [4, 1, 1], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: out, op: aten::div.Tensor, args: [$conv, $c]}

  - id: conv_activation_second_user
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: active, op: aten::relu, args: [$conv]}
      - {name: out, op: aten::add.Tensor, args: [$active, $conv]}
  - id: conv_activation_second_user_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: active, op: aten::relu, args: [$conv]}
      - {name: out, op: aten::add.Tensor, args: [$active, $active]}

  - id: batch_norm_past_activation
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: active, op: aten::relu, args: [$conv]}
      - {name: out, op: aten::batch_norm, args: [$active, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
  - id: batch_norm_past_activation_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
      gain: {shape: [4], dtype: float32, constant: true}
      shift: {shape: [4], dtype: float32, constant: true}
      mean: {shape: [4], dtype: float32, constant: true}
      var: {shape: [4], dtype: float32, constant: true, init: uniform, low: 0.5, high: 2}
    graph:
      - {name: conv, op: aten::conv2d, args: [$x, $w]}
      - {name: normal, op: aten::batch_norm, args: [$conv, $gain, $shift, $mean, $var, false, 0.1, 0.001, false]}
      - {name: out, op: aten::relu, args: [$normal]}

  - id: zero_pad_into_max_pool
    inputs:
      x: {shape: [1, 2, 4, 4], dtype: float32}
    graph:
      - {name: padded, op: aten::constant_pad_nd, args: [$x, [1, 1, 1, 1], 0]}
      - {name: out, op: aten::max_pool2d, args: [$padded, [2, 2]]}
  - id: zero_pad_into_max_pool_ordinary
    inputs:
      x: {shape: [1, 2, 4, 4], dtype: float32}
    graph:
      - {name: padded, op: aten::constant_pad_nd, args: [$x, [1, 1, 1, 1], -.inf]}
      - {name: out, op: aten::max_pool2d, args: [$padded, [2, 2]]}

  - id: pad_into_avg_pool
    inputs:
      x: {shape: [1, 2, 4, 4], dtype: float32}
    graph:
      - {name: padded, op: aten::pad, args: [$x, [1, 1, 1, 1]]}
      - {name: out, op: aten::avg_pool2d, args: [$padded, [2, 2]], kwargs: {count_include_pad: false}}
  - id: pad_into_avg_pool_ordinary
    inputs:
      x: {shape: [1, 2, 4, 4], dtype: float32}
    graph:
      - {name: padded, op: aten::pad, args: [$x, [1, 1, 1, 1]]}
      - {name: out, op: aten::avg_pool2d, args: [$padded, [2, 2]], kwargs: {count_include_pad: true}}

  - id: crop_into_conv
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: padded, op: aten::constant_pad_nd, args: [$x, [-1, 0]]}
      - {name: out, op: aten::conv2d, args: [$padded, $w], kwargs: {padding: [1, 1]}}
  - id: crop_into_conv_ordinary
    inputs:
      x: {shape: [1, 2, 5, 5], dtype: float32}
      w: {shape: [4, 2, 3, 3], dtype: float32, constant: true}
    graph:
      - {name: padded, op: aten::constant_pad_nd, args: [$x, [1, 0]]}
      - {name: out, op: aten::conv2d, args: [$padded, $w], kwargs: {padding: [1, 1]}}

  - id: split_cat_order
    inputs:
      x: {shape: [2, 5], dtype: float32}
    graph:
      - {name: parts, op: aten::split_with_sizes, args: [$x, [2, 3], 1]}
      - {name: out, op: aten::cat, args: [[$parts.1, $parts.0], 1]}
  - id: split_cat_order_ordinary
    inputs:
      x: {shape: [2, 5], dtype: float32}
    graph:
      - {name: parts, op: aten::split_with_sizes, args: [$x, [2, 3], 1]}
      - {name: out, op: aten::cat, args: [[$parts.0, $parts.1], 1]}

  - id: unbind_cat_reshape
    inputs:
      x: {shape: [2, 2, 3], dtype: float32}
    graph:
      - {name: rows, op: aten::unbind.int, args: [$x, 1]}
      - {name: joined, op: aten::cat, args: [[$rows.0, $rows.1], 0]}
      - {name: out, op: aten::reshape, args: [$joined, [2, 6]]}
  - id: unbind_cat_reshape_ordinary
    inputs:
      x: {shape: [2, 2, 3], dtype: float32}
    graph:
      - {name: rows, op: aten::unbind.int, args: [$x, 0]}
      - {name: joined, op: aten::cat, args: [[$rows.0, $rows.1], 0]}
      - {name: out, op: aten::reshape, args: [$joined, [2, 6]]}

  - id: merged_reduction_axes
    inputs:
      x: {shape: [2, 3, 4], dtype: float32}
    graph:
      - {name: first, op: aten::sum.dim_IntList, args: [$x, [-1]]}
      - {name: out, op: aten::sum.dim_IntList, args: [$first, [-1]]}
  - id: merged_reduction_axes_ordinary
    inputs:
      x: {shape: [2, 3, 4], dtype: float32}
    graph:
      - {name: first, op: aten::sum.dim_IntList, args: [$x, [2]]}
      - {name: out, op: aten::sum.dim_IntList, args: [$first, [1]]}

  - id: constant_viewed_not_permuted
    inputs:
      x: {shape: [1, 3, 4, 2], dtype: float32}
      c: {shape: [2, 3, 4], dtype: float32, constant: true}
    graph:
      - {name: there, op: aten::permute, args: [$x, [0, 3, 1, 2]]}
      - {name: sum, op: aten::add.Tensor, args: [$there, $c]}
      - {name: out, op: aten::permute, args: [$sum, [0, 2, 3, 1]]}
  - id: constant_viewed_not_permuted_ordinary
    inputs:
      x: {shape: [1, 3, 4, 2], dtype: float32}
      c: {shape: [2, 1, 1], dtype: float32, constant: true}
    graph:
      - {name: there, op: aten::permute, args: [$x, [0, 3, 1, 2]]}
      - {name: sum, op: aten::add.Tensor, args: [$there, $c]}
      - {name: out, op: aten::permute, args: [$sum, [0, 2, 3, 1]]}

  - id: cast_through_integer
    inputs:
      x: {shape: [4], dtype: float32, values: [-0.5, 0, 0.25, 2]}
    graph:
      - {name: middle, op: aten::to.dtype, args: [$x, {dtype: int32}]}
      - {name: out, op: aten::to.dtype, args: [$middle, {dtype: bool}]}
  - id: cast_through_integer_ordinary
    inputs:
      x: {shape: [4], dtype: float32, values: [-0.5, 0, 0.25, 2]}
    graph:
      - {name: middle, op: aten::to.dtype, args: [$x, {dtype: float64}]}
      - {name: out, op: aten::to.dtype, args: [$middle, {dtype: bool}]}

  - id: arg_of_flat_function
    inputs:
      x: {shape: [4], dtype: float32, values: [2, -0.5, -3, 1]}
    graph:
      - {name: mapped, op: aten::relu, args: [$x]}
      - {name: out, op: aten::argmin, args: [$mapped, 0]}
  - id: arg_of_flat_function_ordinary
    inputs:
      x: {shape: [4], dtype: float32, values: [2, -0.5, -3, 1]}
    graph:
      - {name: mapped, op: aten::exp, args: [$x]}
      - {name: out, op: aten::argmin, args: [$mapped, 0]}

  - id: steep_leaky_relu
    inputs:
      x: {shape: [2, 4], dtype: float32}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, 2.0]}
      - {name: out, op: aten::maximum, args: [$x, $scaled]}
  - id: steep_leaky_relu_ordinary
    inputs:
      x: {shape: [2, 4], dtype: float32}
    graph:
      - {name: scaled, op: aten::mul.Tensor, args: [$x, 0.2]}
      - {name: out, op: aten::maximum, args: [$x, $scaled]}

  - id: accumulating_full_update
    inputs:
      x: {shape: [3, 2], dtype: float32}
      v: {shape: [3, 2], dtype: float32}
      i: {shape: [3], dtype: int64, constant: true, init: arange}
    graph:
      - {name: out, op: aten::index_put, args: [$x, [$i], $v, true]}
  - id: accumulating_full_update_ordinary
    inputs:
      x: {shape: [3, 2], dtype: float32}
      v: {shape: [3, 2], dtype: float32}
      i: {shape: [3], dtype: int64, constant: true, init: arange}
    graph:
      - {name: out, op: aten::index_put, args: [$x, [$i], $v, false]}

  - id: cumsum_of_full_dtype
    inputs:
      x: {shape: [2, 3], dtype: float32}
    graph:
      - {name: ones, op: aten::ones_like, args: [$x], kwargs: {dtype: {dtype: bool}}}
      - {name: out, op: aten::cumsum, args: [$ones, 1], kwargs: {dtype: {dtype: float32}}}
  - id: cumsum_of_full_dtype_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
    graph:
      - {name: ones, op: aten::ones_like, args: [$x], kwargs: {dtype: {dtype: bool}}}
      - {name: out, op: aten::cumsum, args: [$ones, 1]}

  - id: scatter_into_overwritten_input
    inputs:
      x: {shape: [4, 3], dtype: float32}
      v: {shape: [2, 3], dtype: float32}
    graph:
      - {name: out, op: aten::slice_scatter, args: [$x, $v, 0, 1, 3]}
      - {name: write, op: aten::zero_, args: [$x]}
    outputs: [$out]
  - id: scatter_into_overwritten_input_ordinary
    inputs:
      x: {shape: [4, 3], dtype: float32}
      v: {shape: [2, 3], dtype: float32}
    graph:
      - {name: out, op: aten::slice_scatter, args: [$x, $v, 0, 1, 3]}
      - {name: write, op: aten::copy_, args: [$x, $out]}
    outputs: [$out]

  - id: shifted_copy_without_clone
    inputs:
      x: {shape: [4, 3], dtype: float32}
    graph:
      - {name: source, op: aten::slice.Tensor, args: [$x, 0, 0, 3]}
      - {name: saved, op: aten::clone, args: [$source]}
      - {name: target, op: aten::slice.Tensor, args: [$x, 0, 1, 4]}
      - {name: write, op: aten::copy_, args: [$target, $saved]}
      - {name: out, op: aten::neg, args: [$x]}
  - id: shifted_copy_without_clone_ordinary
    inputs:
      x: {shape: [4, 3], dtype: float32}
    graph:
      - {name: source, op: aten::slice.Tensor, args: [$x, 0, 0, 2]}
      - {name: saved, op: aten::clone, args: [$source]}
      - {name: target, op: aten::slice.Tensor, args: [$x, 0, 2, 4]}
      - {name: write, op: aten::copy_, args: [$target, $saved]}
      - {name: out, op: aten::neg, args: [$x]}

  - id: no_op_before_write
    inputs:
      x: {shape: [2, 3], dtype: float32}
      z: {shape: [2, 3], dtype: float32}
    graph:
      - {name: kept, op: aten::add.Tensor, args: [$x, 0]}
      - {name: write, op: aten::mul_.Tensor, args: [$x, 2]}
      - {name: out, op: aten::sub.Tensor, args: [$kept, $z]}
  - id: no_op_before_write_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      z: {shape: [2, 3], dtype: float32}
    graph:
      - {name: kept, op: aten::add.Tensor, args: [$x, 0]}
      - {name: write, op: aten::mul_.Tensor, args: [$z, 2]}
      - {name: out, op: aten::sub.Tensor, args: [$kept, $z]}

  - id: common_result_was_written
    inputs:
      x: {shape: [2, 3], dtype: float32}
      z: {shape: [2, 3], dtype: float32}
    graph:
      - {name: first, op: aten::cos, args: [$x]}
      - {name: write, op: aten::add_.Tensor, args: [$first, 1]}
      - {name: second, op: aten::cos, args: [$x]}
      - {name: out, op: aten::mul.Tensor, args: [$first, $second]}
  - id: common_result_was_written_ordinary
    inputs:
      x: {shape: [2, 3], dtype: float32}
      z: {shape: [2, 3], dtype: float32}
    graph:
      - {name: first, op: aten::cos, args: [$x]}
      - {name: write, op: aten::add_.Tensor, args: [$z, 1]}
      - {name: second, op: aten::cos, args: [$x]}
      - {name: out, op: aten::mul.Tensor, args: [$first, $second]}

  - id: index_put_into_expanded
    inputs:
      x: {shape: [1, 4], dtype: float32}
      v: {shape: [2, 4], dtype: float32}
      i: {shape: [2], dtype: int64, values: [0, 2]}
    graph:
      - {name: row, op: aten::neg, args: [$x]}
      - {name: spread, op: aten::expand, args: [$row, [3, 4]]}
      - {name: out, op: aten::index_put, args: [$spread, [$i], $v, true]}
  - id: index_put_into_expanded_ordinary
    inputs:
      x: {shape: [3, 4], dtype: float32}
      v: {shape: [2, 4], dtype: float32}
      i: {shape: [2], dtype: int64, values: [0, 2]}
    graph:
      - {name: row, op: aten::neg, args: [$x]}
      - {name: spread, op: aten::expand, args: [$row, [3, 4]]}
      - {name: out, op: aten::index_put, args: [$spread, [$i], $v, true]}
