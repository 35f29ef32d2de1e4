"""Planted faults, for tests only: the rewrites, in the order in which they run."""

from . import aliasing, folding, fusions, layout

# These keep values but not gradients. The one that works in place runs last, since it leaves stale
# what is known about memory.
FORWARD_ONLY = (folding.covering_scatter_accumulates, aliasing.scatter_into_doomed_input)

PASSES = {
    f.__name__: f
    for f in (
        fusions.norm_statistics_drop_axis,
        fusions.norm_gain_on_other_axis,
        fusions.attention_default_scale,
        fusions.leaky_slope_above_one,
        fusions.pad_into_uncounting_pool,
        fusions.crop_netted_with_padding,
        folding.norm_fold_keeps_beta,
        folding.norm_fold_second_user,
        folding.norm_fold_transposed_groups,
        folding.bias_minus_product,
        folding.lossy_cast_round_trip,
        folding.root_of_mixed_powers,
        fusions.unfused_addmm_loses_factors,
        fusions.activation_reaches_second_user,
        fusions.batched_clamps_share_bounds,
        layout.rejoined_split_order,
        layout.run_of_pieces_two_sources,
        layout.nested_cat_appended,
        # These can change a shape or a dtype, which leaves later nodes' metadata stale.
        folding.input_factor_fits_kernel,
        folding.chain_identity_permute,
        folding.cumsum_of_fill_dtype,
        fusions.parallel_dense_cut_last,
        layout.merged_reductions_axes,
        layout.extreme_of_cat_lengths,
        layout.squeezes_negative_axes,
        layout.unsqueeze_between_permutes,
        layout.nested_slice_unclamped,
        aliasing.neutral_op_before_write,
        *FORWARD_ONLY,
    )
}
